//! What the model is given. The parts that seldom change come first, so that providers' caches hit.

mod documents;
mod read;

use std::fmt::Write;

use super::{
    clock::Clock,
    past::Exchange,
    pinned::Pinned,
    tools::{EXCERPT, Toolbox},
};
use crate::{
    ids::MediaId,
    knowledge::{Excerpts, Query},
    model::{Definition, Image, PromptMessage},
    respond::model::ConversationId,
    text::tokens,
    turn::Question,
};

pub const INSTRUCTIONS: &str = include_str!("../../../../data/prompt.txt");
pub const ABOUT_NOTES: &str = "Notes outlast this conversation, but other people do not get them. Save in them what you are asked to remember. Those you can read:";

const ABOUT_FACTS: &str = "Facts that the owner has taught, each with its date. A fact outranks a document, and a newer fact an older one:";
pub const MOST_IMAGES: usize = 10;

/// All that a generation needs from the store.
#[derive(Default)]
pub struct PromptParts {
    instructions: String,
    pinned: Pinned,
    /// Of the owner's documents, if there are any.
    pub excerpts: Option<Excerpts>,
    pub passage_tokens: i64,
    pub lessons_revision: i64,
    /// A line each, oldest first.
    pub facts: Vec<String>,
    thread_title: String,
    note_list: String,
    summary: String,
    clock: Clock,
    /// Newest first.
    past: Vec<Exchange>,
    /// Newest first.
    overheard: Vec<String>,
    pub question: Question,
    /// What this turn's earlier generations have done, and what else the tools have to say.
    asides: Vec<String>,
    tool_tokens: i64,
    may_stay_silent: bool,
}

pub struct Prompt {
    /// The most tokens that it may take, besides the tools' definitions.
    pub limit: i64,
    pub messages: Vec<PromptMessage>,
    pub about_tools: String,
    /// The question as the model sees it.
    pub question: String,
    pub excerpts: Option<Excerpts>,
    /// Whether the question had to be cut.
    pub is_cut: bool,
    /// How many messages of the history follow the system's.
    past: usize,
}

impl Prompt {
    /// Gives up the oldest exchanges for what the tools have added, and then the oldest excerpts.
    pub fn trim(&mut self) {
        while self.past > 0 && self.is_too_long() {
            let exchange =
                1 + usize::from(matches!(self.messages[2], PromptMessage::Assistant { .. }));
            self.messages.drain(1..=exchange);
            self.past -= exchange;
        }
        let last_round = self
            .messages
            .iter()
            .rposition(|message| matches!(message, PromptMessage::Assistant { .. }));
        for at in 0..last_round.unwrap_or(0) {
            if self.is_too_long()
                && let PromptMessage::Tool { text, .. } = &mut self.messages[at]
                && text.starts_with(EXCERPT)
            {
                *text = "[You have read this, and it is now left out for lack of room]".into();
            }
        }
    }

    fn is_too_long(&self) -> bool {
        self.messages.iter().map(PromptMessage::tokens).sum::<i64>() > self.limit
    }
}

impl PromptParts {
    pub fn asking(mut self, question: Question, may_stay_silent: bool, tools: &Toolbox) -> Self {
        self.asides.extend(tools.remarks.iter().map(|remark| format!("[{remark}]")));
        Self {
            question,
            may_stay_silent,
            tool_tokens: Definition::tokens(&tools.definitions),
            ..self
        }
    }

    /// In a group, other people's questions play no part.
    pub fn query(&self, question: &Question, asker: ConversationId) -> Query {
        let own = self.past.iter().filter(|past| past.turn.conversation == asker);
        Query::new(&question.text)
            .after(own.map(|past| (&*past.question, &*past.answer)))
            .in_thread(&self.thread_title)
    }

    pub fn history_tokens(&self) -> i64 {
        self.past.iter().map(Exchange::tokens).sum()
    }

    /// The size of the prompt, without building it.
    pub fn estimate(&self, limit: i64) -> i64 {
        let excerpts = self.excerpts.as_ref().map(Excerpts::to_string).unwrap_or_default();
        let texts =
            [&self.instructions, &excerpts, &self.note_list, &self.summary, &self.question.text];
        let text: i64 = texts
            .into_iter()
            .chain(&self.facts)
            .chain(&self.overheard)
            .chain(&self.asides)
            .map(|text| tokens::estimate(text))
            .sum();
        let images = self.question.images.len() as i64 * tokens::PER_IMAGE;
        limit.min(text + images + self.pinned.tokens() + self.history_tokens() + self.tool_tokens)
    }

    /// The images that the prompt may show, newest first.
    pub fn images(&self) -> Vec<MediaId> {
        let lists =
            [&self.question.images].into_iter().chain(self.past.iter().map(|past| &past.images));
        lists.flat_map(|images| images.iter().rev().copied()).take(MOST_IMAGES).collect()
    }

    /// Fits the prompt into `limit` tokens. The question has the first share of it, then the history.
    pub fn prompt(&self, limit: i64, loaded: &[(MediaId, Image)]) -> Prompt {
        let excerpts =
            self.excerpts.as_ref().map(|all| all.within(self.passage_tokens.min(limit * 2 / 5)));
        let (documents, passages) = excerpts.as_ref().map(documents::placed).unwrap_or_default();
        let system = PromptMessage::System(self.system(limit, &documents));
        let about_tools = self.about_tools(limit);
        let mut left = limit - system.tokens() - self.tool_tokens - tokens::PER_MESSAGE;
        left -= tokens::estimate(&about_tools) + tokens::estimate(&passages);
        let images =
            newest_images(loaded, &self.question.images, (left * 3 / 4 / tokens::PER_IMAGE).max(1));
        left -= images.len() as i64 * tokens::PER_IMAGE;
        let aside = self.aside(left / 3);
        left -= tokens::estimate(&aside);
        let question = tokens::ends(&self.question.text, left.max(limit / 8));
        let is_cut = question != self.question.text || images.len() < self.question.images.len();
        left -= tokens::estimate(&question);

        let overheard = self.overheard_within(left / 4);
        left -= tokens::estimate(&overheard);
        let mut messages = vec![system];
        messages.extend(self.history_within(left, loaded));
        messages.push(PromptMessage::User {
            text: passages + &overheard + &question,
            images,
            aside,
        });
        Prompt {
            limit: limit - self.tool_tokens,
            past: messages.len() - 2,
            messages,
            about_tools,
            question: question.into(),
            excerpts,
            is_cut,
        }
    }

    /// What follows the question: the time, the asides in so many tokens, and any leave to say nothing.
    fn aside(&self, most: i64) -> String {
        let mut text = self.clock.stamp(self.past.first().map(|last| last.at), self.question.at);
        text += &self.clock.delay(self.question.at);
        for aside in &self.asides {
            let _ = write!(text, "\n{}", tokens::ends(aside, most / self.asides.len() as i64));
        }
        text + if self.may_stay_silent { super::silence::OFFER } else { "" }
    }

    /// The latest exchanges that fit, oldest first.
    fn history_within(&self, mut left: i64, loaded: &[(MediaId, Image)]) -> Vec<PromptMessage> {
        let mut messages = Vec::new();
        for (age, past) in self.past.iter().enumerate() {
            let aside = self.clock.stamp(self.past.get(age + 1).map(|last| last.at), past.at);
            left -= tokens::estimate(&aside);
            // The latest exchange is what "it" refers to, so it is shortened rather than left out.
            let tokens = past.tokens();
            let is_shortened = tokens > left;
            if is_shortened && (age > 0 || left < 100) {
                break;
            }
            let most = if is_shortened { left / 2 - tokens::PER_MESSAGE } else { left };
            left -= tokens;
            let images = newest_images(loaded, &past.images, left / tokens::PER_IMAGE);
            left -= images.len() as i64 * tokens::PER_IMAGE;
            let mut text = match &*tokens::ends(&past.question, most) {
                "" => "[What came before is no longer known]".to_owned(),
                question => question.to_owned(),
            };
            match &*tokens::ends(&past.answer, most) {
                "" => text += "\n[You could not answer this at the time]",
                answer => messages
                    .push(PromptMessage::Assistant { text: answer.into(), calls: Vec::new() }),
            }
            messages.push(PromptMessage::User { text, images, aside });
        }
        messages.reverse();
        messages
    }

    fn system(&self, limit: i64, documents: &str) -> String {
        let mut system = self.instructions.clone() + documents;
        for (heading, text) in [
            (ABOUT_FACTS, self.facts.join("\n")),
            ("The owner's pinned notes:", self.pinned.text(limit)),
            (
                "A summary of the conversation so far:",
                tokens::ends(&self.summary, limit / 4).into(),
            ),
        ] {
            if !text.is_empty() {
                let _ = write!(system, "\n\n{heading}\n{text}");
            }
        }
        format!("{system}\n\nToday is {}.", self.clock.date())
    }

    fn about_tools(&self, limit: i64) -> String {
        if !self.note_list.is_empty() {
            format!("{ABOUT_NOTES}\n{}", tokens::ends(&self.note_list, limit / 10))
        } else {
            String::new()
        }
    }

    fn overheard_within(&self, mut left: i64) -> String {
        let fits = |line: &&String| {
            left -= tokens::estimate(line);
            left >= 0
        };
        let mut lines: Vec<&str> =
            self.overheard.iter().take_while(fits).map(String::as_str).collect();
        if lines.is_empty() {
            return String::new();
        }
        lines.reverse();
        format!("[Said lately in the group, not to you]\n{}\n[Said to you]\n", lines.join("\n"))
    }
}

fn newest_images(loaded: &[(MediaId, Image)], ids: &[MediaId], most: i64) -> Vec<Image> {
    let find = |id| loaded.iter().find(|(own, _)| own == id).map(|(_, image)| image.clone());
    let older = ids.len().saturating_sub(most.try_into().unwrap_or(0));
    ids.iter().skip(older).filter_map(find).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `past` is oldest first.
    fn parts(past: &[(&str, &str)], question: &str) -> PromptParts {
        let exchange = |&(question, answer): &(&str, &str)| Exchange {
            question: question.into(),
            answer: answer.into(),
            ..Exchange::default()
        };
        PromptParts {
            instructions: "Be brief.".into(),
            pinned: Pinned::default(),
            passage_tokens: 0,
            lessons_revision: 0,
            facts: Vec::new(),
            thread_title: String::new(),
            excerpts: None,
            note_list: String::new(),
            summary: String::new(),
            clock: Clock { now: Default::default(), zone: jiff::tz::TimeZone::UTC },
            past: past.iter().rev().map(exchange).collect(),
            overheard: Vec::new(),
            question: Question { text: question.into(), ..Question::default() },
            asides: Vec::new(),
            tool_tokens: 0,
            may_stay_silent: false,
        }
    }

    /// Each message is shown by its last word.
    #[test]
    fn the_question_comes_first_and_then_the_latest_history() {
        let long = |end: &str| format!("{}{end}", "word ".repeat(400));
        for (parts, expected, is_cut) in [
            (parts(&[("a", "A"), ("b", "B")], "c"), "a A b B c", false),
            (parts(&[(&long("a"), "A"), ("b", "B")], "c"), "b B c", false),
            (parts(&[("a", "A"), (&long("b"), "B")], "c"), "b B c", false),
            (parts(&[("a", "A")], &long("c")), "c", true),
            (parts(&[("a", ""), ("", "B")], "c"), "time] known] B c", false),
        ] {
            let prompt = parts.prompt(300, &[]);
            let ends: Vec<_> = prompt.messages[1..]
                .iter()
                .filter_map(|message| message.text().split(' ').next_back())
                .collect();
            assert_eq!((&*ends.join(" "), prompt.is_cut), (expected, is_cut));
            assert!(prompt.messages.iter().map(PromptMessage::tokens).sum::<i64>() <= 300);
        }
    }
}
