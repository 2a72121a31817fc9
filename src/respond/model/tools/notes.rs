//! The tools for notes. They remember what one generation has read, and hold its writes back.

use std::{collections::BTreeMap, sync::LazyLock};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;

use super::Tools;
use crate::{
    bot::BotStore,
    ids::{ConversationId, NoteId, NoteVersion, Scope},
    model::{Definition, ToolCall},
    notes::{
        Change, Write, appended,
        compare_and_set::{self, WriteRefusal},
    },
    records::{Waste, notes},
    respond::model::tools::ForTheGate,
    settings,
    store::{self, Tx},
    text::tokens,
    turn::{Ask, GenerationError},
};

pub static TOOLS: LazyLock<Vec<Definition>> = LazyLock::new(|| {
    let tools =
        serde_json::from_str::<Vec<Value>>(include_str!("../../../../data/note-tools.json"));
    tools.into_iter().flatten().map(Definition::from).collect()
});

/// The notes that one turn may touch.
#[derive(Clone)]
pub struct NoteAccess {
    pub own: Scope,
    pub is_owner: bool,
}

impl NoteAccess {
    pub fn of(ask: &Ask) -> Self {
        Self { own: ask.conversation.scope(), is_owner: ask.is_owner }
    }

    /// That of a customer who has no notes yet.
    pub fn of_nobody() -> Self {
        Self { own: Scope("trial".into()), is_owner: false }
    }

    pub fn may_read(&self, note: &NoteId, settings: &settings::Notes) -> bool {
        let mut public = settings.published.iter().chain(&settings.pinned);
        self.may_write(note)
            || (note.scope == Scope::shared() && public.any(|name| name == note.name.as_str()))
    }

    fn may_write(&self, note: &NoteId) -> bool {
        note.scope == self.own || (note.scope == Scope::shared() && self.is_owner)
    }

    pub fn readable(&self, tx: &Tx, settings: &settings::Notes) -> store::Result<Vec<NoteId>> {
        let mut readable = Vec::new();
        for scope in [self.own.clone(), Scope::shared()] {
            let names = notes::names(tx, &scope)?.into_iter();
            readable.extend(names.map(|name| NoteId { scope: scope.clone(), name }));
        }
        readable.retain(|note| self.may_read(note, settings));
        Ok(readable)
    }
}

pub struct NoteTools<'a> {
    store: &'a BotStore,
    conversation: ConversationId,
    access: NoteAccess,
    seen: BTreeMap<NoteId, Option<NoteVersion>>,
    /// Read in this round, and so not yet seen by the model.
    reading: BTreeMap<NoteId, Option<NoteVersion>>,
    held: BTreeMap<NoteId, Change>,
}

#[derive(Deserialize)]
struct Arguments {
    name: String,
    text: Option<String>,
    scope: Option<String>,
    /// In characters. Some models quote their numbers.
    #[serde(default)]
    offset: Value,
}

/// A mistake goes back to the model in words.
type Told = Result<String, String>;

#[async_trait(?Send)]
impl Tools for NoteTools<'_> {
    fn definitions(&self) -> Vec<Definition> {
        TOOLS.clone()
    }

    async fn call(&mut self, call: &ToolCall, limit: i64) -> Result<String, GenerationError> {
        Ok(self.dispatch(call, limit).await.unwrap_or_else(|mistake| format!("Error: {mistake}.")))
    }

    fn end_round(&mut self, for_the_gate: &mut ForTheGate) {
        self.seen.append(&mut self.reading);
        for_the_gate.held.notes =
            self.held.clone().into_iter().map(|(note, change)| Write { note, change }).collect();
    }
}

impl<'a> NoteTools<'a> {
    pub fn new(store: &'a BotStore, conversation: ConversationId, access: NoteAccess) -> Self {
        let (seen, reading, held) = Default::default();
        Self { store, conversation, access, seen, reading, held }
    }

    async fn dispatch(&mut self, call: &ToolCall, limit: i64) -> Told {
        let Arguments { name, text, scope, offset } = serde_json::from_str(&call.arguments)
            .map_err(|error| format!("bad arguments: {error}"))?;
        let scope = match scope.as_deref().unwrap_or_default() {
            "shared" => Scope::shared(),
            own if ["", "chat", "this chat", "own", self.access.own.as_str()].contains(&own) => {
                self.access.own.clone()
            }
            _ => return Err("`scope` is \"shared\", or left out for this chat's notes".into()),
        };
        let note = NoteId { scope, name: name.parse()? };
        match (call.name.as_str(), text) {
            ("read_note", _) => {
                self.read(note, offset.to_string().trim_matches('"').parse().unwrap_or(0), limit)
                    .await
            }
            ("write_note" | "append_note", _) if !self.access.may_write(&note) => {
                Err("shared notes can be changed only when an owner asks".into())
            }
            ("write_note", Some(text)) => self.write(note, text).await,
            ("append_note", Some(text)) => self.append(note, &text).await,
            _ => Err("`text` is missing".into()),
        }
    }

    async fn read(&mut self, note: NoteId, offset: usize, limit: i64) -> Told {
        if !self.access.may_read(&note, &self.store.bot.settings.notes) {
            return Err("no such note is shared with this chat".into());
        }
        let id = note.clone();
        let stored =
            self.store.read(move |tx, _| notes::read(tx, &id)).await.map_err(unavailable)?;
        let (version, stored) = stored.map(|note| (note.version, note.text)).unzip();
        let text = match self.held.get(&note) {
            Some(Change::Replace { text, .. }) => return Ok(text.clone()),
            Some(Change::Append(addition)) => Some(appended(&stored.unwrap_or_default(), addition)),
            _ => stored,
        };
        match text {
            // Having seen only a part, the model must not replace the whole.
            Some(text) if offset > 0 || tokens::estimate(&text) > limit => {
                Ok(page(&text, offset, limit))
            }
            text => {
                self.reading.insert(note, version);
                Ok(text.unwrap_or_else(|| "There is no such note yet.".into()))
            }
        }
    }

    async fn write(&mut self, note: NoteId, text: String) -> Told {
        let base = self.seen.get(&note).copied().flatten();
        self.hold(Write { note, change: Change::Replace { base, text, may_merge: true } }).await
    }

    async fn append(&mut self, note: NoteId, addition: &str) -> Told {
        let change = match self.held.get(&note).cloned() {
            Some(Change::Replace { base, text, may_merge }) => {
                Change::Replace { base, text: appended(&text, addition), may_merge }
            }
            Some(Change::Append(earlier)) => Change::Append(appended(&earlier, addition)),
            _ => Change::Append(addition.into()),
        };
        self.hold(Write { note, change }).await
    }

    /// Refuses now what no later moment would let through. A race is left to the gate.
    async fn hold(&mut self, write: Write) -> Told {
        let (conversation, is_unread) = (self.conversation, !self.seen.contains_key(&write.note));
        let trial = write.clone();
        let verdict = self.store.commit(move |tx, _| match compare_and_set::check(tx, &trial)? {
            Err(WriteRefusal::Mismatch(_)) if is_unread => {
                let detail = "the model tried to replace a note that it had not read";
                compare_and_set::log_refusal(
                    tx,
                    Some(conversation),
                    &trial,
                    detail,
                    Waste::default(),
                )?;
                Ok(Err("that note exists; read it first, or append to it".into()))
            }
            Ok(()) | Err(WriteRefusal::Mismatch(_)) => Ok(Ok(())),
            Err(refusal) => Ok(Err(refusal.to_string())),
        });
        verdict.await.map_err(unavailable)??;
        self.held.insert(write.note, write.change);
        Ok("Saved.".into())
    }
}

fn page(text: &str, offset: usize, limit: i64) -> String {
    let rest: String = text.chars().skip(offset).collect();
    let page = tokens::whole_lines(&rest, limit);
    let next = match page.len() < rest.len() {
        true => format!("For more, read it with offset {}", offset + page.chars().count()),
        false => "That is its end".into(),
    };
    format!(
        "{} of the note]\n{page}\n[{next}. It is too long to replace; you can only append.]",
        super::EXCERPT
    )
}

fn unavailable(_: store::StoreError) -> String {
    "notes are unavailable just now".into()
}
