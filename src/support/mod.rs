//! Small tools that know nothing of the bot.

pub mod defences;
pub mod files;
pub mod jobs;
pub mod metrics;
pub mod secret;
pub mod time;
