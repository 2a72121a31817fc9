//! Checks of the model servers.

use crate::{
    model::{Ability, Definition, Embedder, ErrorKind, ModelError, RefusedAbility, openai::OpenAi},
    platform::Finding::{self, Failure, Fine, Warning},
    respond::model::checkup,
    settings::{Endpoint, Settings},
    support::time::{MINUTE, SECOND},
};

/// Tries a real turn, since a listed model may still be out of reach.
pub async fn check_model(
    settings: &Settings,
    endpoint: Endpoint,
    tools: &[Definition],
) -> Vec<Finding> {
    let server = OpenAi::new(
        Endpoint { total_timeout: endpoint.total_timeout.min(MINUTE * 2), ..endpoint },
        settings,
    );
    let Endpoint { name, context_tokens, .. } = &server.endpoint;
    let listed = server.list().await.unwrap_or_default();
    let outcome = checkup::run(&server, name, settings, tools).await;
    let losses: Vec<_> = outcome.iter().flatten().map(explain_loss).collect();
    let mut findings = vec![match outcome {
        Ok(_) => Fine(format!("{name} answers")),
        Err(error) if error.kind == ErrorKind::UnknownModel && !listed.is_empty() => {
            let names: Vec<_> = listed.iter().take(20).map(|(name, _)| name.as_str()).collect();
            Failure(format!(
                "the server has no model {name}; set name to one of {}",
                names.join(", ")
            ))
        }
        Err(error) if error.kind == ErrorKind::Outage => Failure(format!(
            "{error}; check that it is running, and base_url{}",
            quoted(&error.words)
        )),
        Err(ModelError { cause, words, .. }) => Failure(cause + &quoted(&words)),
    }];
    findings.extend(losses);
    if let Some(real) = server.context_size(&listed).await.filter(|real| real < context_tokens) {
        findings.push(Warning(format!(
            "the server's context is {real} tokens; set context_tokens = {real}"
        )));
    }
    findings
}

fn explain_loss(RefusedAbility { ability, words, .. }: &RefusedAbility) -> Finding {
    let effect = match ability {
        Ability::Images => "people are told that it cannot see their photos",
        Ability::Tools => "it cannot use notes, search documents, call for a person or use [tools]",
        Ability::Tool(_) => "it goes without that one until its server mends the schema",
        Ability::Reasoning => "the bot asks for reasoning_effort = \"none\"",
    };
    Warning(format!("it would not take {ability}, so {effect}{}", quoted(words)))
}

fn quoted(words: &str) -> String {
    if words.is_empty() { String::new() } else { format!(". It said: {words}") }
}

pub async fn check_listed(server: OpenAi) -> Finding {
    let name = &server.endpoint.name;
    match server.list().await {
        Ok(listed) if listed.iter().any(|(listed, _)| listed == name) => {
            Fine(format!("the server lists {name}"))
        }
        // A key may be allowed to transcribe, and not to list.
        Err(error) if error.kind == ErrorKind::Outage => {
            Failure(format!("{error}; check base_url and api_key"))
        }
        _ => {
            Warning(format!("the server does not list {name}; send the bot a voice note to try it"))
        }
    }
}

pub async fn check_embeddings(settings: &Settings) -> Vec<Finding> {
    const LOSS: &str = "documents that do not fit in a prompt are searched by spelling alone, so questions in other words or languages miss";
    let Some(endpoint) = settings.embedder() else {
        return vec![Warning(format!("they are off, and {LOSS}; set embeddings.name"))];
    };
    let (server, began) = (OpenAi::new(endpoint, settings), std::time::Instant::now());
    let name = &server.endpoint.name;
    let verdict = match server.embed(&["Is this thing on?".into()]).await {
        Ok(_) if began.elapsed() > SECOND * 3 / 2 => Warning(format!(
            "{name} took {:.1?}; when a question takes over 1.5 s, {LOSS}",
            began.elapsed()
        )),
        Ok(embedded) => {
            Fine(format!("{name} gives vectors of {} dimensions", embedded.vectors.concat().len()))
        }
        Err(ModelError { cause, words, .. }) => {
            Failure(format!("{cause}; until that is mended, {LOSS}{}", quoted(&words)))
        }
    };
    let is_unpriced = !settings.prices.is_empty() && !settings.prices.contains_key(name);
    let price = is_unpriced
        .then(|| Warning(format!("{name} has no price; add [prices.\"{name}\"] with `input`")));
    [verdict].into_iter().chain(price).collect()
}
