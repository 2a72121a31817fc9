//! What a search asks for: a person's question, and what they may mean by it.

use super::{grams, scorer::Weights};
use crate::text::tokens;

/// A question of fewer tokens may well lean on what came before.
const SHORT_QUESTION: i64 = 10;

#[derive(Clone, Default)]
pub struct Query {
    question: String,
    /// Each text that the question may lean on, with how much its words count.
    context: Vec<(String, f32)>,
}

/// One way of asking, and its claim on the prompt.
pub struct Reading<T> {
    pub asked: T,
    pub claim: f32,
}

impl Query {
    pub fn new(question: &str) -> Self {
        Self { question: tokens::ends(question, 150).into(), context: Vec::new() }
    }

    /// `exchanges` are the person's own questions and their answers, newest first.
    pub fn after<'a>(mut self, exchanges: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        for (age, ((question, answer), weight)) in exchanges.zip([0.8, 0.6, 0.4]).enumerate() {
            self.context.push((tokens::head(question, 40).into(), weight));
            if age == 0 {
                // An answer names its subject at its start, and makes its offer at its end.
                let end = tokens::tail(answer, 30);
                let start = tokens::head(answer.split_at(answer.len() - end.len()).0, 40);
                self.context.extend([(end.into(), 0.6), (start.into(), 0.3)]);
            }
        }
        self
    }

    pub fn in_thread(mut self, title: &str) -> Self {
        self.context.push((tokens::head(title, 40).into(), 0.8));
        self
    }

    /// By the question alone, and then with the grams that its context adds.
    pub fn by_spelling(&self) -> Vec<Reading<Weights>> {
        let weigh =
            |text: &str, weight| grams::of(text).into_iter().map(move |gram| (gram, weight));
        let context = self.context().flat_map(|(text, weight)| weigh(text, *weight));
        self.readings(weigh(&self.question, 1.0).collect(), context.collect())
    }

    /// The question alone, and then with the weightier part of its context.
    pub fn by_meaning(&self) -> Vec<Reading<String>> {
        let mut texts = Vec::from_iter(
            self.context().filter(|(_, weight)| *weight > 0.5).map(|(text, _)| &**text).take(3),
        );
        texts.push(&self.question);
        let mut readings = self.readings(self.question.clone(), texts.join("\n"));
        readings.retain(|reading| !reading.asked.trim().is_empty());
        readings
    }

    fn context(&self) -> impl Iterator<Item = &(String, f32)> {
        self.context.iter().filter(|(text, _)| !text.is_empty())
    }

    fn readings<T>(&self, alone: T, in_context: T) -> Vec<Reading<T>> {
        let claim = if tokens::estimate(&self.question) < SHORT_QUESTION { 1.0 } else { 0.3 };
        let in_context = self.context().next().map(|_| Reading { asked: in_context, claim });
        [Reading { asked: alone, claim: 1.0 }].into_iter().chain(in_context).collect()
    }
}
