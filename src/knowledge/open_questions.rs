//! The questions that the bot could not answer, each counted once however it was worded.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{grams, meaning::Vector};
use crate::{
    bot::{Phrase, Phrasebook, alerts},
    ids::{QuestionNumber, TurnId},
    records::{self, Alert, askings},
    store::{Lock, Result, Tx},
    support::time::{DAY, Time},
    text::tokens,
};

/// A new question is compared with so many of the latest.
const MOST_COMPARED: u32 = 500;
const SAME_SPELLING: f32 = 0.85;
const SAME_MEANING: f32 = 0.8;
const LONGEST_QUESTION: i64 = 150;

#[derive(Clone, Serialize, Deserialize)]
pub struct NewQuestion {
    pub(super) text: String,
    pub(super) vector: Option<Vec<u8>>,
}

/// Its first three fields are the public JSON.
#[derive(Serialize)]
pub struct OpenQuestion {
    pub number: QuestionNumber,
    pub question: String,
    /// In how many conversations it was asked.
    pub count: usize,
    #[serde(skip)]
    pub other_wordings: Vec<String>,
    #[serde(skip)]
    pub listed_at: Option<Time>,
}

impl NewQuestion {
    pub(super) fn new(text: &str) -> Self {
        let text =
            Vec::from_iter(tokens::ends(text, LONGEST_QUESTION).split_whitespace()).join(" ");
        Self { text, vector: None }
    }

    /// Questions with different numbers, or with another word in the same place, are never the same, however near
    /// their vectors are.
    fn is_same_as(&self, text: &str, vector: Option<&Vec<u8>>) -> bool {
        let [own, other] = [&self.text, text].map(|text| BTreeSet::from_iter(grams::of(text)));
        let spelling = own.intersection(&other).count() as f32 / own.union(&other).count() as f32;
        let meaning = self.vector.as_ref().zip(vector).filter(|(a, b)| a.len() == b.len());
        let meaning =
            meaning.map_or(0.0, |(a, b)| Vector::from_bytes(a).likeness(&Vector::from_bytes(b)));
        !own.symmetric_difference(&other)
            .any(|gram| gram.contains(char::is_numeric) && !gram.contains(char::is_alphabetic))
            && !swaps_a_part(&self.text, text)
            && (self.text == text || spelling >= SAME_SPELLING || meaning >= SAME_MEANING)
    }
}

/// Whether the two begin and end alike, and differ in between, as "open on Sunday?" and "open on Monday?" do.
fn swaps_a_part(a: &str, b: &str) -> bool {
    let [a, b] = [a, b]
        .map(|text| Vec::from_iter(text.to_lowercase().chars().filter(|c| c.is_alphanumeric())));
    let shortest = a.len().min(b.len());
    let start = a.iter().zip(&b).take_while(|(a, b)| a == b).count();
    let end = a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count();
    (shortest * 3 / 5..shortest).contains(&(start + end))
}

/// Blanks out e-mail addresses and long numbers, for a customer's words that every customer's prompt will hold.
pub fn without_contacts(question: &str) -> String {
    let is_of_a_number = |c: char| c.is_ascii_digit() || " -+().".contains(c);
    let characters = Vec::from_iter(question.chars());
    let blanked = characters.chunk_by(|a, b| is_of_a_number(*a) == is_of_a_number(*b)).map(|run| {
        if run.iter().filter(|c| c.is_ascii_digit()).count() < 9 {
            String::from_iter(run)
        } else {
            " … ".into()
        }
    });
    let is_address = |word: &str| {
        word.split_once('@').is_some_and(|(name, host)| !name.is_empty() && host.contains('.'))
    };
    Vec::from_iter(
        String::from_iter(blanked)
            .split_whitespace()
            .map(|word| if is_address(word) { "…" } else { word }),
    )
    .join(" ")
}

pub fn add(tx: &Tx, turn: TurnId, new: &NewQuestion) -> Result<()> {
    tx.lock(Lock::Teaching)?;
    let mut earlier = askings::latest_distinct(tx, MOST_COMPARED)?.into_iter();
    let same = earlier.find(|old| new.is_same_as(&old.text, old.vector.as_ref()));
    askings::add(tx, same.map(|old| old.number), turn, &new.text, new.vector.as_ref())?;
    list_for_owners(tx)
}

/// Whether new questions wait, and the owners have had no list for a day.
pub fn is_list_due(tx: &Tx) -> Result<bool> {
    Ok(askings::has_unlisted(tx)?
        && records::alerts::raised_at(tx, Alert::OpenQuestions)?
            .is_none_or(|last| tx.now.since(last) >= DAY))
}

pub fn list_for_owners(tx: &Tx) -> Result<()> {
    tx.lock(Lock::Teaching)?;
    if !is_list_due(tx)? {
        return Ok(());
    }
    askings::mark_listed(tx)?;
    alerts::raise(tx, Alert::OpenQuestions)
}

/// The most asked first.
pub fn all(tx: &Tx) -> Result<Vec<OpenQuestion>> {
    let (mut all, mut counted) = (BTreeMap::new(), BTreeSet::new());
    for asking in askings::all(tx)? {
        let (number, listed_at) = (asking.number, asking.listed_at);
        let new = || OpenQuestion {
            number,
            question: asking.question.clone(),
            count: 0,
            other_wordings: Vec::new(),
            listed_at,
        };
        let open = all.entry(number).or_insert_with(new);
        open.count += usize::from(counted.insert((number, asking.conversation)));
        if asking.question != open.question && !open.other_wordings.contains(&asking.question) {
            open.other_wordings.push(asking.question);
        }
    }
    let mut all = Vec::from_iter(all.into_values());
    all.sort_by_key(|open| std::cmp::Reverse(open.count));
    Ok(all)
}

/// The first few for a chat, and how to answer one.
pub fn in_words(questions: &[OpenQuestion], most: usize, book: &Phrasebook) -> String {
    let line = |open: &OpenQuestion| {
        let others = open.other_wordings.iter().take(4).map(|wording| format!("\n    ≈ {wording}"));
        format!("#{} {} (×{}){}", open.number, open.question, open.count, String::from_iter(others))
    };
    let more = (questions.len() > most)
        .then(|| book.fill(Phrase::WaitingMore, "count", questions.len() - most));
    let lines = Vec::from_iter(questions.iter().take(most).map(line).chain(more));
    format!("{}\n\n{}", lines.join("\n"), book.say(Phrase::HowToAnswer))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_is_the_same_by_spelling_or_meaning_but_not_with_another_number() {
        let new = NewQuestion {
            vector: Some(vec![100, 10]),
            ..NewQuestion::new("Do you deliver to zone 5?")
        };
        assert!(new.is_same_as("do you  deliver to zone 5", None));
        assert!(new.is_same_as("ส่งโซน 5 ไหม", Some(&vec![100, 30])));
        assert!(!new.is_same_as("Do you deliver to zone 6?", Some(&vec![100, 10])));
        assert!(!new.is_same_as("Do you park in zone 5?", Some(&vec![10, 100])));
        let nuts = NewQuestion {
            vector: Some(vec![100, 10]),
            ..NewQuestion::new("Does the cake contain nuts?")
        };
        assert!(!nuts.is_same_as("Does the cake contain eggs?", Some(&vec![100, 10])));
        assert!(nuts.is_same_as("Any nuts in that cake?", Some(&vec![100, 10])));
    }

    #[test]
    fn contacts_are_blanked_and_prices_and_dates_are_not() {
        let asked = "Call +66 81-234-5678 or a@b.co: is it 1,250 on 2026-05-01?";
        assert_eq!(without_contacts(asked), "Call … or … is it 1,250 on 2026-05-01?");
    }
}
