//! The chat platforms. A new one is a folder here, and a line in [`PLATFORMS`].

pub mod discord;
mod hook;
pub mod line;
pub mod telegram;
pub mod terminal;
pub mod whatsapp;

use std::sync::Arc;

use crate::{ids::IdForm, platform::Adapter, settings::Settings};

pub const PLATFORMS: [Platform; 4] =
    [telegram::PLATFORM, discord::PLATFORM, line::PLATFORM, whatsapp::PLATFORM];

/// Returns nothing if the owner has not set the platform up. Makes no network call.
type Configure = fn(&Settings) -> anyhow::Result<Option<Arc<dyn Adapter>>>;

pub struct Platform {
    /// Of its table in the settings, and in its people's ids.
    pub name: &'static str,
    pub ids: IdForm,
    pub token_variable: &'static str,
    /// Where an owner gets a token.
    pub token_source: &'static str,
    /// The keys of its table that it needs besides the token, for `init` to ask for.
    pub keys: &'static [Key],
    /// What the owner does at the platform once the bot runs. `{address}` stands for the bot's.
    pub last_step: &'static str,
    pub configure: Configure,
}

pub struct Key {
    pub name: &'static str,
    pub question: &'static str,
    pub kind: KeyKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyKind {
    Secret,
    /// The bot's public address.
    Address,
    /// With the usual answer, if there is one.
    Text(Option<&'static str>),
    /// A secret that the owner may make up, so `init` does.
    MadeUp,
}

pub fn id_forms() -> Vec<IdForm> {
    PLATFORMS.iter().map(|platform| platform.ids).chain([IdForm::numeric(terminal::NAME)]).collect()
}

pub fn configured(settings: &Settings) -> anyhow::Result<Vec<Arc<dyn Adapter>>> {
    PLATFORMS.iter().filter_map(|platform| (platform.configure)(settings).transpose()).collect()
}

#[cfg(test)]
mod render_tests;
