//! Folds a history's entries into the alternating turns that model servers demand.

use crate::{
    ids::{ConversationId, EntryId, MediaId, TurnId, Version},
    records::{Entry, History, Role, history},
    store::{Result, Tx},
    support::{defences::Defence, time::Time},
    text::tokens,
};

/// A person's turn and what was said to it. Either may be empty: a turn can fail, and retention can
/// remove a question before its answer.
#[derive(Clone, Debug, Default)]
pub struct Exchange {
    pub turn: TurnId,
    pub last_entry: EntryId,
    pub at: Time,
    pub question: String,
    pub answer: String,
    pub images: Vec<MediaId>,
}

impl Exchange {
    pub fn tokens(&self) -> i64 {
        tokens_of(&self.question, &self.answer)
    }
}

pub fn tokens_of(question: &str, answer: &str) -> i64 {
    tokens::estimate(question) + tokens::estimate(answer) + tokens::PER_MESSAGE * 2
}

/// Newest first. It stops once past `limit` tokens, so a long history costs no more than a short one.
///
/// The chat never showed a tool's result, so only the effects of the `reader`'s conversation are read.
pub fn read(
    tx: &Tx,
    history: &History,
    reader: Option<ConversationId>,
    limit: i64,
) -> Result<Vec<Exchange>> {
    const PAGE: u32 = 64;
    let (mut entries, mut total, mut before) = (Vec::<Entry>::new(), 0, EntryId(i64::MAX));
    loop {
        let mut page = history::page(tx, history, before, PAGE)?;
        let is_last = page.len() < PAGE as usize;
        before = page.last().map_or(before, |entry| entry.id);
        page.retain(|entry| {
            entry.role != Role::Effect
                || Some(entry.conversation) == reader
                || !Defence::OwnResults.is_up()
        });
        total += page
            .iter()
            .map(|entry| tokens::estimate(&entry.text) + tokens::PER_MESSAGE)
            .sum::<i64>();
        entries.extend(page);
        if is_last || total > limit {
            let mut exchanges = fold(entries.into_iter().rev());
            exchanges.reverse();
            exchanges.pop_if(|oldest| !is_last && oldest.question.is_empty());
            return Ok(exchanges);
        }
    }
}

fn fold(oldest_first: impl Iterator<Item = Entry>) -> Vec<Exchange> {
    let mut exchanges = Vec::<Exchange>::new();
    for Entry { id, conversation, turn, at, role, text } in oldest_first {
        let new =
            Exchange { turn: conversation.turn(turn), last_entry: id, at, ..Exchange::default() };
        let text = match role {
            Role::Operator => format!("[A member of staff wrote this, not you]\n{text}"),
            Role::Person | Role::Bot | Role::Effect => text,
        };
        match (role, exchanges.last_mut()) {
            (Role::Person, _) => exchanges.push(Exchange { question: text, ..new }),
            (Role::Effect, Some(last)) if last.turn == new.turn => {
                (last.question, last.last_entry) = (format!("{}\n\n{text}", last.question), id);
            }
            (Role::Effect, _) => exchanges.push(Exchange { question: text, ..new }),
            // What answers no question of its own has no turn, and follows the answer before it.
            (_, Some(last)) if last.turn == new.turn || turn == Version(0) => {
                let gap = if last.answer.is_empty() { "" } else { "\n\n" };
                (last.answer, last.last_entry) = (format!("{}{gap}{text}", last.answer), id);
            }
            _ => exchanges.push(Exchange { answer: text, ..new }),
        }
    }
    exchanges
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Capitals are the bot's, and each letter is a turn.
    #[test]
    fn entries_fold_into_exchanges() {
        for (entries, expected) in [
            ("a A b B", vec![("a", "A"), ("b", "B")]),
            ("a b B", vec![("a", ""), ("b", "B")]),
            ("A b B B C", vec![("", "A"), ("b", "B\n\nB"), ("", "C")]),
        ] {
            let entry = |text: &str| {
                let role = if text == text.to_uppercase() { Role::Bot } else { Role::Person };
                Entry {
                    id: EntryId(1),
                    conversation: ConversationId(1),
                    turn: Version(text.to_lowercase().as_bytes()[0].into()),
                    at: Time(0),
                    role,
                    text: text.into(),
                }
            };
            let folded = fold(entries.split(' ').map(entry));
            let pairs: Vec<_> =
                folded.iter().map(|exchange| (&*exchange.question, &*exchange.answer)).collect();
            assert_eq!(pairs, expected);
        }
    }
}
