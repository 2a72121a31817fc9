//! What the model is given. The parts that seldom change come first, so that providers' caches hit.

mod question;
pub mod summary;

use std::fmt::Write;

pub use self::question::{Question, context_of};
use crate::{
    bot::Bot,
    ids::{ExchangeId, MediaId, NoteId, Scope},
    model::{Image, Message},
    notes::{NoteAccess, TOOLS},
    records::{
        conversations::Conversation,
        history::{self, History},
        media, messages, notes,
    },
    store::{Result, Tx},
    tokens,
};

const INSTRUCTIONS: &str = include_str!("../../data/prompt.txt");

/// Older exchanges keep only the mention of their images.
const EXCHANGES_WITH_IMAGES: usize = 3;
pub const MOST_IMAGES: usize = 10;
const OVERHEARD_TOKENS: i64 = 80;

/// All that a generation needs from the store, read as its turn is acquired.
#[derive(Clone)]
pub struct PromptParts {
    instructions: String,
    pinned: String,
    note_list: String,
    summary: String,
    date: String,
    /// Newest first.
    past: Vec<Past>,
    /// Newest first.
    overheard: Vec<String>,
    pub question: Question,
    has_tools: bool,
}

#[derive(Clone)]
struct Past {
    question: String,
    answer: String,
    images: Vec<MediaId>,
    tokens: i64,
}

pub struct Prompt {
    pub messages: Vec<Message>,
    /// The question as the model sees it.
    pub question: String,
    /// Whether the question had to be cut from the front.
    pub is_cut: bool,
    /// How many messages of the history follow the system's.
    past: usize,
}

impl Prompt {
    /// Gives up the oldest exchanges for what the tools have added.
    pub fn trim_to(&mut self, limit: i64) {
        let limit = limit - TOOLS.len() as i64 * tokens::PER_TOOL;
        while self.past > 0 && self.messages.iter().map(Message::tokens).sum::<i64>() > limit {
            let exchange = 1 + usize::from(matches!(self.messages[2], Message::Assistant { .. }));
            self.messages.drain(1..=exchange);
            self.past -= exchange;
        }
    }
}

impl PromptParts {
    pub fn gather(
        tx: &Tx,
        bot: &Bot,
        conversation: &Conversation,
        reach: &NoteAccess,
        question: Question,
        limit: i64,
    ) -> Result<Self> {
        let history = history::get(tx, conversation.history)?;
        let mut instructions = format!("{}\n{}", bot.persona(conversation), INSTRUCTIONS.trim());
        let mut overheard = Vec::new();
        if conversation.address.is_group {
            instructions.push_str(" This is a group: each turn starts with its speaker's name.");
            let most = bot.settings.groups.context_messages;
            let line = |(name, text): (String, String)| {
                format!("{name}: {}", tokens::head(&text, OVERHEARD_TOKENS).replace('\n', " "))
            };
            overheard.extend(
                messages::overheard(tx, conversation.room, history.began_at, most)?
                    .into_iter()
                    .map(line),
            );
        }
        Ok(Self {
            instructions,
            pinned: pinned(tx, bot)?,
            note_list: note_list(tx, bot, reach)?,
            past: past(tx, &history, limit)?,
            summary: history.summary,
            date: tx.now.local("%A, %Y-%m-%d"),
            overheard,
            question,
            has_tools: bot.settings.notes.enabled,
        })
    }

    pub fn history_tokens(&self) -> i64 {
        self.past.iter().map(|past| past.tokens).sum()
    }

    /// The size of the prompt, without building it.
    pub fn estimate(&self, limit: i64) -> i64 {
        let texts =
            [&self.instructions, &self.pinned, &self.note_list, &self.summary, &self.question.text];
        let text: i64 =
            texts.into_iter().chain(&self.overheard).map(|text| tokens::estimate(text)).sum();
        let images = self.question.images.len() as i64 * tokens::PER_IMAGE;
        limit.min(text + images + self.history_tokens() + self.tool_tokens())
    }

    /// The images that the prompt may show, newest first.
    pub fn images(&self) -> Vec<MediaId> {
        let lists =
            [&self.question.images].into_iter().chain(self.past.iter().map(|past| &past.images));
        lists.flat_map(|images| images.iter().rev().copied()).take(MOST_IMAGES).collect()
    }

    /// Fits the prompt into `limit` tokens. The question has the first share of it, then the history.
    pub fn prompt(&self, limit: i64, loaded: &[(MediaId, Image)]) -> Prompt {
        let system = Message::System(self.system(limit));
        let mut left = limit - system.tokens() - self.tool_tokens() - tokens::PER_MESSAGE;
        let load = |ids: &[MediaId], most: i64| -> Vec<Image> {
            let find = |id: &MediaId| {
                loaded.iter().find(|(own, _)| own == id).map(|(_, image)| image.clone())
            };
            let newest = ids.len().saturating_sub(most.try_into().unwrap_or(0));
            ids.iter().skip(newest).filter_map(find).collect()
        };

        let images = load(&self.question.images, (left * 3 / 4 / tokens::PER_IMAGE).max(1));
        left -= images.len() as i64 * tokens::PER_IMAGE;
        let question = tokens::tail(&self.question.text, left.max(limit / 8));
        let is_cut =
            question.len() < self.question.text.len() || images.len() < self.question.images.len();
        left -= tokens::estimate(question);

        let overheard = self.overheard_within(left / 4);
        left -= tokens::estimate(&overheard);
        let mut messages = vec![Message::User { text: overheard + question, images }];
        for past in &self.past {
            // The latest exchange is what "it" refers to, so it is shortened rather than left out.
            let is_shortened = past.tokens > left;
            if is_shortened && (messages.len() > 1 || left < 100) {
                break;
            }
            let most = if is_shortened { left / 2 - tokens::PER_MESSAGE } else { left };
            left -= past.tokens;
            let images = load(&past.images, left / tokens::PER_IMAGE);
            left -= images.len() as i64 * tokens::PER_IMAGE;
            let mut text = tokens::tail(&past.question, most).to_owned();
            match tokens::head(&past.answer, most) {
                "" => text += "\n[You could not answer this at the time]",
                answer => {
                    messages.push(Message::Assistant { text: answer.into(), calls: Vec::new() })
                }
            }
            messages.push(Message::User { text, images });
        }
        messages.push(system);
        messages.reverse();
        Prompt { past: messages.len() - 2, messages, question: question.into(), is_cut }
    }

    fn system(&self, limit: i64) -> String {
        let mut system = self.instructions.clone();
        for (heading, text, share) in [
            ("The owner's pinned notes:", &self.pinned, limit / 2),
            (
                "Notes outlast this conversation. Save in them what you are asked to remember. Those you can read:",
                &self.note_list,
                limit / 10,
            ),
            ("A summary of the conversation so far:", &self.summary, limit / 4),
        ] {
            if !text.is_empty() {
                let _ = write!(system, "\n\n{heading}\n{}", tokens::head(text, share));
            }
        }
        format!("{system}\n\nToday is {}.", self.date)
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

    fn tool_tokens(&self) -> i64 {
        if self.has_tools { TOOLS.len() as i64 * tokens::PER_TOOL } else { 0 }
    }
}

/// Reads back until the limit is reached, so that a long history costs no more than a short one.
fn past(tx: &Tx, history: &History, limit: i64) -> Result<Vec<Past>> {
    const PAGE: u32 = 32;
    let (mut past, mut total, mut before) = (Vec::new(), 0, ExchangeId(i64::MAX));
    loop {
        let page = history::page(tx, history, before, PAGE)?;
        let is_last = page.len() < PAGE as usize;
        for exchange in page {
            let images = match past.len() {
                ..EXCHANGES_WITH_IMAGES => {
                    media::images_of_turn(tx, exchange.conversation, exchange.turn)?
                }
                _ => Vec::new(),
            };
            let tokens = summary::tokens_of(&exchange.question, &exchange.answer);
            (total, before) = (total + tokens, exchange.id);
            past.push(Past {
                question: exchange.question,
                answer: exchange.answer,
                images,
                tokens,
            });
        }
        if is_last || total > limit {
            return Ok(past);
        }
    }
}

fn pinned(tx: &Tx, bot: &Bot) -> Result<String> {
    let mut pinned = Vec::new();
    for name in bot.settings.notes.pinned.iter().filter_map(|name| name.parse().ok()) {
        let id = NoteId { scope: Scope::shared(), name };
        pinned.extend(
            notes::read(tx, &id)?.map(|note| format!("## {}\n{}", id.name.as_str(), note.text)),
        );
    }
    Ok(pinned.join("\n"))
}

fn note_list(tx: &Tx, bot: &Bot, reach: &NoteAccess) -> Result<String> {
    if !bot.settings.notes.enabled {
        return Ok(String::new());
    }
    let describe = |note: NoteId| match note.scope == reach.own {
        true => format!("- {}", note.name.as_str()),
        false => format!("- {} (scope \"shared\")", note.name.as_str()),
    };
    let lines: Vec<_> =
        reach.readable(tx, &bot.settings.notes)?.into_iter().map(describe).collect();
    Ok(if lines.is_empty() { "(none yet)".into() } else { lines.join("\n") })
}
