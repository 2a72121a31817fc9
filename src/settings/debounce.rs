//! The `[debounce]` table, whose defaults follow its patience.

use std::time::Duration;

use serde::{Deserialize, Deserializer};

use super::values::{Window, duration_or_never, some_duration};
use crate::support::time::SECOND;

#[derive(Clone, Copy, Deserialize)]
#[serde(from = "Table")]
pub struct Debounce {
    pub window: Window,
    pub patience: Patience,
    pub max_wait: Duration,
    pub max_stall: Option<Duration>,
    pub before_effects: Duration,
    written: Table,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Patience {
    Quick,
    #[default]
    Normal,
    Patient,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    window: Option<Window>,
    patience: Patience,
    #[serde(deserialize_with = "some_duration")]
    max_wait: Option<Duration>,
    #[serde(deserialize_with = "some_duration_or_never")]
    max_stall: Option<Option<Duration>>,
    #[serde(deserialize_with = "some_duration")]
    before_effects: Option<Duration>,
}

fn some_duration_or_never<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<Option<Duration>>, D::Error> {
    duration_or_never(from).map(Some)
}

impl From<Table> for Debounce {
    fn from(written: Table) -> Self {
        let (wait, stall) = if written.patience == Patience::Patient { (30, 90) } else { (10, 45) };
        Self {
            window: written.window.unwrap_or(Window::Auto),
            patience: written.patience,
            max_wait: written.max_wait.unwrap_or(SECOND * wait),
            max_stall: written.max_stall.unwrap_or(Some(SECOND * stall)),
            before_effects: written.before_effects.unwrap_or(SECOND * 3),
            written,
        }
    }
}

impl Default for Debounce {
    fn default() -> Self {
        Table::default().into()
    }
}

impl Debounce {
    /// As if the owner had written this patience, and "auto".
    pub fn with(self, patience: Patience) -> Self {
        Table { window: None, patience, ..self.written }.into()
    }

    pub fn with_window(self, window: Window) -> Self {
        Self { window, ..self }
    }
}
