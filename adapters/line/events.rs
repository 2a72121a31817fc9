//! LINE's events, in the core's words. Whatever is unknown is passed over.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{address, is_id};
use crate::{
    ids::{PlatformId, Revision, UserId},
    platform::{
        Address, Attachment, Event, Incoming, MediaKind, Memory, Mention, Quote, Typed,
        json::{self, Read},
        mention,
    },
    support::time::Time,
};

/// Each event is left as raw JSON, so that a bad one spoils no other.
#[derive(Deserialize)]
struct Body<'a> {
    #[serde(borrow)]
    events: Vec<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LineEvent {
    r#type: String,
    mode: String,
    timestamp: Option<i64>,
    source: Source,
    reply_token: Option<String>,
    message: Message,
    unsend: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Source {
    user_id: Option<String>,
    group_id: Option<String>,
    room_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Message {
    id: String,
    r#type: String,
    text: String,
    mention: Mentions,
    quoted_message_id: Option<String>,
    quote_token: Option<String>,
    content_provider: Value,
    file_name: Option<String>,
    file_size: Option<u64>,
    #[serde(flatten)]
    rest: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Mentions {
    mentionees: Vec<Mentionee>,
}

/// Its place is in UTF-16 units.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Mentionee {
    index: usize,
    length: usize,
    user_id: Option<String>,
    is_self: bool,
}

pub fn read(body: &str, quote_tokens: &Memory<String>) -> Vec<Event> {
    let Ok(Body { events }) = serde_json::from_str(body) else { return vec![Event::Garbled] };
    let translate = |event: &RawValue| {
        let Read { value: event, is_whole } = json::read::<LineEvent>(event.get())?;
        if let Some(token) = event
            .message
            .quote_token
            .clone()
            .filter(|_| event.room().is_some_and(|room| room.is_group))
        {
            quote_tokens.keep(&event.message.id, token);
        }
        match event.r#type.as_str() {
            "message" => Some(event.to_incoming(is_whole).map_or(Event::Garbled, Event::Message)),
            "messageEdited" => event.to_incoming(is_whole).map(|edited| {
                Event::Edit(Incoming { revision: Revision(edited.sent_at.0), ..edited })
            }),
            "unsend" => Some(Event::Deletion {
                room: event.room()?,
                id: PlatformId(event.unsend["messageId"].as_str()?.into()),
            }),
            _ => None,
        }
    };
    events.into_iter().filter_map(translate).collect()
}

impl LineEvent {
    fn room(&self) -> Option<Address> {
        let Source { user_id, group_id, room_id } = &self.source;
        group_id
            .as_deref()
            .or(room_id.as_deref())
            .or(user_id.as_deref())
            .filter(|id| is_id(id))
            .map(address)
    }

    fn to_incoming(&self, is_whole: bool) -> Option<Incoming> {
        let (room, message) = (self.room()?, &self.message);
        let sender =
            self.source.user_id.clone().filter(|id| is_id(id) && !message.id.is_empty())?;
        let others = message.mention.mentionees.iter().filter(|whom| !whom.is_self);
        let (pieces, name) = message.around_mentions();
        let pieces = Vec::from_iter(pieces.iter().map(String::as_str));
        let mut text = message.description().unwrap_or_else(|| mention::resolve(&pieces, &name));
        // A bare mention is a call, and should be answered as one.
        if text.is_empty() && pieces.len() > 1 {
            text = format!("@{name}");
        }
        Some(Incoming {
            id: PlatformId(message.id.clone()),
            sent_at: self.timestamp.map_or_else(Time::now, Time),
            sender: UserId(sender),
            addressed: !room.is_group || pieces.len() > 1,
            is_for_others: others.clone().any(|whom| whom.user_id.is_some()),
            mentions: others
                .filter_map(|whom| Some(Mention::Id(UserId(whom.user_id.clone()?))))
                .collect(),
            typed: Some(Typed {
                text: mention::join(&pieces, &format!("@{name}")),
                is_whole: message.description().is_none(),
            }),
            quote: message
                .quoted_message_id
                .clone()
                .map(|id| Quote { id: Some(PlatformId(id)), ..Quote::default() }),
            attachments: message
                .attachment()
                .into_iter()
                .chain((!is_whole).then(Attachment::unreadable_part))
                .collect(),
            reply_token: self.reply_token.clone(),
            is_standby: self.mode == "standby",
            text,
            room,
            ..Incoming::default()
        })
    }
}

impl Message {
    /// The text between its mentions of the bot, and what those call it.
    fn around_mentions(&self) -> (Vec<String>, String) {
        let units = Vec::from_iter(self.text.encode_utf16());
        let mut own = Vec::from_iter(self.mention.mentionees.iter().filter(|whom| whom.is_self));
        own.sort_by_key(|whom| whom.index);
        let (mut pieces, mut name, mut start) = (Vec::new(), String::new(), 0);
        for Mentionee { index, length, .. } in own {
            let end = index.saturating_add(*length);
            let Some((before, mention)) = units.get(start..*index).zip(units.get(*index..end))
            else {
                continue;
            };
            pieces.push(String::from_utf16_lossy(before));
            (name, start) = (String::from_utf16_lossy(mention).trim_start_matches('@').into(), end);
        }
        pieces.push(String::from_utf16_lossy(&units[start..]));
        (pieces, name)
    }

    /// A sticker or a place, in words for the model.
    fn description(&self) -> Option<String> {
        let (name, details) = match self.r#type.as_str() {
            "sticker" => {
                let keywords = self.rest["keywords"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str)
                    .take(5);
                (
                    "Sticker",
                    Vec::from_iter(
                        [&*self.text]
                            .into_iter()
                            .chain(keywords)
                            .filter(|word| !word.is_empty())
                            .map(String::from),
                    ),
                )
            }
            "location" => (
                "Place",
                ["title", "address", "latitude", "longitude"]
                    .iter()
                    .flat_map(|key| json::texts(&self.rest, &[key]))
                    .collect(),
            ),
            _ => return None,
        };
        Some(if details.is_empty() {
            format!("[{name}]")
        } else {
            format!("[{name}: {}]", details.join(", "))
        })
    }

    fn attachment(&self) -> Option<Attachment> {
        let (kind, name) = match self.r#type.as_str() {
            "text" | "sticker" | "location" => return None,
            "image" => (MediaKind::Image, "photo.jpg"),
            "audio" => (MediaKind::Audio, "voice.m4a"),
            "video" => (MediaKind::Unsupported, "video.mp4"),
            "file" => (kind_by_name(self.file_name.as_deref().unwrap_or_default()), "file"),
            _ => return Some(Attachment::unreadable("a message")),
        };
        let name = self.file_name.as_deref().unwrap_or(name);
        // An external file is on a stranger's server. The id goes into an address, so it must be only a number.
        Some(
            match self.content_provider["type"] != "external"
                && self.id.bytes().all(|byte| byte.is_ascii_digit())
            {
                true => Attachment::new(kind, name, self.id.clone(), self.file_size),
                false => Attachment::unreadable(name),
            },
        )
    }
}

/// A file comes with no media type.
fn kind_by_name(name: &str) -> MediaKind {
    match name.rsplit('.').next().unwrap_or_default().to_lowercase().as_str() {
        "pdf" => MediaKind::Pdf,
        "jpg" | "jpeg" | "png" | "gif" | "webp" => MediaKind::Image,
        "mp3" | "m4a" | "ogg" | "wav" => MediaKind::Audio,
        _ => MediaKind::Text,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn in_group(message: Value) -> Incoming {
        let source = json!({ "groupId": format!("C{:032}", 1), "userId": format!("U{:032}", 2) });
        let body = json!({ "events": [{ "type": "novel" }, { "type": "message", "source": source, "message": message }] });
        let [Event::Message(message)] = &read(&body.to_string(), &Memory::default())[..] else {
            panic!()
        };
        message.clone()
    }

    #[test]
    fn only_its_own_mention_addresses_the_bot_and_is_found_past_an_emoji() {
        let with = |text: &str, whom: Value| {
            in_group(
                json!({ "id": "1", "type": "text", "text": text, "mention": { "mentionees": [whom] } }),
            )
        };
        let own = with("😀 is @Bot here", json!({ "index": 6, "length": 4, "isSelf": true }));
        assert_eq!((own.addressed, &*own.text), (true, "😀 is @Bot (you) here"));
        assert!(!with("@All hi", json!({ "index": 0, "length": 4, "type": "all" })).addressed);
        assert_eq!(
            with("hi", json!({ "index": 1, "length": u64::MAX, "isSelf": true })).text,
            "hi"
        );
    }

    #[test]
    fn a_file_on_a_strangers_server_is_only_named() {
        let image = in_group(
            json!({ "id": "1", "type": "image", "contentProvider": { "type": "external" } }),
        );
        assert_eq!(
            (image.attachments[0].kind, &*image.attachments[0].reference),
            (MediaKind::Unsupported, "")
        );
    }
}
