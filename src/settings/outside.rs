//! The programs that act for the bot: the owner's `[agent]`, and the `[tools]` servers.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use anyhow::{Context, ensure};
use serde::Deserialize;

use super::{
    Source,
    values::{HttpUrl, duration, headers},
};
use crate::support::{files, secret::Secret, time::MINUTE};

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
    #[serde(default)]
    pub approve: Vec<String>,
    /// The server's own hints count, unless this is set.
    pub read_only: Option<Vec<String>>,
    #[serde(default = "minutes::<1>", deserialize_with = "duration")]
    pub timeout: Duration,
    /// Where its command runs: beside the settings file.
    #[serde(skip)]
    pub folder: PathBuf,
    /// The values that were put in place of `${NAME}`.
    #[serde(skip)]
    pub variables: Vec<Secret>,
    /// A name that is not set keeps this server from starting, and stops no other command.
    #[serde(skip)]
    pub unset_variables: Vec<String>,
}

impl Agent {
    /// What the ledger and `[prices]` call it.
    pub const NAME: &str = "agent";
}

fn yes() -> bool {
    true
}

fn minutes<const N: u32>() -> Duration {
    MINUTE * N
}

impl ToolServer {
    /// Replaces each `${NAME}` in `headers` and `env` with that variable.
    pub(super) fn fill_from(&mut self, source: &Source) -> anyhow::Result<()> {
        self.folder = files::folder_of(&source.resolve("-".as_ref())).into();
        for value in self.headers.iter_mut().chain(&mut self.env).flat_map(BTreeMap::values_mut) {
            let written = value.expose().to_owned();
            let names =
                written.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
            for name in
                names.filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
            {
                let Some(variable) = source.variable::<String>(name)? else {
                    self.unset_variables.push(name.into());
                    continue;
                };
                *value =
                    Secret::exactly(value.expose().replace(&format!("${{{name}}}"), &variable));
                self.variables.push(Secret::exactly(variable));
            }
        }
        Ok(())
    }

    pub fn header_map(&self) -> anyhow::Result<http::HeaderMap> {
        let header = |(name, value): (&String, &Secret)| {
            let parsed =
                name.parse::<http::HeaderName>().ok().zip(value.expose().trim().parse().ok());
            parsed.with_context(|| {
                format!("its header `{name}` has a character that HTTP does not allow")
            })
        };
        self.headers.iter().flatten().map(header).collect()
    }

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
