//! Reads the parts of a prompt from the store, in few round trips.

use super::{INSTRUCTIONS, PromptParts};
use crate::{
    bot::Bot,
    ids::NoteId,
    records::{Conversation, effects, history, lessons, media, messages, rooms},
    respond::model::{
        clock::Clock,
        past::{self, Exchange},
        pinned::Pinned,
        tools::notes::NoteAccess,
    },
    store::{Result, Tx},
    support::time::HOUR,
    text::tokens,
    turn::effect,
};

/// Older exchanges keep only the mention of their images.
const EXCHANGES_WITH_IMAGES: usize = 3;
const OVERHEARD_TOKENS: i64 = 80;

impl PromptParts {
    pub fn read(
        tx: &Tx,
        bot: &Bot,
        conversation: &Conversation,
        notes: NoteAccess,
        limit: i64,
    ) -> Result<Self> {
        let common = || Self::read_for_newcomer(tx, bot, bot.persona(conversation), &notes, limit);
        tx.read_ahead(|| (history::get(tx, conversation.history), common()))?;
        let (history, common) = (history::get(tx, conversation.history)?, common()?);
        let (mut instructions, mut overheard) = (common.instructions.clone(), Vec::new());
        if conversation.address.is_group {
            instructions.push_str(" This is a group: each turn starts with its speaker's name.");
            let most = bot.settings.groups.context_messages;
            let line = |(name, text): (String, String)| {
                format!("{name}: {}", tokens::ends(&text, OVERHEARD_TOKENS).replace('\n', " "))
            };
            overheard.extend(
                messages::overheard(tx, conversation.room, history.began_at, tx.now - HOUR, most)?
                    .into_iter()
                    .map(line),
            );
        }
        let mut asides = Vec::new();
        if bot.settings.has_effects() {
            asides.extend(effects::open(tx, conversation.id)?.iter().map(effect::in_words));
        }
        let mut past = past::read(tx, &history, Some(conversation.id), limit)?;
        let images_of =
            |past: &Exchange| media::images_of_turn(tx, past.turn.conversation, past.turn.version);
        tx.read_ahead(|| past.iter().take(EXCHANGES_WITH_IMAGES).map(images_of).for_each(drop))?;
        for past in past.iter_mut().take(EXCHANGES_WITH_IMAGES) {
            past.images = images_of(past)?;
        }
        let thread_title = match conversation.parent_chat {
            Some(_) => rooms::title(tx, conversation.room)?,
            None => String::new(),
        };
        Ok(Self {
            instructions,
            past,
            summary: history.summary,
            overheard,
            thread_title,
            asides,
            ..common
        })
    }

    /// For somebody who has no past.
    pub fn read_for_newcomer(
        tx: &Tx,
        bot: &Bot,
        persona: &str,
        notes: &NoteAccess,
        limit: i64,
    ) -> Result<Self> {
        let (pinned, note_list, revision) =
            (Pinned::read(tx, &bot.settings), note_list(tx, bot, notes), lessons::revision(tx));
        Ok(Self {
            instructions: format!("{persona}\n{}", INSTRUCTIONS.trim()),
            pinned: pinned?,
            note_list: note_list?,
            lessons_revision: revision?,
            passage_tokens: bot.settings.passage_tokens(limit),
            clock: Clock { now: tx.now, zone: bot.settings.time_zone() },
            ..Self::default()
        })
    }
}

fn note_list(tx: &Tx, bot: &Bot, access: &NoteAccess) -> Result<String> {
    if !bot.settings.tool_kinds().notes {
        return Ok(String::new());
    }
    let describe = |note: NoteId| match note.scope == access.own {
        true => format!("- {}", note.name.as_str()),
        false => format!("- {} (scope \"shared\")", note.name.as_str()),
    };
    let lines: Vec<_> =
        access.readable(tx, &bot.settings.notes)?.into_iter().map(describe).collect();
    Ok(if lines.is_empty() { "(none yet)".into() } else { lines.join("\n") })
}
