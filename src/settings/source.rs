//! Where settings come from: the file, then the environment, then a `.env` beside the file.

use std::{
    fs, io,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail};
use serde::de::{DeserializeOwned, value::StrDeserializer};
use toml::de::{DeTable, DeValue, Deserializer, ValueDeserializer};

use super::{
    dotenv::{self, Variables},
    misplaced,
};
use crate::{
    ids::{IdForm, Subject},
    support::{files, secret::unquoted},
};

#[derive(Default)]
pub struct Source {
    file: PathBuf,
    text: String,
    variables: Variables,
    /// Each may have a table of its own, which only its adapter reads.
    pub(super) platforms: Vec<IdForm>,
}

impl Source {
    pub const DEFAULT_FILE: &str = "lullbot.toml";

    /// Only the default file may be missing.
    pub fn read(chosen: Option<&Path>, platforms: Vec<IdForm>) -> anyhow::Result<Self> {
        let file = chosen.unwrap_or(Path::new(Self::DEFAULT_FILE));
        let text = match read_text(file)? {
            None if file != Path::new(Self::DEFAULT_FILE) => {
                bail!("{} does not exist; `lullbot init` writes one", file.display())
            }
            text => text.unwrap_or_default(),
        };
        Self::new(file, &text, platforms).with_environment()
    }

    pub fn new(file: &Path, text: &str, platforms: Vec<IdForm>) -> Self {
        Self { file: file.into(), text: text.into(), variables: Variables::new(), platforms }
    }

    pub fn with_environment(mut self) -> anyhow::Result<Self> {
        let dotenv = self.resolve(Path::new(".env"));
        let text = read_text(&dotenv)?.unwrap_or_default();
        self.variables = dotenv::parse(&dotenv, &text)?;
        let unicode = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let set = std::env::vars_os().filter_map(unicode).filter(|(_, value)| !value.is_empty());
        self.variables.extend(set.map(|(name, value)| (name, Ok(value))));
        Ok(self)
    }

    pub fn resolve(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.file.parent().unwrap_or(Path::new("")).join(path),
        }
    }

    pub fn variable<T: DeserializeOwned>(&self, name: &str) -> anyhow::Result<Option<T>> {
        let value = self.variables.get(name).map(Result::as_ref).transpose();
        let value = value.map_err(|fault| anyhow!("{name}: {fault}"))?.map(|value| unquoted(value));
        let read = |value| T::deserialize(StrDeserializer::<serde::de::value::Error>::new(value));
        let value = value.filter(|value| !value.is_empty()).map(read).transpose();
        value.map_err(|error| anyhow!("{name}: {error}"))
    }

    /// Takes a setting from the environment, unless the file has set it.
    pub fn fill<T: DeserializeOwned>(
        &self,
        setting: &mut Option<T>,
        name: &str,
    ) -> anyhow::Result<()> {
        if setting.is_none() {
            *setting = self.variable(name)?;
        }
        Ok(())
    }

    pub fn has(&self, key: &str) -> bool {
        DeTable::parse(&self.text).is_ok_and(|table| table.get_ref().contains_key(key))
    }

    /// Everything but the adapters' tables.
    pub(super) fn core<T: DeserializeOwned>(&self) -> anyhow::Result<T> {
        let mut table = self.parse()?;
        for form in &self.platforms {
            table.get_mut().remove(form.platform);
        }
        serde_path_to_error::deserialize(Deserializer::from(table))
            .map_err(|error| self.misread("", &error))
    }

    pub fn table<T: DeserializeOwned + Default>(&self, name: &str) -> anyhow::Result<T> {
        let Some(table) = self.parse()?.into_inner().remove(name) else { return Ok(T::default()) };
        serde_path_to_error::deserialize(ValueDeserializer::from(table))
            .map_err(|error| self.misread(&format!("{name}."), &error))
    }

    fn parse(&self) -> anyhow::Result<toml::Spanned<DeTable<'_>>> {
        DeTable::parse(&self.text).map_err(|error| {
            let form = match error.message().contains("duplicate") {
                true => "write each [heading] once, with all its keys under it, and each key once",
                false => "settings are written key = \"value\", with straight quotes, and numbers without commas",
            };
            anyhow!("{}: {} ({form})", self.place(error.span()), error.message().trim())
        })
    }

    /// Never shows the line itself, which may hold a secret.
    fn misread(
        &self,
        table: &str,
        error: &serde_path_to_error::Error<toml::de::Error>,
    ) -> anyhow::Error {
        let message = error.inner().message().trim();
        let message = match (message.split_once(" string \""), message.rsplit_once("\", expected"))
        {
            (Some((before, _)), Some((_, after))) => {
                format!("{before} text in quotes, expected{after}")
            }
            _ => message.replace("unknown field", "unknown key"),
        };
        let message =
            message.replace("u32", "a whole number").replace("a sequence", "a list in [ ]");
        let path = format!("{table}{}", error.path());
        let (parent, key) = path.rsplit_once('.').unwrap_or(("", &path));
        let message = match message.split_once("expected struct") {
            Some(_) => format!("this is a heading; write [{path}] on a line, and its keys below"),
            None => message,
        };
        // Under these headings any key is taken for a name, and its value is found wrong.
        let is_stray =
            message.starts_with("unknown key") || ["prices", "rooms", "tools"].contains(&parent);
        let message = misplaced::advice(parent, key).filter(|_| is_stray).unwrap_or(message);
        anyhow!("{}: {path}: {message}", self.place(error.inner().span()))
    }

    /// Where the list or table at `key` has this id, and how it is written there.
    pub(super) fn find_id(&self, key: &str, id: &str) -> (String, String) {
        let root = self.parse().map(|table| DeValue::Table(table.into_inner())).ok();
        let holder =
            key.split('.').fold(root.as_ref(), |value, key| Some(value?.get(key)?.get_ref()));
        let written: Vec<_> = match holder {
            Some(DeValue::Table(table)) => {
                table.keys().map(|key| (key.span(), &**key.get_ref())).collect()
            }
            Some(DeValue::Array(list)) => list
                .iter()
                .filter_map(|item| Some((item.span(), item.get_ref().as_str()?)))
                .collect(),
            _ => Vec::new(),
        };
        match written.into_iter().find(|(_, written)| Subject::as_written(written).0 == id) {
            Some((span, written)) => (self.place(Some(span)), written.into()),
            None => (self.place(None), id.into()),
        }
    }

    fn place(&self, span: Option<Range<usize>>) -> String {
        match span.and_then(|span| self.text.get(..span.start)) {
            Some(before) => format!("{}, line {}", self.file.display(), before.split('\n').count()),
            None => self.file.display().to_string(),
        }
    }
}

fn read_text(path: &Path) -> anyhow::Result<Option<String>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => {
            let bytes = read.with_context(|| format!("cannot read {}", path.display()))?;
            files::text(&bytes)
                .map(|text| Some(text.into()))
                .with_context(|| format!("cannot read {}", path.display()))
        }
    }
}
