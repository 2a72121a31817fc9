//! Stories in which something acts in the outside world: an agent that commits, or a model that books
//! with a tool. Either runs on after a hang-up, as real ones do.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::future::join_all;
use serde_json::{Map, Value, json};

use super::{
    chaos::{self, Verdict},
    model::{Cue, Line},
    store::Flaky,
    world::{Happening, State, World, pass},
};
use crate::{
    ids::TurnKey,
    mcp::{self, Called},
    platform::Event,
    respond::agent::{Agent, Fault, Request, Said},
    settings::ToolServer,
    store::Store,
    turn::effect::commit,
};

const LULL: Duration = Duration::from_secs(1);
/// A gate's verdict takes this long, at most, to travel from the store to the call.
const IN_FLIGHT: Duration = Duration::from_millis(20);
const SETTINGS: &str = "debounce.before_effects = '1s'\naccess.open = true";

pub struct Act {
    /// The question that it was done for, and when that was asked of the agent or the model.
    question: String,
    asked_at: Duration,
    /// The marks that no other act may share.
    subject: String,
    /// The gate was passed no earlier than this.
    gated_after: Duration,
}

pub async fn with_an_agent() -> Verdict {
    let settings = format!("{SETTINGS}\nagent.url = 'http://127.0.0.1:9'");
    chaos::amid_faults(&settings, Box::new(|_| (0, Line::Panic)), customers, check).await
}

/// The model books what the first message names, so each generation of a turn makes the same call.
pub async fn with_a_tool() -> Verdict {
    let settings = format!("{SETTINGS}\ntools.shop = {{ command = '-', everyone = ['book'] }}");
    let script = |Cue { question, results, generation, .. }: &Cue| {
        let line = match (&results[..], question.split_whitespace().next()) {
            ([], Some(mark)) => Line::Call("shop__book", mark.into()),
            _ => Line::Say(format!("g{generation} answers")),
        };
        (fastrand::u64(..900), line)
    };
    chaos::amid_faults(&settings, Box::new(script), customers, check).await
}

async fn customers(world: &World) {
    let customer = async |person| {
        for _ in 0..fastrand::u8(2..10) {
            pass(fastrand::u64(..3500)).await;
            let mark = format!("m{}", world.state().events.len());
            world.say(person, &mark);
        }
    };
    join_all([1, 2].map(customer)).await;
}

pub struct Workflow(pub Arc<World>);

#[async_trait]
impl Agent for Workflow {
    async fn call(&self, request: &Request) -> Result<(Said, u32), Fault> {
        if self.0.misbehaves() {
            return Err(Fault::Unreachable("refused".into()));
        }
        self.0.log(format_args!("    the agent runs on: {:?}", request.input));
        self.0.state().agent_runs.push(request.input.clone());
        let run = run_workflow(self.0.clone(), request.turn.clone(), request.input.clone());
        tokio::spawn(run).await.unwrap();
        match self.0.misbehaves() {
            true => Err(Fault::Broken("cut off".into())),
            false => Ok((Said::Text("done".into()), 100)),
        }
    }
}

/// Its commit reaches a process of its own, and is repeated until it is answered.
async fn run_workflow(world: Arc<World>, turn: TurnKey, question: String) {
    let (store, asked_at) = (Store::new(Arc::new(Flaky(world.clone()))), world.elapsed());
    pass(fastrand::u64(..1500)).await;
    let gated_after = world.elapsed();
    let verdict = loop {
        match commit::request(&store, &turn).await {
            Ok(verdict) => break verdict,
            Err(_) => pass(100).await,
        }
    };
    world.log(format_args!("    its commit on {question:?} gets {verdict:?}"));
    if verdict == Some(true) {
        world.state().acts.push(Act { subject: question.clone(), question, asked_at, gated_after });
    }
    pass(fastrand::u64(..1500)).await;
}

pub struct Shop(pub Arc<World>);

#[async_trait]
impl mcp::Server for Shop {
    fn name(&self) -> &str {
        "shop"
    }

    fn settings(&self) -> &ToolServer {
        &self.0.settings.tools["shop"]
    }

    fn state(&self) -> mcp::State {
        let (name, description) = ("book".into(), String::new());
        let book =
            mcp::Tool { name, description, parameters: json!({}), has_read_only_hint: false };
        mcp::State::Up([book].into())
    }

    async fn call(&self, _: &str, arguments: Map<String, Value>, _: Value) -> Called {
        let (world, subject) = (&self.0, arguments["text"].as_str().unwrap().to_owned());
        if world.misbehaves() {
            return Called::Unsent("down".into());
        }
        world.log(format_args!("    the shop books {subject}"));
        let act = {
            let state = world.state();
            let by = state.generations.iter().rfind(|by| holds(&by.question, &subject)).unwrap();
            let (question, gated_after) = (by.question.clone(), world.elapsed());
            Act { question, asked_at: by.at, subject, gated_after }
        };
        world.state().acts.push(act);
        world.state().unfinished_calls += 1;
        pass(fastrand::u64(..1500)).await;
        world.state().unfinished_calls -= 1;
        if world.misbehaves() {
            Called::Unknown("cut off".into())
        } else {
            Called::Done("booked".into())
        }
    }
}

fn check(world: &World) -> Result<(), String> {
    let dropped: Vec<String> = world.query(
        "SELECT turn FROM agent_calls JOIN generations g ON g.id = generation_id
         WHERE verdict = 'granted' AND g.outcome = 'stale'",
    );
    let waiting: Vec<String> = world.query("SELECT text FROM messages WHERE turn IS NULL");
    let unresolved: Vec<String> = world.query("SELECT tool FROM effects WHERE outcome = 'begun'");
    let state = world.state();
    for (at, act) in state.acts.iter().enumerate() {
        let is_shared =
            |mark: &&str| state.acts[..at].iter().any(|other| holds(&other.subject, mark));
        if let Some(mark) = act.subject.split_whitespace().find(is_shared) {
            return Err(format!("acts once: {mark} was acted on again"));
        }
        check_fresh(&state, act)?;
    }
    let runs = &state.agent_runs;
    let breaches = [
        (
            (1..runs.len()).any(|at| runs[..at].contains(&runs[at])),
            "acts once: the agent ran again",
        ),
        (!dropped.is_empty(), "sealed: a committed answer was dropped"),
        (
            state.unfinished_calls > 0
                && !state.timeline.contains("is killed")
                && !state.timeline.contains("to stop"),
            "runs on: a call was cut short",
        ),
        (!waiting.is_empty(), "nothing lost: a message still waits"),
        (!unresolved.is_empty(), "visible: an effect has no outcome"),
    ];
    breaches.into_iter().find(|(is_so, _)| *is_so).map_or(Ok(()), |(_, breach)| Err(breach.into()))
}

fn check_fresh(state: &State, act: &Act) -> Result<(), String> {
    let is_asked = |happening: &&Happening| matches!(&happening.event, Event::Message(message) if holds(&act.question, &message.text));
    let last = state.events.iter().filter(is_asked).max_by_key(|last| last.offered_at).unwrap();
    let news = (state.events.iter())
        .filter(|news| news.person == last.person && news.offered_at > Some(act.asked_at));
    let Some(heard_at) = news.filter_map(|news| news.stored_at).min() else { return Ok(()) };
    let is_within_lull = Some(heard_at + IN_FLIGHT) < last.offered_at.map(|at| at + LULL);
    if heard_at + IN_FLIGHT < act.gated_after {
        Err(format!("fresh: {:?} was acted on after a newer message", act.question))
    } else if is_within_lull && !state.timeline.contains("clock steps") {
        Err(format!("lull: {:?} was acted on while the person was still writing", act.question))
    } else {
        Ok(())
    }
}

fn holds(text: &str, mark: &str) -> bool {
    text.split_whitespace().any(|word| word == mark)
}
