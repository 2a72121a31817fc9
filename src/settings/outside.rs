//! The programs that act for the bot: the owner's `[agent]`, and the `[tools]` servers.

use std::{collections::BTreeMap, time::Duration};

use anyhow::ensure;
use serde::Deserialize;

use super::values::{HttpUrl, duration, headers};
use crate::{secret::Secret, time::MINUTE};

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub url: HttpUrl,
    pub token: Option<Secret>,
    #[serde(default)]
    pub safe_to_repeat: bool,
    #[serde(default = "yes")]
    pub interruptible: bool,
    #[serde(default = "minutes::<3>", deserialize_with = "duration")]
    pub timeout: Duration,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolServer {
    pub command: Option<String>,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default, deserialize_with = "headers")]
    pub env: Option<BTreeMap<String, Secret>>,
    pub url: Option<HttpUrl>,
    #[serde(default, deserialize_with = "headers")]
    pub headers: Option<BTreeMap<String, Secret>>,
    #[serde(default)]
    pub everyone: Vec<String>,
    /// The server's own hints count, unless this is set.
    pub read_only: Option<Vec<String>>,
    #[serde(default = "minutes::<1>", deserialize_with = "duration")]
    pub timeout: Duration,
}

fn yes() -> bool {
    true
}

fn minutes<const N: u32>() -> Duration {
    MINUTE * N
}

impl ToolServer {
    pub(super) fn check(&self, name: &str) -> anyhow::Result<()> {
        ensure!(
            self.command.is_some() != self.url.is_some(),
            "tools.{name} needs either `command` or `url`, and not both"
        );
        ensure!(
            self.command.is_some() || (self.args.is_empty() && self.env.is_none()),
            "tools.{name}: `args` and `env` go with `command`; a `url` takes `headers`"
        );
        ensure!(
            self.url.is_some() || self.headers.is_none(),
            "tools.{name}: `headers` go with `url`; a `command` takes `env`"
        );
        ensure!(
            !self.timeout.is_zero(),
            "tools.{name}.timeout is 0, so every call would be in doubt"
        );
        Ok(())
    }
}
