//! A tool server that books and cancels. Each result holds a receipt, such as `r3`, that the chat is
//! never shown.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::{Map, Value, json};

use super::world::{World, holds, pass};
use crate::{
    mcp::{self, CallResult},
    settings::ToolServer,
};

/// Something done in the outside world, by the shop or by the agent.
pub struct Act {
    pub generation: usize,
    /// The shop's tool, or `commit`.
    pub tool: String,
    /// The marks of the messages that it was done for.
    pub subject: String,
    /// The gate was passed no earlier than this.
    pub gated_after: Duration,
    pub is_finished: bool,
}

/// An action that needs an approval, and so belongs to no generation.
pub struct Refund {
    pub subject: String,
    pub at: Duration,
}

pub struct Shop(pub Arc<World>);

#[async_trait]
impl mcp::McpServer for Shop {
    fn name(&self) -> &str {
        "shop"
    }

    fn settings(&self) -> &ToolServer {
        &self.0.settings.tools["shop"]
    }

    fn state(&self) -> mcp::ServerState {
        let tool = |name: &str| mcp::Tool {
            name: name.into(),
            description: String::new(),
            parameters: json!({}),
            has_read_only_hint: false,
        };
        mcp::ServerState::Up(["book", "cancel", "refund"].map(tool).into())
    }

    async fn call(&self, tool: &str, arguments: Map<String, Value>, _: Value) -> CallResult {
        let (world, subject) = (&self.0, arguments["text"].as_str().unwrap().to_owned());
        if world.misbehaves() {
            return CallResult::Unsent("down".into());
        }
        world.log(format_args!("    the shop: {tool} {subject}"));
        if tool == "refund" {
            world.state().refunds.push(Refund { subject, at: world.elapsed() });
            pass(fastrand::u64(..1500)).await;
            return CallResult::Done(mcp::Output { text: "refunded".into(), pictures: Vec::new() });
        }
        let number = {
            let mut state = world.state();
            let generation = state.generations.iter().rposition(|by| holds(&by.question, &subject));
            state.acts.push(Act {
                generation: generation.unwrap(),
                tool: format!("shop__{tool}"),
                subject,
                gated_after: world.elapsed(),
                is_finished: false,
            });
            state.acts.len() - 1
        };
        pass(fastrand::u64(..1500)).await;
        world.state().acts[number].is_finished = true;
        match world.misbehaves() {
            true => CallResult::Unknown("cut off".into()),
            false => CallResult::Done(mcp::Output {
                text: format!("done r{number} "),
                pictures: Vec::new(),
            }),
        }
    }
}
