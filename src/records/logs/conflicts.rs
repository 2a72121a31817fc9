//! The conflict log. Rows are only ever added, until retention removes them.

use serde::Serialize;
use strum::{Display, EnumIter, EnumString, IntoStaticStr, VariantNames};

use crate::{
    ids::{ConversationId, Fence, GenerationId},
    settings::Money,
    store::{Result, Signal, Tx, from_row, params, text_column},
    support::metrics::Measurement,
};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum ConflictKind {
    StaleGeneration,
    Sealed,
    LeaseExpired,
    Fenced,
    InDoubt,
    Undeliverable,
    Stopped,
    Failed,
    NoteConflict,
    Discarded,
}

text_column!(ConflictKind);

/// Tokens and money lost: what is known to be spent, and what a provider may bill at most.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Waste {
    #[serde(rename = "wasted_tokens")]
    pub tokens: i64,
    #[serde(rename = "wasted_tokens_max")]
    pub tokens_max: i64,
    #[serde(rename = "wasted_cost")]
    pub cost: Money,
    #[serde(rename = "wasted_cost_max")]
    pub cost_max: Money,
    pub estimated: bool,
}

from_row!(Waste: tokens, tokens_max, cost, cost_max, estimated);

impl std::ops::Add for Waste {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_add(other.tokens),
            tokens_max: self.tokens_max.saturating_add(other.tokens_max),
            cost: self.cost + other.cost,
            cost_max: self.cost_max + other.cost_max,
            estimated: self.estimated || other.estimated,
        }
    }
}

pub struct Conflict<'a> {
    pub kind: ConflictKind,
    pub conversation: Option<ConversationId>,
    /// Never a person's or a model's text.
    pub detail: &'a str,
    pub waste: Waste,
    pub generation: Option<GenerationId>,
    pub fence: Option<Fence>,
    pub note: Option<String>,
    /// What a refused writer wanted the note to say.
    pub refused_text: Option<&'a str>,
}

impl<'a> Conflict<'a> {
    pub fn new(
        kind: ConflictKind,
        conversation: impl Into<Option<ConversationId>>,
        detail: &'a str,
    ) -> Self {
        let (conversation, waste) = (conversation.into(), Waste::default());
        Self {
            kind,
            conversation,
            detail,
            waste,
            generation: None,
            fence: None,
            note: None,
            refused_text: None,
        }
    }

    pub fn of(self, generation: impl Into<Option<GenerationId>>) -> Self {
        Self { generation: generation.into(), ..self }
    }

    pub fn wasting(self, waste: Waste) -> Self {
        Self { waste, ..self }
    }

    pub fn log(self, tx: &Tx) -> Result<()> {
        let Self { kind, conversation, detail, waste, generation, fence, note, refused_text } =
            self;
        let Waste { tokens, tokens_max, cost, cost_max, estimated } = waste;
        tx.signal(Signal::Measured(Measurement::Conflict {
            kind: kind.into(),
            wasted_tokens: tokens,
        }));
        tx.write(
            "INSERT INTO conflicts (at, kind, conversation_id, note, fence, detail, wasted_tokens,
                 wasted_tokens_max, wasted_cost, wasted_cost_max, estimated, refused_text, generation_id)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)",
            params![
                tx.now,
                kind,
                conversation,
                note,
                fence,
                detail,
                tokens,
                tokens_max,
                cost,
                cost_max,
                estimated,
                refused_text,
                generation
            ],
        )
    }
}

/// For a call that was of no use, and that no other kind accounts for. One that was free is not logged.
pub fn log_discarded(
    tx: &Tx,
    id: ConversationId,
    generation: Option<GenerationId>,
    detail: &str,
    waste: Waste,
) -> Result<()> {
    match waste.tokens {
        0 => Ok(()),
        _ => {
            Conflict::new(ConflictKind::Discarded, id, detail).of(generation).wasting(waste).log(tx)
        }
    }
}

/// The kinds logged about the holder of this fence.
pub fn about_fence(tx: &Tx, id: ConversationId, fence: Fence) -> Result<Vec<ConflictKind>> {
    tx.all(
        "SELECT kind FROM conflicts WHERE conversation_id = ?1 AND fence = ?2",
        params![id, fence],
    )
}
