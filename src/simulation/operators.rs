//! A story with operators. Customers ask for people, an owner takes them over and answers them, and
//! things break meanwhile.

use std::time::Duration;

use futures_util::future::join_all;

use super::{
    chaos::{self, Verdict},
    model::Line,
    world::{Happening, World, pass},
};
use crate::platform::{Event, Incoming, Quote, Sent};

const SETTINGS: &str = "handoff = { to = 'terminal:7', resume_after = '8s' }\naccess.open = true\naccess.owners = ['terminal:7']";
const OPERATOR: u8 = 7;
/// A gate's verdict takes this long, at most, to travel from the store to the send.
const IN_FLIGHT: Duration = Duration::from_millis(20);

pub async fn run() -> Verdict {
    let script = |cue: &super::model::Cue| match fastrand::u8(..8) {
        0 if cue.results.is_empty() => (300, Line::Call("hand_off", String::new())),
        _ => (fastrand::u64(..2500), Line::Say(format!("g{} answers", cue.generation))),
    };
    let story = async |world: &World| {
        drop(
            tokio::join!(biased; join_all([1, 2].map(|person| customer(world, person))), operator(world)),
        )
    };
    chaos::amid_faults(SETTINGS, Box::new(script), story, check).await
}

async fn customer(world: &World, person: u8) {
    for _ in 0..fastrand::u8(3..12) {
        pass(fastrand::u64(..2000)).await;
        let mark = format!("m{}", world.state().events.len());
        world.say(person, if fastrand::u8(..10) == 0 { "/human" } else { &mark });
    }
}

async fn operator(world: &World) {
    for _ in 0..fastrand::u8(2..8) {
        pass(fastrand::u64(..3000)).await;
        let relay = world
            .state()
            .sends
            .iter()
            .rfind(|send| send.has_arrived && send.text.starts_with('👤'))
            .map(|send| send.text.clone());
        match (fastrand::u8(..4), relay) {
            (0, _) => drop(world.say(OPERATOR, &format!("/resume {}", fastrand::u8(1..=2)))),
            (1, _) | (_, None) => {
                drop(world.say(OPERATOR, &format!("/takeover {}", fastrand::u8(1..=2))))
            }
            (_, Some(relay)) => {
                let quote =
                    Quote { first_line: relay.lines().next().unwrap().into(), ..Quote::default() };
                let mark = format!("o{}", world.state().events.len());
                world.post(
                    OPERATOR,
                    Incoming { quote: Some(quote), ..world.draft(OPERATOR, &mark) },
                );
            }
        }
    }
}

fn check(world: &World) -> Result<(), String> {
    // The journal goes by the store's clock, which may be stepped, so triggers keep the true order.
    let spans: Vec<(String, String)> = world.query(
        "SELECT c.person, w.what FROM witnessed w JOIN conversations c ON c.id = w.conversation_id ORDER BY c.id, w.rowid",
    );
    for pair in spans.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
        if pair[0].1 == "taken over" && pair[1].1 == "reply begun" {
            return Err(format!("hand-off: the bot talked over the operator of {}", pair[0].0));
        }
    }
    let in_doubt: Vec<i64> = world.query("SELECT COUNT(*) FROM conflicts WHERE kind = 'in_doubt'");
    let waiting: Vec<String> = world.query("SELECT text FROM messages WHERE turn IS NULL");
    let answered_by_people: Vec<String> =
        world.query("SELECT text FROM messages WHERE outcome = 'handed_off'");
    let state = world.state();
    let has_failed = |is_it: &dyn Fn(&str) -> bool| {
        state.sends.iter().any(|send| {
            is_it(&send.text) && !matches!(send.outcome, Sent::Delivered | Sent::RefusedForNow(_))
        })
    };
    for Happening { event, person, stored_at, .. } in &state.events {
        let Event::Message(Incoming { text, quote, .. }) = event else { continue };
        if let (OPERATOR, Some(quote)) = (*person, quote) {
            let copies: Vec<_> =
                state.sends.iter().filter(|send| send.has_arrived && send.text == *text).collect();
            let is_misdirected = copies.iter().any(|copy| {
                quote.first_line.split(' ').nth(1) != Some(&format!("terminal:{}", copy.chat))
            });
            let is_told = state.sends.iter().any(|send| {
                send.text.contains("Your message") && Some(send.at + IN_FLIGHT) >= *stored_at
            });
            let is_excused = is_told && (in_doubt[0] > 0 || has_failed(&|sent| sent == text));
            if copies.len() > 1 || is_misdirected || (copies.is_empty() && !is_excused) {
                return Err(format!("hand-off: {text} arrived {} times", copies.len()));
            }
        }
    }
    for mark in answered_by_people {
        if !state.sends.iter().any(|send| send.text.split_whitespace().any(|word| word == mark))
            && in_doubt[0] == 0
            && !has_failed(&|sent| sent.starts_with('👤'))
        {
            return Err(format!(
                "hand-off: {mark} counts as answered, but no operator was shown it"
            ));
        }
    }
    waiting.first().map_or(Ok(()), |mark| Err(format!("nothing lost: {mark} still waits")))
}
