//! Which exchanges to fold into a history's summary, and how to ask for that.
//!
//! Much is folded at once and seldom, because each new summary changes the prompt's prefix.

use std::fmt::Write;

use super::past::{self, Exchange, tokens_of};
use crate::{
    ids::{ConversationId, EntryId, HistoryId},
    model::PromptMessage,
    records::{History, conversations, history},
    store::{Result, Tx},
    text::tokens,
};

const INSTRUCTIONS: &str = include_str!("../../../data/summary-prompt.txt");

/// A summary that was voided is made again from at most so many prompts' worth of history.
const MOST_PROMPTS: i64 = 50;

pub struct SummaryJob {
    pub history: History,
    pub through: EntryId,
    pub messages: [PromptMessage; 2],
    /// Whether more is left to fold than one call could take.
    pub has_more: bool,
}

pub fn is_needed(history_tokens: i64, limit: i64) -> bool {
    history_tokens > limit / 2
}

/// `payer` is one of the history's conversations.
pub fn plan(
    tx: &Tx,
    id: HistoryId,
    payer: ConversationId,
    limit: i64,
) -> Result<Option<SummaryJob>> {
    let history = history::get(tx, id)?;
    // A group's summary is in every member's prompt, so it is made of nobody's tool results.
    let reader = (!conversations::get(tx, payer)?.address.is_group).then_some(payer);
    let exchanges = past::read(tx, &history, reader, limit * MOST_PROMPTS)?;
    if !is_needed(exchanges.iter().map(Exchange::tokens).sum(), limit) {
        return Ok(None);
    }
    let mut kept = 0;
    let is_recent = |exchange: &&Exchange| {
        kept += exchange.tokens();
        kept <= limit / 5
    };
    let recent = exchanges.iter().take_while(is_recent).count().max(1);

    let mut chat = match history.summary.as_str() {
        "" => String::new(),
        earlier => format!("Earlier summary:\n{}\n\n", tokens::head(earlier, limit / 4)),
    };
    let mut left = limit - tokens::estimate(&chat) - tokens::estimate(INSTRUCTIONS) * 2;
    let (mut through, mut has_more) = (None, false);
    for exchange in exchanges.iter().skip(recent).rev() {
        let [question, answer] =
            [&exchange.question, &exchange.answer].map(|text| tokens::head(text, limit / 4));
        left -= tokens_of(question, answer);
        has_more = left < 0 && through.is_some();
        if has_more {
            break;
        }
        let _ = writeln!(chat, "Person: {question}\nAssistant: {answer}");
        through = Some(exchange.last_entry);
    }
    let instructions =
        format!("{} Use at most {} words.", INSTRUCTIONS.trim(), (limit / 10).min(400));
    let messages = [
        PromptMessage::System(instructions),
        PromptMessage::user(chat + "\nWrite the summary now."),
    ];
    Ok(through.map(|through| SummaryJob { history, through, messages, has_more }))
}
