//! What the story's model does. Each part of an answer, and each line that it writes to the note,
//! starts with its generation: `g7`.

use parking_lot::Mutex;
use strum::{Display, EnumString};

use super::{
    features::Features,
    model::{Cue, Line, Script},
    plan,
};
use crate::model::ErrorKind;

pub const SLOWEST_MODEL_MS: u64 = 3000;

/// What a message asks for, in the word after its mark.
#[derive(Clone, Copy, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Wish {
    Count,
    Add,
    Append,
    Book,
    /// Book, cancel, and book again.
    Rebook,
    /// It needs an operator's approval.
    Refund,
    Person,
    /// The model teaches the fact `t7`, if it may.
    Teach,
    /// The model lists the open question `u7`, if it may.
    Stump,
}

impl Wish {
    /// The shop's tools that it takes, in order.
    pub fn calls(self) -> &'static [&'static str] {
        match self {
            Self::Book => &["shop__book"],
            Self::Refund => &["shop__refund"],
            Self::Rebook => &["shop__book", "shop__cancel", "shop__book"],
            _ => &[],
        }
    }

    fn is_for_the_note(self) -> bool {
        matches!(self, Self::Count | Self::Add | Self::Append)
    }
}

/// Each wish in a question, with the mark of its message. The chatter before it does not count.
pub fn wishes_in(question: &str) -> Vec<(&str, Wish)> {
    let words: Vec<_> =
        question.rsplit("[Said to you]").next().unwrap().split_whitespace().collect();
    words.windows(2).filter_map(|pair| Some((pair[0], pair[1].parse().ok()?))).collect()
}

pub fn answer_of(generation: usize) -> String {
    let part = |number| format!("g{generation} part {number} {}\n\n", "z".repeat(100));
    (0..fastrand::choice([1, 1, 2, 3]).unwrap()).map(part).collect()
}

pub fn new(features: Features) -> Script {
    let failure_rate = if features.is_calm { 0.0 } else { fastrand::f64().powi(3) };
    let first_seen = Mutex::new(Vec::new());
    Box::new(move |cue| {
        let mut wishes = wishes_in(cue.question);
        wishes.sort_by_cached_key(|(mark, _)| place_in(&mut first_seen.lock(), mark));
        let failure_rate =
            if cue.question == "Say OK." { failure_rate / 2.0 } else { failure_rate };
        let line = match fastrand::u8(..10) {
            _ if fastrand::f64() >= failure_rate => next_line(cue, &wishes),
            0 => Line::Panic,
            1 => Line::Fail(ErrorKind::Key),
            _ => Line::Fail(ErrorKind::Outage),
        };
        let is_slow = wishes.is_empty() && fastrand::u8(..4) == 0;
        (fastrand::u64(..if is_slow { SLOWEST_MODEL_MS } else { 700 }), line)
    })
}

fn place_in(marks: &mut Vec<String>, mark: &str) -> usize {
    marks.iter().position(|own| own == mark).unwrap_or_else(|| {
        marks.push(mark.into());
        marks.len() - 1
    })
}

/// First the shop, then the note, then the answer. The model pays no heed to what earlier
/// generations did, so each generation of a turn makes the same calls again.
fn next_line(cue: &Cue, wishes: &[(&str, Wish)]) -> Line {
    let Cue { generation, results, .. } = cue;
    let mut calls: Vec<_> = (wishes.iter())
        .flat_map(|(mark, wish)| wish.calls().iter().map(move |tool| (*tool, *mark)))
        .take(5)
        .collect();
    let first_failure = results.iter().position(|result| !result.starts_with("done"));
    calls.truncate(first_failure.map_or(usize::MAX, |at| at + 1));
    if let Some((tool, mark)) = calls.get(results.len()) {
        return Line::Call(tool, (*mark).into());
    }
    let for_the_note = wishes.iter().map(|(_, wish)| *wish).rfind(|wish| wish.is_for_the_note());
    let wants_a_person = wishes.iter().any(|(_, wish)| *wish == Wish::Person);
    let lesson = wishes
        .iter()
        .map(|(_, wish)| *wish)
        .rfind(|wish| cue.has_tools && matches!(wish, Wish::Teach | Wish::Stump));
    match (lesson, &results[calls.len()..]) {
        (Some(Wish::Teach), []) => return Line::Call("teach", format!("t{generation}")),
        (Some(_), []) => return Line::Call("not_known", format!("u{generation}")),
        _ => {}
    }
    match (for_the_note, &results[calls.len() + usize::from(lesson.is_some())..]) {
        (Some(Wish::Append), []) => Line::Call("append_note", format!("g{generation}")),
        (Some(_), []) => Line::Call("read_note", String::new()),
        (Some(Wish::Add), [plan]) => Line::Call("write_note", format!("{plan}\ng{generation}")),
        (Some(Wish::Count), [plan]) => {
            Line::Call("write_note", plan::counted(plan, &format!("g{generation}")))
        }
        _ if wants_a_person && cue.may_hand_off => {
            Line::HandOff(if fastrand::bool() { answer_of(*generation) } else { String::new() })
        }
        (None, _) if cue.may_stay_silent && fastrand::bool() => Line::Silence,
        _ => Line::Say(answer_of(*generation)),
    }
}
