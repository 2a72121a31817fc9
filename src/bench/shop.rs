//! A shop's whole turn: 2 MB of documents with vectors, 50 facts, a hand-off and a tool server.

use std::{sync::Arc, time::Instant};

use async_trait::async_trait;
use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::{
    made_up::{RandomVectors, words, write_folder},
    rig::Rig,
};
use crate::{
    ids::Subject,
    knowledge::{Library, Meaning},
    mcp::{CallResult, McpServer, ServerState, Tool},
    records::lessons::{self, NewLesson},
    settings::ToolServer,
    support::time::{HOUR, SECOND},
};

const SETTINGS: &str =
    "debounce.window = '0s'\nknowledge.folder = 'documents'\nhandoff.to = 'terminal:999'
    tools.shop = { command = 'none', everyone = ['tool0', 'tool1', 'tool2', 'tool3', 'tool4'] }";

pub async fn shop() -> anyhow::Result<()> {
    let (home, mut random) = (tempfile::tempdir()?, Rng::with_seed(1));
    write_folder(&home.path().join("documents"), 2, &mut random)?;
    let (rig, shared) = Rig::with(home.path(), SETTINGS, |shared| {
        let meaning =
            Meaning::new(Arc::new(RandomVectors), shared.store.clone(), shared.settings.clone());
        shared.library =
            Library::new(shared.settings.clone(), shared.store.clone(), Some(meaning)).into();
        shared.tool_servers = vec![Arc::new(Tools::new(shared.settings.tools["shop"].clone()))];
    })
    .await?;
    for fact in Vec::from_iter((0..50).map(|_| words(&mut random, 10))) {
        shared
            .store
            .write(move |tx| {
                lessons::add(tx, &NewLesson::Fact(&fact), &Subject("terminal:0".into()))
            })
            .await?;
    }
    shared.library.open()?;
    shared.library.until_read(HOUR).await;
    shared.library.embed_the_rest().await?;

    let chat = async {
        tokio::time::sleep(SECOND).await;
        let mut times = [(); 4].map(|()| Vec::new());
        for customer in 0..200 {
            for (turn, times) in (0..).zip(&mut times) {
                let (question, began) = (words(&mut random, 10), Instant::now());
                rig.ask(customer, turn, question).await;
                times.push(began.elapsed());
                rig.until_idle().await;
            }
        }
        times
    };
    for (turn, mut times) in (1..).zip(rig.during(chat).await?) {
        times.sort();
        println!(
            "shop: a customer's turn {turn} takes {:.1?}, and {:.1?} at p99",
            times[100], times[197]
        );
    }
    Ok(())
}

struct Tools(ToolServer, Arc<[Tool]>);

impl Tools {
    fn new(settings: ToolServer) -> Self {
        let tool = |number| Tool {
            name: format!("tool{number}"),
            description:
                "Books a table for so many people on a day, and returns the booking's number."
                    .into(),
            parameters: json!({ "type": "object", "properties": { "day": { "type": "string" }, "people": { "type": "integer" } } }),
            has_read_only_hint: false,
        };
        Self(settings, (0..5).map(tool).collect())
    }
}

#[async_trait]
impl McpServer for Tools {
    fn name(&self) -> &str {
        "shop"
    }

    fn settings(&self) -> &ToolServer {
        &self.0
    }

    fn state(&self) -> ServerState {
        ServerState::Up(self.1.clone())
    }

    async fn call(&self, _: &str, _: Map<String, Value>, _: Value) -> CallResult {
        CallResult::Unsent("the benchmark's model calls no tool".into())
    }
}
