//! The ids that owners write in settings and commands.

use std::fmt;

use serde::Serialize;

/// A person, chat, server or role as owners write it: `platform:id`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Subject(pub String);

/// What one platform's ids look like, so that a name or a typing mistake is refused.
#[derive(Clone, Copy)]
pub struct IdForm {
    pub platform: &'static str,
    pub example: &'static str,
    pub is_id: fn(&str) -> bool,
}

impl IdForm {
    pub const fn numeric(platform: &'static str) -> Self {
        Self { platform, example: "123", is_id: |id| id.parse::<i64>().is_ok() }
    }
}

pub type Platforms<'a> = &'a [IdForm];

impl Subject {
    /// The platform of `lullbot chat`, which nobody means by a bare number.
    pub const LOCAL: &str = "terminal";

    pub fn parse(written: &str, platforms: Platforms) -> Result<Self, String> {
        let subject = Self::as_written(written);
        let (platform, id) = subject.0.split_once(':').unwrap_or(("", written));
        let own = platforms.iter().find(|form| form.platform == platform);
        if own.is_some_and(|form| (form.is_id)(id)) {
            return Ok(subject);
        }
        let quoted = |form: &IdForm, id: &str| format!("\"{}:{id}\"", form.platform);
        let real = platforms.iter().filter(|form| form.platform != Self::LOCAL);
        let fitting: Vec<_> =
            real.clone().filter(|form| (form.is_id)(id)).map(|form| quoted(form, id)).collect();
        if own.is_none() && !fitting.is_empty() {
            return Err(format!("`{written}` names no platform; write {}", fitting.join(" or ")));
        }
        let kind = if own.is_none_or(|own| own.example.parse::<i64>().is_ok()) {
            "a numeric"
        } else {
            "an"
        };
        let examples: Vec<_> = real.map(|form| quoted(form, form.example)).collect();
        Err(format!(
            "`{written}` needs {kind} id, not a name, as in {}; send the bot /id to see one",
            examples.join(" or ")
        ))
    }

    /// Evens out letter case, spaces and zeros, and checks nothing.
    pub fn as_written(written: &str) -> Self {
        let Some((platform, id)) = written.split_once(':') else { return Self(written.into()) };
        let id = id.trim().parse::<i64>().map_or(id.trim().into(), |id| id.to_string());
        Self(format!("{}:{id}", platform.trim().to_lowercase()))
    }

    pub fn is_local(&self) -> bool {
        self.platform() == Self::LOCAL
    }

    /// Another id on the same platform.
    pub fn beside(&self, id: &str) -> Self {
        Self(format!("{}:{id}", self.platform()))
    }

    pub fn platform(&self) -> &str {
        self.0.split_once(':').unwrap_or_default().0
    }

    pub fn id(&self) -> &str {
        self.0.split_once(':').unwrap_or_default().1
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
