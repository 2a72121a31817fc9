//! The chat platforms. A new one is a folder here, and a line in [`PLATFORMS`].

pub mod discord;
pub mod telegram;
pub mod terminal;

use std::sync::Arc;

use crate::{ids::IdForm, platform::Adapter, settings::Settings};

pub const PLATFORMS: [Platform; 2] = [telegram::PLATFORM, discord::PLATFORM];

/// Returns nothing if the owner has not set the platform up. Makes no network call.
type Configure = fn(&Settings) -> anyhow::Result<Option<Arc<dyn Adapter>>>;

pub struct Platform {
    /// Of its table in the settings, and in its people's ids.
    pub name: &'static str,
    pub ids: IdForm,
    pub token_variable: &'static str,
    /// Where an owner gets a token.
    pub token_source: &'static str,
    pub configure: Configure,
}

pub fn id_forms() -> Vec<IdForm> {
    PLATFORMS.iter().map(|platform| platform.ids).chain([IdForm::numeric(terminal::NAME)]).collect()
}

pub fn configured(settings: &Settings) -> anyhow::Result<Vec<Arc<dyn Adapter>>> {
    PLATFORMS.iter().filter_map(|platform| (platform.configure)(settings).transpose()).collect()
}

#[cfg(test)]
mod render_tests;
