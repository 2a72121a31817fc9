//! What was said in some conversations, in order, with the answers that nobody saw.

use std::time::Duration;

use serde::Serialize;

use super::{ERASED_LATER, who};
use crate::{
    ids::ConversationId,
    records::{
        CallPurpose, GenerationOutcome, Input, Outcome,
        journal::{self, JournalKind},
        reports::{
            Filter,
            directory::ConversationInfo,
            timeline::{self, AnswerRow, FileRow, GenerationRow, JournalRow, MessageRow},
        },
    },
    store::{Result, Tx},
    support::time::{MINUTE, Time},
};

/// Of each kind of line, so many make a page. It is more than can be stored in one instant.
pub const PAGE: u32 = 300;

pub const NEEDS_SHOW_TEXT: &str =
    "transcripts hold people's words; set admin.show_text = true to read them";

pub struct Transcript {
    pub lines: Vec<Line>,
    /// Set if there is more, before this time.
    pub cut_at: Option<Time>,
}

/// Its fields are the public JSON.
#[derive(Default, Serialize)]
pub struct Line {
    pub at: Time,
    pub conversation: String,
    pub room: String,
    /// `person`, `bot`, `operator`, or `event` for what nobody said.
    pub role: &'static str,
    pub name: String,
    pub text: String,
    pub files: Vec<FileRow>,
    /// An answer that was dropped, or could not be delivered.
    pub unseen: bool,
    /// What became of it, if that is not the usual.
    pub remark: String,
    #[serde(skip)]
    id: ConversationId,
    #[serde(skip)]
    pub place: ConversationInfo,
}

/// The latest `most` lines of each kind. Every call sorts all the person's messages, so a whole
/// transcript is read in one call and not page by page.
pub fn read(tx: &Tx, filter: &Filter, most: u32) -> Result<Transcript> {
    let said =
        timeline::messages_written(tx, filter, most)?.into_iter().map(|message| said(tx, message));
    let kinds: [Vec<_>; 4] = [
        timeline::answers(tx, filter, most)?.into_iter().map(Line::from).collect(),
        said.collect::<Result<_>>()?,
        timeline::remarks(tx, filter, most)?.into_iter().map(Line::from).collect(),
        timeline::generations(tx, filter, most)?.into_iter().map(Line::from).collect(),
    ];
    let (mut lines, cut_at) = interleave(kinds, most, |line| line.at);
    // A generation that was used is there as its answer.
    lines.retain(|line| !line.role.is_empty());
    let places = who::places(tx, lines.iter().map(|line| line.id))?;
    for line in &mut lines {
        let Some(place) = places.get(&line.id) else { continue };
        (line.conversation, line.room) = (place.label.clone(), place.room());
        line.place = place.clone();
        line.name = if line.role == "person" { place.person() } else { line.role.into() };
    }
    Ok(Transcript { lines, cut_at })
}

/// Merges lists, each of the latest `most`, as far back as all are whole. Also returns how far that is.
pub(super) fn interleave<T, const N: usize>(
    kinds: [Vec<T>; N],
    most: u32,
    at: impl Fn(&T) -> Time,
) -> (Vec<T>, Option<Time>) {
    let full = kinds.iter().filter(|kind| kind.len() >= most as usize);
    let newest = kinds.iter().filter_map(|kind| kind.first()).map(&at).max();
    let oldest_whole = full.filter_map(|kind| kind.last()).map(|last| Time(at(last).0 + 1)).max();
    let cut_at = oldest_whole.min(newest);
    let mut all: Vec<_> = kinds.into_iter().flat_map(|kind| kind.into_iter().rev()).collect();
    all.retain(|item| Some(at(item)) >= cut_at);
    all.sort_by_key(at);
    (all, cut_at)
}

fn said(tx: &Tx, message: MessageRow) -> Result<Line> {
    let erased = message.is_erased_later().then(|| ERASED_LATER.into());
    let MessageRow {
        row,
        at: stored_at,
        written_at: at,
        conversation: id,
        input,
        outcome,
        context,
        text,
        has_files,
        ..
    } = message;
    if matches!(input, Input::Operator | Input::InRoom | Input::Decision) {
        // It is there as the answer that it became, or as the journal's line on that decision.
        return Ok(Line { at, id, ..Line::default() });
    }
    let is_usual = matches!(
        outcome,
        Outcome::Answered
            | Outcome::Merged
            | Outcome::Command
            | Outcome::Overheard
            | Outcome::HandedOff
    );
    let delay = Duration::from_secs(stored_at.since(at).as_secs());
    let late = (delay >= MINUTE)
        .then(|| format!("it reached the bot {} later", humantime::format_duration(delay)));
    let remarks =
        (!is_usual).then(|| outcome.in_words().to_owned()).into_iter().chain(late).chain(erased);
    let remark = Vec::from_iter(remarks).join("; ");
    let text = format!("{context}\n{text}").trim().into();
    Ok(Line {
        at,
        id,
        role: "person",
        text,
        files: if has_files { timeline::files(tx, row)? } else { Vec::new() },
        remark,
        ..Line::default()
    })
}

impl From<AnswerRow> for Line {
    fn from(
        AnswerRow { at, conversation: id, role, text, is_undelivered, is_cut }: AnswerRow,
    ) -> Self {
        let remark = match (is_cut, is_undelivered) {
            (true, _) => "unseen: the whole answer, of which only the part above was sent",
            (_, true) => "unseen: it could not be delivered",
            _ => "",
        }
        .into();
        Self { at, id, role: role.into(), text, unseen: is_undelivered, remark, ..Self::default() }
    }
}

impl From<JournalRow> for Line {
    fn from(remark: JournalRow) -> Self {
        let (at, id) = (remark.at, remark.conversation);
        let is_said = matches!(remark.kind, JournalKind::Notice | JournalKind::Answer);
        Self {
            at,
            id,
            role: if is_said { "bot" } else { "event" },
            unseen: remark.detail == journal::UNDELIVERED,
            remark: remark.in_words(),
            text: remark.text,
            ..Self::default()
        }
    }
}

impl From<GenerationRow> for Line {
    fn from(generation: GenerationRow) -> Self {
        let is_unseen = generation.purpose == CallPurpose::Reply
            && (generation.unseen.is_some()
                || matches!(
                    generation.fate,
                    GenerationOutcome::Stale | GenerationOutcome::Stopped
                ));
        Self {
            at: generation.at,
            id: generation.conversation,
            role: if is_unseen { "bot" } else { "" },
            unseen: true,
            remark: format!("unseen: {}", generation.fate_in_words()),
            text: generation.unseen.unwrap_or_default(),
            ..Self::default()
        }
    }
}
