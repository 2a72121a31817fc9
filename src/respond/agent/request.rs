//! What the agent is sent. The fields are public: `docs/agent.md` describes them.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;

use crate::{
    bot::BotStore,
    ids::{EntryId, HistoryId, MediaId, Subject, TurnKey},
    media::image::LARGEST_IMAGE,
    platform::MediaKind,
    records::{AgentCall, FileState, Role, agent_calls, conversations, history, media},
    store::{Result, Tx},
    support::time::Time,
    text::tokens,
    turn::{self, Ask, Question},
};

const MOST_ENTRIES: u32 = 100;
const MOST_IMAGE_BYTES: usize = LARGEST_IMAGE * 25;

#[derive(Serialize)]
pub struct AgentRequest {
    pub turn: TurnKey,
    #[serde(rename = "sessionId")]
    session: String,
    #[serde(rename = "chatInput")]
    pub input: String,
    person: PersonJson,
    conversation: String,
    messages: Vec<MessageJson>,
    history: Vec<EntryJson>,
    pub dropped: Vec<TurnKey>,
    /// This call is a repeat of one that has committed.
    committed: bool,
    test: bool,
}

#[derive(Serialize)]
struct PersonJson {
    id: Subject,
    name: String,
    language: Option<String>,
}

#[derive(Serialize)]
struct MessageJson {
    id: String,
    at: Time,
    text: String,
    /// What it replies to, or where it was forwarded from.
    context: String,
    addressed: bool,
    files: Vec<FileJson>,
}

#[derive(Default, Serialize)]
struct FileJson {
    name: String,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mime: Option<&'static str>,
    /// Why it has neither `text` nor `base64`.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'static str>,
}

#[derive(Serialize)]
struct EntryJson {
    role: &'static str,
    at: Time,
    text: String,
    committed: bool,
}

impl AgentRequest {
    pub async fn of(
        store: &BotStore,
        ask: &Ask,
        turn: TurnKey,
        unanswered: &[AgentCall],
    ) -> Result<Self> {
        let (conversation, limit) = (&ask.conversation, store.bot.settings.prompt_limit());
        let (id, history_id) = (conversation.id, conversation.history);
        let read = store.read(move |tx, _| {
            Ok((
                past(tx, history_id, limit)?,
                conversations::label_and_name(tx, id)?.0,
                agent_calls::unreported(tx, history_id)?,
            ))
        });
        let ((session, history), label, mut dropped) = read.await?;
        dropped.retain(|other| *other != turn && unanswered.iter().all(|call| call.turn != *other));
        dropped.extend(unanswered.iter().map(|call| call.turn.clone()));
        let (mut messages, mut bytes_left) = (Vec::new(), MOST_IMAGE_BYTES);
        for turn::MessageWithFiles { stored, files } in &ask.messages {
            let (text, context) = (stored.text.clone(), stored.context.clone());
            let mut message = MessageJson {
                id: stored.platform_id.to_string(),
                at: stored.stored_at,
                text,
                context,
                addressed: stored.addressed,
                files: Vec::new(),
            };
            for file in files {
                let named = FileJson {
                    name: file.name.clone(),
                    kind: file.kind.into(),
                    ..FileJson::default()
                };
                message.files.push(match (file.state, file.kind) {
                    (FileState::Ready, MediaKind::Image) => {
                        image(store, file.id, named, &mut bytes_left).await?
                    }
                    (state, _) if state.is_read() => {
                        FileJson { text: Some(file.text.clone()), ..named }
                    }
                    (state, _) => FileJson { error: Some(state.into()), ..named },
                });
            }
            messages.push(message);
        }
        Ok(Self {
            turn,
            session,
            input: Question::merge(&ask.messages, None, limit).text,
            person: PersonJson {
                id: conversation.person.clone(),
                name: conversation.name.clone(),
                language: conversation.language.clone(),
            },
            conversation: label,
            messages,
            history,
            dropped,
            committed: ask.messages.iter().any(|message| message.stored.is_acted_on),
            test: false,
        })
    }

    /// For `lullbot doctor`. Its turn is on no record, so it cannot commit.
    pub fn test() -> Self {
        let (text, id) =
            ("This is a test by lullbot doctor. Reply with OK, and do nothing else.", "terminal:1");
        let message = MessageJson {
            id: "1".into(),
            at: Time::now(),
            text: text.into(),
            context: String::new(),
            addressed: true,
            files: Vec::new(),
        };
        Self {
            turn: TurnKey::for_a_test(),
            session: "test".into(),
            input: text.into(),
            person: PersonJson {
                id: Subject(id.into()),
                name: "lullbot doctor".into(),
                language: None,
            },
            conversation: id.into(),
            messages: vec![message],
            history: Vec::new(),
            dropped: Vec::new(),
            committed: false,
            test: true,
        }
    }
}

async fn image(
    store: &BotStore,
    id: MediaId,
    named: FileJson,
    bytes_left: &mut usize,
) -> Result<FileJson> {
    let most = *bytes_left;
    let Some(bytes) = store.read(move |tx, _| media::image(tx, id, most)).await? else {
        return Ok(FileJson { error: Some(FileState::TooLarge.into()), ..named });
    };
    *bytes_left -= bytes.len();
    Ok(FileJson {
        mime: infer::get(&bytes).map(|kind| kind.mime_type()),
        base64: Some(BASE64_STANDARD.encode(bytes)),
        ..named
    })
}

/// The history's session id, and its latest entries within about `limit` tokens, oldest first.
fn past(tx: &Tx, id: HistoryId, limit: i64) -> Result<(String, Vec<EntryJson>)> {
    let history = history::History { summarised_through: EntryId(0), ..history::get(tx, id)? };
    let (newest_first, mut left) =
        (history::page(tx, &history, EntryId(i64::MAX), MOST_ENTRIES)?, limit);
    let has_effect = |of: &history::Entry| {
        newest_first.iter().any(|entry| {
            entry.role == Role::Effect
                && (entry.conversation, entry.turn) == (of.conversation, of.turn)
        })
    };
    let mut entries = Vec::new();
    for entry in newest_first.iter().filter(|entry| entry.role != Role::Effect) {
        let committed = entry.role == Role::Person && has_effect(entry);
        entries.push(EntryJson {
            role: entry.role.into(),
            at: entry.at,
            text: entry.text.clone(),
            committed,
        });
        left -= tokens::estimate(&entry.text);
        if left < 0 {
            break;
        }
    }
    entries.reverse();
    let session = history.sessions().next_back().unwrap_or_default();
    Ok((session, entries))
}
