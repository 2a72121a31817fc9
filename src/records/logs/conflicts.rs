//! The conflict log, and its sums. A row stays until retention removes it.

use serde::Serialize;
use strum::{Display, EnumIter, EnumString, IntoStaticStr, VariantNames};

use crate::{
    ids::{ConversationId, Fence, GenerationId, NoteVersion},
    records::LANES,
    settings::Money,
    store::{Result, Signal, Tx, from_row, params, text_column},
    support::{
        metrics::Measurement,
        time::{QUARTER, Time},
    },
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
    /// Calls whose model had no price. They are in the tokens, and not in the cost.
    #[serde(rename = "wasted_unpriced_calls")]
    pub unpriced_calls: i64,
}

from_row!(Waste: tokens, tokens_max, cost, cost_max, estimated, unpriced_calls);

impl std::ops::Add for Waste {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_add(other.tokens),
            tokens_max: self.tokens_max.saturating_add(other.tokens_max),
            cost: self.cost + other.cost,
            cost_max: self.cost_max + other.cost_max,
            estimated: self.estimated || other.estimated,
            unpriced_calls: self.unpriced_calls + other.unpriced_calls,
        }
    }
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Tally {
    pub conflicts: i64,
    #[serde(flatten)]
    pub waste: Waste,
}

from_row!(Tally: conflicts, waste);

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        *self =
            Self { conflicts: self.conflicts + other.conflicts, waste: self.waste + other.waste };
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
    /// The version that the note had then.
    pub note_version: Option<NoteVersion>,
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
            note_version: None,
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
        let Self {
            kind,
            conversation,
            detail,
            waste,
            generation,
            fence,
            note,
            note_version,
            refused_text,
        } = self;
        let Waste { tokens, tokens_max, cost, cost_max, estimated, unpriced_calls } = waste;
        tx.signal(Signal::Measured(Measurement::Conflict {
            kind: kind.into(),
            wasted_tokens: tokens,
        }));
        add_to_sums(tx, tx.now, kind, conversation, Tally { conflicts: 1, waste })?;
        tx.write("INSERT INTO conflicts (at, kind, conversation_id, note, fence, detail, wasted_tokens,
                 wasted_tokens_max, wasted_cost, wasted_cost_max, estimated, refused_text, generation_id, unpriced_calls, note_version)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)",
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
                refused_text, generation, unpriced_calls, note_version],
        )
    }
}

fn add_to_sums(
    tx: &Tx,
    at: Time,
    kind: ConflictKind,
    id: Option<ConversationId>,
    Tally { conflicts, waste }: Tally,
) -> Result<()> {
    let Waste { tokens, tokens_max, cost, cost_max, estimated, unpriced_calls } = waste;
    let lane = id.map_or(-1, |id| id.0 % LANES);
    tx.write(
        "INSERT INTO conflict_sums AS s VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
         ON CONFLICT (began_at, kind, lane) DO UPDATE SET conflicts = s.conflicts + ?4,
             wasted_tokens = s.wasted_tokens + ?5, wasted_tokens_max = s.wasted_tokens_max + ?6,
             wasted_cost = s.wasted_cost + ?7, wasted_cost_max = s.wasted_cost_max + ?8,
             estimated = s.estimated + ?9, unpriced_calls = s.unpriced_calls + ?10",
        params![
            at.start_of(QUARTER),
            kind,
            lane,
            conflicts,
            tokens,
            tokens_max,
            cost,
            cost_max,
            estimated,
            unpriced_calls
        ],
    )
}

/// Follows a change in what a wasted generation is thought to have cost.
pub fn reprice(tx: &Tx, id: ConversationId, generation: GenerationId, change: Money) -> Result<()> {
    add_waste(
        tx,
        id,
        generation,
        "wasted_tokens > 0",
        Waste { cost: change, cost_max: change, ..Waste::default() },
    )
    .map(drop)
}

/// Returns false if the generation is not logged as undeliverable yet.
pub fn add_to_undeliverable(
    tx: &Tx,
    id: ConversationId,
    generation: GenerationId,
    waste: Waste,
) -> Result<bool> {
    add_waste(tx, id, generation, "kind = 'undeliverable'", waste)
}

fn add_waste(
    tx: &Tx,
    id: ConversationId,
    generation: GenerationId,
    condition: &str,
    waste: Waste,
) -> Result<bool> {
    let Waste { tokens, tokens_max, cost, cost_max, estimated, unpriced_calls } = waste;
    let add = format!(
        "UPDATE conflicts SET wasted_tokens = wasted_tokens + ?3, wasted_tokens_max = wasted_tokens_max + ?4,
             wasted_cost = wasted_cost + ?5, wasted_cost_max = wasted_cost_max + ?6, estimated = estimated | ?7,
             unpriced_calls = unpriced_calls + ?8
         WHERE id = (SELECT MAX(id) FROM conflicts WHERE conversation_id = ?1 AND generation_id = ?2 AND {condition})
         RETURNING at, kind"
    );
    let changed = tx.optional(
        &add,
        params![id, generation, tokens, tokens_max, cost, cost_max, estimated, unpriced_calls],
    )?;
    let Some((at, kind)) = changed else { return Ok(false) };
    add_to_sums(tx, at, kind, Some(id), Tally { conflicts: 0, waste }).map(|()| true)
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
