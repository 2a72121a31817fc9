//! The tools of the owner's MCP servers. Read-only ones run at once, and the rest are effects.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Map, Value, json};
use tokio::time::{Instant, timeout};

use super::Tools;
use crate::{
    mcp::{CallResult, McpServer, Output, ServerState, Tool},
    media::image,
    model::{Definition, Image, ToolCall},
    records::{JournalKind, WantedCall, journal},
    respond::model::{ForTheGate, Occasion},
    text::tokens,
    turn::{
        Ask, Generation, GenerationError,
        acting::ToolGate,
        effect::{EffectOutcome, MOST_RESULT_TOKENS},
    },
};

/// Model servers take no longer name.
const LONGEST_NAME: usize = 64;
const AWAITS_APPROVAL: &str = "Not run yet: the staff must approve it, and you will be told how that ends. Tell the person that it is asked for, and not done.";

pub struct McpTools<'a> {
    /// Nothing in a trial, which runs no tool that acts.
    turn: Option<(&'a Generation<'a>, ToolGate<'a>)>,
    not_run: Vec<String>,
    requests: Vec<WantedCall>,
    /// Who asks, in which turn. The model cannot set this.
    meta: Value,
    offered: Vec<Arc<Offered>>,
    /// What the model is told of tools that it would otherwise have.
    missing: Vec<String>,
    /// Those of the last call's result.
    images: Vec<Image>,
}

struct Offered {
    /// As the model sees it.
    name: String,
    definition: Definition,
    server: Arc<dyn McpServer>,
    own_name: String,
    is_read_only: bool,
    needs_approval: bool,
}

impl<'a> McpTools<'a> {
    /// Offers what this person may use, as far as the definitions fit in `most_tokens`.
    pub fn new(servers: &[Arc<dyn McpServer>], occasion: Occasion<'a>, most_tokens: i64) -> Self {
        let (offered, missing) =
            offer(servers, occasion.ask().is_some_and(Ask::is_owners_own), most_tokens);
        let (turn, meta) = match occasion {
            Occasion::Turn { ask, generation } => {
                let turn = format!("{}-{}", ask.conversation.id, generation.covers());
                (
                    Some((generation, ToolGate::of(generation))),
                    json!({ "lullbot/person": ask.conversation.person, "lullbot/turn": turn }),
                )
            }
            Occasion::Trial { .. } => {
                (None, json!({ "lullbot/person": "trial", "lullbot/turn": "trial" }))
            }
        };
        let offered = offered.into_iter().map(Arc::new).collect();
        Self {
            turn,
            not_run: Vec::new(),
            requests: Vec::new(),
            meta,
            offered,
            missing,
            images: Vec::new(),
        }
    }

    /// Holds the call for the gate, where it becomes a request for approval.
    async fn hold(
        &mut self,
        tool: &Offered,
        arguments: Map<String, Value>,
    ) -> Result<String, GenerationError> {
        let (server, name, meta) =
            (tool.server.name().into(), tool.name.clone(), self.meta.clone());
        let wanted = WantedCall { server, tool: tool.own_name.clone(), name, arguments, meta };
        if let Some((_, gate)) = self
            .turn
            .as_ref()
            .filter(|_| !self.requests.iter().any(|held| held.is_same_as(&wanted)))
        {
            match gate.in_place_of_request(wanted.clone(), self.requests.len()).await? {
                Some(told) => return Ok(told),
                None => self.requests.push(wanted),
            }
        }
        Ok(AWAITS_APPROVAL.into())
    }

    async fn run(
        &mut self,
        tool: &Offered,
        arguments: Map<String, Value>,
        limit: i64,
    ) -> Result<String, GenerationError> {
        let (written, most_time) =
            (Value::Object(arguments.clone()).to_string(), tool.server.settings().timeout);
        let Self { turn, not_run, meta, images, .. } = self;
        let cut = |text: String| tokens::ends(&text, limit.min(MOST_RESULT_TOKENS)).into_owned();
        let call = async {
            match tool.server.call(&tool.own_name, arguments, meta.clone()).await {
                CallResult::Done(Output { text, pictures }) => {
                    let mut text = cut(text);
                    for picture in pictures {
                        match image::prepare(picture).await {
                            Ok(Ok(scaled)) => images.push(scaled.into()),
                            _ => text += "\n[One of its pictures could not be opened]",
                        }
                    }
                    (EffectOutcome::Done, text)
                }
                CallResult::Failed(text) => (EffectOutcome::Failed, cut(text)),
                CallResult::Unsent(cause) => (EffectOutcome::Unsent, cause),
                CallResult::Unknown(cause) => (EffectOutcome::InDoubt, cause),
            }
        };
        match (&mut *turn, tool.is_read_only) {
            (Some((_, gate)), false) => {
                return gate.act(&tool.name, &written, most_time, call).await;
            }
            (Some((generation, _)), true) => generation.show_call(&tool.name).await,
            (None, false) => {
                not_run.push(format!("{} {written}", tool.own_name));
                return Ok("Not run, since this is a trial. Answer as if it had worked.".into());
            }
            (None, true) => {}
        }
        let began = Instant::now();
        let (ending, told) = match timeout(most_time, call).await {
            Ok((EffectOutcome::Done, result)) => ("read", result),
            Ok((_, cause)) => ("failed", format!("Error: {cause}")),
            Err(_) => ("failed", "Error: it took too long.".into()),
        };
        let Some((generation, _)) = turn else { return Ok(told) };
        let (detail, text) = (
            format!("{}: {ending} after {:.1} s", tool.name, began.elapsed().as_secs_f64()),
            format!("{written}\n{told}"),
        );
        generation
            .write(move |tx, attempt| {
                journal::add(tx, attempt.conversation, JournalKind::Tool, &detail, &text)
            })
            .await
            .map(|()| told)
    }
}

#[async_trait(?Send)]
impl Tools for McpTools<'_> {
    fn definitions(&self) -> Vec<Definition> {
        self.offered.iter().map(|tool| tool.definition.clone()).collect()
    }

    fn take_images(&mut self) -> Vec<Image> {
        std::mem::take(&mut self.images)
    }

    fn end_round(&mut self, for_the_gate: &mut ForTheGate) {
        for_the_gate.not_run.append(&mut self.not_run);
        for_the_gate.held.requests.clone_from(&self.requests);
    }

    fn remarks(&self) -> Vec<String> {
        self.missing.clone()
    }

    async fn call(&mut self, call: &ToolCall, limit: i64) -> Result<String, GenerationError> {
        let written = Some(call.arguments.trim())
            .filter(|written| !["", "null"].contains(written))
            .unwrap_or("{}");
        // The same call in another order, or with other spaces, is the same call.
        let arguments = serde_json::from_str(written).map(|mut arguments: Value| {
            arguments.sort_all_objects();
            arguments
        });
        match (self.offered.iter().find(|tool| tool.name == call.name).cloned(), arguments) {
            (Some(tool), Ok(Value::Object(arguments))) => match self.turn {
                Some(_) if tool.needs_approval => self.hold(&tool, arguments).await,
                Some((generation, _)) => {
                    generation.without_slot(self.run(&tool, arguments, limit)).await
                }
                None => self.run(&tool, arguments, limit).await,
            },
            _ => Ok("Error, and not run: the arguments are not a JSON object.".into()),
        }
    }
}

/// Also returns what the model is told of tools that are down or do not fit.
fn offer(
    servers: &[Arc<dyn McpServer>],
    may_use_all: bool,
    mut most_tokens: i64,
) -> (Vec<Offered>, Vec<String>) {
    let (mut offered, mut missing) = (Vec::<Offered>::new(), Vec::new());
    for server in
        servers.iter().filter(|server| may_use_all || !server.settings().everyone.is_empty())
    {
        let ServerState::Up(tools) = server.state() else {
            missing.push(format!(
                "The tool server \"{}\" is down, so its tools are unavailable just now.",
                server.name()
            ));
            continue;
        };
        let mut left_out = 0;
        for tool in
            tools.iter().filter(|tool| may_use_all || tool.is_for_everyone(server.settings()))
        {
            let name = name_for_model(server.name(), &tool.name, |name| {
                offered.iter().any(|other| other.name == name)
            });
            let definition = define(&name, tool);
            let size = Definition::tokens(std::slice::from_ref(&definition));
            if size > most_tokens {
                left_out += 1;
                continue;
            }
            most_tokens -= size;
            let needs_approval = tool.needs_approval(server.settings(), &tools);
            let (own_name, is_read_only) =
                (tool.name.clone(), tool.is_read_only(server.settings()) && !needs_approval);
            offered.push(Offered {
                name,
                definition,
                server: server.clone(),
                own_name,
                is_read_only,
                needs_approval,
            });
        }
        if left_out > 0 {
            tracing::warn!(
                "{left_out} tools of tools.{} do not fit in half of the prompt; raise model.context_tokens",
                server.name()
            );
            missing.push(format!(
                "{left_out} tools of \"{}\" are left out, for lack of room.",
                server.name()
            ));
        }
    }
    (offered, missing)
}

/// The tools that an owner would be offered, for `doctor` to try on the model.
pub fn definitions(servers: &[Arc<dyn McpServer>], most_tokens: i64) -> Vec<Definition> {
    offer(servers, true, most_tokens).0.into_iter().map(|tool| tool.definition).collect()
}

/// Some model servers refuse `$schema`, an object without `properties`, and an array without `items`.
pub fn define(name: &str, tool: &Tool) -> Definition {
    let mut parameters = tool.parameters.as_object().cloned().unwrap_or_default();
    parameters.shift_remove("$schema");
    parameters.entry("type").or_insert("object".into());
    parameters.entry("properties").or_insert(json!({}));
    let mut parameters = parameters.into();
    add_missing_items(&mut parameters);
    Definition::new(name, &tool.description, parameters)
}

fn add_missing_items(schema: &mut Value) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(add_missing_items),
        Value::Object(fields) => {
            let is_array = |kind: &Value| {
                kind == "array" || kind.as_array().is_some_and(|any| any.contains(&"array".into()))
            };
            if fields.get("type").is_some_and(is_array) {
                fields.entry("items").or_insert(json!({}));
            }
            fields.values_mut().for_each(add_missing_items);
        }
        _ => {}
    }
}

/// Ends with the tool's own name, in the characters and the length that model servers take.
fn name_for_model(server: &str, tool: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let whole: Vec<_> = format!("{server}__{tool}")
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' })
        .collect();
    let after = |start: String| {
        start
            .chars()
            .chain(
                whole
                    .iter()
                    .copied()
                    .skip((whole.len() + start.len()).saturating_sub(LONGEST_NAME)),
            )
            .collect::<String>()
    };
    let names =
        [String::new()].into_iter().chain((2..).map(|number| format!("t{number}_"))).map(after);
    names.into_iter().find(|name| !is_taken(name)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_fit_model_servers_and_never_collide() {
        assert_eq!(name_for_model("my shop", "orders.get", |_| false), "my_shop__orders_get");
        assert_eq!(name_for_model("shop", "a.b", |name| name == "shop__a_b"), "t2_shop__a_b");
        let long = name_for_model("shop", &format!("{}_end", "x".repeat(120)), |name| {
            name.starts_with('x')
        });
        assert!(long.len() == LONGEST_NAME && long.starts_with("t2_") && long.ends_with("_end"));
    }
}
