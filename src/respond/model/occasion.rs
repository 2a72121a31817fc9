//! What the model is asked for: a turn, or an owner's trial, which changes nothing.

use crate::{
    ids::ConversationId,
    knowledge::Excerpts,
    model::Meter,
    records::{JournalKind, journal},
    settings::Settings,
    turn::{Ask, Generation, GenerationError},
};

#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    Turn { ask: &'a Ask, generation: &'a Generation<'a> },
    Trial { payer: ConversationId, meter: &'a Meter },
}

/// A line of the transcript, on what the model was shown.
pub struct Consulted {
    detail: String,
    /// Which passages were found gives the question away, so this is kept only with `admin.show_text`.
    text: String,
}

impl<'a> Occasion<'a> {
    pub fn ask(self) -> Option<&'a Ask> {
        match self {
            Self::Turn { ask, .. } => Some(ask),
            Self::Trial { .. } => None,
        }
    }

    pub fn payer(self) -> ConversationId {
        match self {
            Self::Turn { ask, .. } => ask.conversation.id,
            Self::Trial { payer, .. } => payer,
        }
    }

    pub fn meter(self) -> &'a Meter {
        match self {
            Self::Turn { generation, .. } => generation.meter(),
            Self::Trial { meter, .. } => meter,
        }
    }

    pub fn may_stay_silent(self) -> bool {
        self.ask().is_some_and(Ask::may_stay_silent)
    }

    pub async fn record(
        self,
        settings: &Settings,
        lines: Vec<Consulted>,
    ) -> Result<(), GenerationError> {
        let (Self::Turn { generation, .. }, false) = (self, lines.is_empty()) else {
            return Ok(());
        };
        let shows_text = settings.admin.show_text;
        let written = generation.write(move |tx, attempt| {
            lines.iter().try_for_each(|Consulted { detail, text }| {
                journal::add(
                    tx,
                    attempt.conversation,
                    JournalKind::Passages,
                    detail,
                    if shows_text { text } else { "" },
                )
            })
        });
        written.await
    }
}

impl Consulted {
    pub fn passages(how: &str, excerpts: &Excerpts) -> Self {
        if excerpts.is_whole {
            return Self { detail: "the model had all the documents".into(), text: String::new() };
        }
        let lack =
            excerpts.lack_of_meaning.as_ref().map(|cause| format!(", by spelling alone: {cause}"));
        let detail = format!(
            "the model had {} passages {how}{}",
            excerpts.count(),
            lack.unwrap_or_default()
        );
        Self { detail, text: excerpts.list() }
    }

    pub fn facts(facts: &[String]) -> Option<Self> {
        let detail = || format!("the model had the facts {}", numbers_of(facts));
        (!facts.is_empty()).then(|| Self { detail: detail(), text: facts.join("\n") })
    }
}

pub fn numbers_of(facts: &[String]) -> String {
    Vec::from_iter(facts.iter().filter_map(|fact| fact.split(',').next())).join(", ")
}
