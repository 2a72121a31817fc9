//! An agent that commits before it books, and runs on after a hang-up, as real workflows do. Its
//! word of progress names its generation: `l7`.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{
    script::{Wish, answer_of, wishes_in},
    shop::Act,
    store::Flaky,
    world::{Choice, Generation, World, pass},
};
use crate::{
    ids::TurnKey,
    notices::{later, later::LaterMessage},
    respond::agent::{Agent, AgentAnswer, AgentError, AgentRequest, Forget, answer},
    store::{Store, TxKind},
    turn::effect::commit,
};

/// One request to commit, and its answer.
pub struct Commit {
    pub generation: usize,
    pub asked_at: Duration,
    pub is_granted: bool,
}

pub struct Workflow(pub Arc<World>);

#[async_trait]
impl Agent for Workflow {
    async fn call(&self, request: &AgentRequest) -> Result<AgentAnswer, AgentError> {
        let (world, request) = (&self.0, json!(request));
        if world.misbehaves() || world.state().is_model_down {
            return Err(AgentError::Unreachable("refused".into()));
        }
        let history = request["history"].as_array().unwrap().iter();
        let past: Vec<_> = history.map(|entry| entry["text"].as_str().unwrap()).collect();
        let question = request["chatInput"].as_str().unwrap();
        let generation = Generation {
            past: past.join("\n"),
            turn: request["turn"].as_str().unwrap().into(),
            session: request["sessionId"].as_str().unwrap().into(),
            dropped: serde_json::from_value(request["dropped"].clone()).unwrap(),
            ..Generation::new(world, question)
        };
        let number = world.begin_generation("the agent", generation);
        // Its routes are served by a process of their own.
        let store = Store::new(Arc::new(Flaky(world.clone())));
        let answer = tokio::spawn(Run { world: world.clone(), store, number, request }.work());
        let answer = answer.await.unwrap();
        if world.misbehaves() {
            world.log(format_args!("    generation {number} breaks off"));
            return Err(AgentError::Broken("cut off".into()));
        }
        let (choice, said) = match answer {
            Value::Null => (Choice::Silence, AgentAnswer::default()),
            answer if answer["hand_off"].is_null() => (Choice::Answer, read(&answer)),
            answer => (Choice::HandOff { has_words: answer["output"] != "" }, read(&answer)),
        };
        world.end_generation(number, choice);
        Ok(AgentAnswer { tokens: 100, ..said })
    }

    async fn forget(&self, request: &Forget) -> Result<(), AgentError> {
        self.0.log(format_args!("    the agent forgets {}", request.person));
        Ok(())
    }
}

fn read(answer: &Value) -> AgentAnswer {
    answer::read(&answer.to_string(), true).unwrap()
}

#[derive(Clone)]
struct Run {
    world: Arc<World>,
    store: Store,
    number: usize,
    request: Value,
}

impl Run {
    /// Returns the answer's JSON, or null for silence.
    async fn work(self) -> Value {
        let wishes = wishes_in(self.text("chatInput"));
        let is_interruptible = self.world.settings.agent.as_ref().unwrap().interruptible;
        if !is_interruptible {
            self.act(self.world.elapsed());
        }
        pass(fastrand::u64(..1000)).await;
        if self.world.state().agent_writes_later && fastrand::bool() {
            self.write_later().await;
        }
        if is_interruptible && wishes.iter().any(|(_, wish)| !wish.calls().is_empty()) {
            let asked_at = self.world.elapsed();
            if self.commit().await {
                self.act(asked_at);
                // As a second step of the workflow would, before its own action.
                let run = self.clone();
                tokio::spawn(async move {
                    pass(fastrand::u64(..2500)).await;
                    run.commit().await
                });
            }
        }
        pass(fastrand::u64(..1500)).await;
        let mut messages = self.request["messages"].as_array().unwrap().iter();
        let is_addressed = messages.any(|message| message["addressed"] == true);
        if wishes.iter().any(|(_, wish)| *wish == Wish::Person) {
            let words = if fastrand::bool() { answer_of(self.number) } else { String::new() };
            json!({ "hand_off": "wants a person", "output": words })
        } else if fastrand::u8(..if is_addressed { 10 } else { 2 }) == 0 {
            Value::Null
        } else if fastrand::u8(..4) == 0 {
            let file = json!({ "name": format!("g{} file", self.number), "base64": "aGk=" });
            json!({ "output": answer_of(self.number), "files": [file], "choices": fastrand::bool().then_some(["yes", "no"]) })
        } else {
            json!({ "output": answer_of(self.number) })
        }
    }

    /// Asks until it has an answer.
    async fn commit(&self) -> bool {
        let (turn, asked_at) = (TurnKey(self.text("turn").into()), self.world.elapsed());
        let is_granted = loop {
            match commit::request(&self.store, &turn).await {
                Ok(verdict) => break verdict == Some(true),
                Err(_) => pass(100).await,
            }
        };
        self.world.log(format_args!("    generation {} may act: {is_granted}", self.number));
        self.world.state().commits.push(Commit { generation: self.number, asked_at, is_granted });
        is_granted
    }

    fn act(&self, gated_after: Duration) {
        self.world.state().acts.push(Act {
            generation: self.number,
            tool: "commit".into(),
            subject: self.text("chatInput").into(),
            gated_after,
            is_finished: true,
        });
    }

    async fn write_later(&self) {
        let (settings, text) = (self.world.settings.clone(), format!("l{}", self.number));
        let label = self.text("conversation").to_owned();
        let send = self.store.run_with_retries(TxKind::Write, move |tx| {
            later::send(
                tx,
                &settings,
                &label,
                &LaterMessage { text: text.clone(), layout: None, digest: text.clone() },
                Some(&text),
            )
        });
        let _ = send.await.unwrap();
    }

    fn text(&self, field: &str) -> &str {
        self.request[field].as_str().unwrap()
    }
}
