//! One Telegram message, in the core's words.

use super::{
    contents,
    sending::DIRECT_TOPIC,
    wire::{Entity, Me, Party, Quoted, TelegramFile, TelegramMessage},
};
use crate::{
    ids::{ChatId, PlatformId, Sequence, UserId},
    platform::{Address, Attachment, Incoming, MediaKind, Mention, Quote, Thread, Typed, mention},
    support::time::Time,
};

/// What a person can send and the bot cannot read, as opposed to a service message.
const UNREADABLE: [&str; 3] = ["story", "paid_media", "rich_message"];
/// Words in the names of the fields that make a service message.
const SERVICE: [&str; 18] = [
    "chat_",
    "_chat",
    "pinned",
    "timer",
    "forum",
    "payment",
    "shared",
    "website",
    "access_allowed",
    "passport",
    "proximity",
    "boost",
    "giveaway",
    "gift",
    "web_app",
    "_changed",
    "suggested_post",
    "checklist_",
];

impl TelegramMessage {
    /// Anonymous admins and channels speak as a chat, with a bot as their stand-in.
    pub fn author(&self) -> Option<&Party> {
        self.sender_chat
            .as_ref()
            .or(self.from.as_ref())
            .or((!self.is_in_group()).then_some(&self.chat))
    }

    /// A private chat has its person's id, and those are the positive ones.
    pub fn is_in_group(&self) -> bool {
        self.chat.r#type.as_ref().map_or(self.chat.id < 0, |kind| kind != "private")
    }

    pub fn topic(&self) -> String {
        match (&self.direct_messages_topic, self.message_thread_id) {
            (Some(direct), _) => format!("{DIRECT_TOPIC}{}", direct.topic_id),
            (None, Some(thread)) if self.is_topic_message => thread.to_string(),
            _ => String::new(),
        }
    }

    /// With its other contents, and the addresses that hide behind its words.
    fn words(&self) -> String {
        let links =
            self.entities().filter_map(|entity| Some(format!("[Link: {}]", entity.url.as_ref()?)));
        let own = self.text.clone().or(self.caption.clone());
        own.into_iter()
            .chain(contents::describe(&self.rest))
            .chain(links)
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// The address behind a link's words follows on a line of its own.
    fn typed(&self, me: &Me) -> Typed {
        let own = self.text.as_ref().or(self.caption.as_ref()).map_or("", String::as_str);
        let own = mention::join(&between_mentions(own, &me.username), &format!("@{}", me.username));
        let links = self.entities().filter_map(|entity| entity.url.as_ref());
        Typed {
            text: links.fold(own, |text, url| format!("{text}\n{url}")),
            is_whole: contents::describe(&self.rest).is_none(),
        }
    }

    fn entities(&self) -> impl Iterator<Item = &Entity> {
        self.entities.iter().chain(&self.caption_entities)
    }

    pub fn to_incoming(&self, me: &Me) -> Option<Incoming> {
        // From the account, `is_from_offline` is its automatic greeting. From a customer, a scheduled message.
        let is_greeting = self.is_from_offline
            && self.business_connection_id.is_some()
            && self.author().is_some_and(|author| author.id != self.chat.id);
        let is_automatic =
            self.is_automatic_forward || is_greeting || self.sender_business_bot.is_some();
        // An account's chat with the bot itself is none of its customers'.
        let author = self
            .author()
            .filter(|author| !author.is_bot && !is_automatic && self.chat.id != me.id)?;
        let (words, mut attachments) = (self.words(), Vec::from_iter(self.attachment()));
        if words.is_empty() && attachments.is_empty() {
            if self.is_service() {
                return None;
            }
            attachments.push(Attachment::unreadable("a message"));
        }
        let is_group = self.is_in_group();
        let pieces = between_mentions(&words, &me.username);
        let (mut text, is_mentioned) = (mention::resolve(&pieces, &me.username), pieces.len() > 1);
        let names_me = |entity: &Entity| {
            entity.r#type == "text_mention"
                && entity.user.as_ref().is_some_and(|user| user.id == me.id)
        };
        let quote = self.quote(me);
        let is_direct = !is_group || self.direct_messages_topic.is_some();
        if is_group && names_another_bot(&text) {
            return None;
        }
        let replies_to_me = quote.as_ref().is_some_and(|quote| quote.author.is_none());
        // A bare mention is a call, and should be answered as one.
        if text.is_empty() && is_mentioned && attachments.is_empty() {
            text = format!("@{}", me.username);
        }
        Some(Incoming {
            room: Address {
                chat: ChatId(self.chat.id.to_string()),
                topic: self.topic(),
                server: None,
                via: self.business_connection_id.clone(),
                is_group,
                account: None,
            },
            id: PlatformId(self.message_id.to_string()),
            sequence: Sequence(self.message_id),
            sent_at: Time::from_seconds(self.date),
            sender: UserId(author.id.to_string()),
            sender_name: author.name(),
            known_as: author.known_as(),
            room_title: self.chat.title.clone().filter(|_| is_group).unwrap_or_default(),
            language: author.language_code.clone(),
            is_admin: author.id == self.chat.id,
            is_for_others: self.is_for_others(author),
            mentions: self.mentions(),
            is_anonymous: self.sender_chat.is_some(),
            thread: self.thread(),
            addressed: is_direct || is_mentioned || replies_to_me || self.entities().any(names_me),
            text,
            typed: Some(self.typed(me)),
            quote,
            forwarded_from: self.forward_origin.as_ref().map(|origin| {
                let sender = [&origin.sender_user, &origin.sender_chat, &origin.chat]
                    .into_iter()
                    .flatten()
                    .next();
                sender
                    .map(Party::name)
                    .or(origin.sender_user_name.clone())
                    .unwrap_or("someone".into())
            }),
            attachments,
            ..Incoming::default()
        })
    }

    /// A comment replies to its channel's post, and a message in a topic to the topic's opening.
    fn is_for_others(&self, author: &Party) -> bool {
        let is_anothers = |target: &TelegramMessage| {
            !target.is_automatic_forward
                && self.thread().is_none()
                && target.author().is_some_and(|other| other.id != author.id)
        };
        self.reply_to_message.as_deref().is_some_and(is_anothers)
            || self.entities().any(|entity| entity.r#type.ends_with("mention"))
    }

    /// A mention by username has no id, and its place is counted in UTF-16 units.
    fn mentions(&self) -> Vec<Mention> {
        let text = self.text.as_ref().or(self.caption.as_ref()).map_or("", String::as_str);
        let mention = |entity: &Entity| match (entity.r#type.as_str(), &entity.user) {
            ("text_mention", Some(user)) => Some(Mention::Id(UserId(user.id.to_string()))),
            ("mention", _) => {
                let name =
                    Vec::from_iter(text.encode_utf16().skip(entity.offset).take(entity.length));
                Some(Mention::Username(String::from_utf16_lossy(&name)))
            }
            _ => None,
        };
        self.entities().filter_map(mention).collect()
    }

    fn is_service(&self) -> bool {
        let mut fields = self.rest.keys().filter(|field| *field != "sender_boost_count");
        fields.any(|field| SERVICE.iter().any(|word| field.contains(word)))
    }

    /// In a topic, a message that replies to nothing replies to the topic's opening.
    fn thread(&self) -> Option<Thread> {
        let opening = self.reply_to_message.as_ref()?.rest.get("forum_topic_created")?;
        Some(Thread { title: opening["name"].as_str()?.into(), opening: None, author: None })
    }

    fn quote(&self, me: &Me) -> Option<Quote> {
        let is_spoken =
            |target: &&TelegramMessage| !target.rest.contains_key("forum_topic_created");
        let mut quote =
            match (self.reply_to_message.as_deref().filter(is_spoken), &self.external_reply) {
                (Some(target), _) => {
                    let author = target.author().filter(|author| {
                        author.id != me.id && target.sender_business_bot.is_none()
                    });
                    let author =
                        author.map(|author| (UserId(author.id.to_string()), author.name()));
                    Quote {
                        id: Some(PlatformId(target.message_id.to_string())),
                        author,
                        ..target.as_quote()
                    }
                }
                // It has the fields of a message, but may not say where it is.
                (None, Some(fields)) => {
                    let mut fields = fields.clone();
                    fields.extend([
                        ("message_id".into(), 0.into()),
                        ("chat".into(), serde_json::json!({ "id": 0 })),
                    ]);
                    serde_json::from_value::<Self>(fields.into()).ok()?.as_quote()
                }
                (None, None) => Quote {
                    text: self.quote.as_ref()?.text.clone(),
                    author: someone(),
                    ..Quote::default()
                },
            };
        if let Some(Quoted { text }) = &self.quote {
            quote.text.clone_from(text);
        }
        Some(quote)
    }

    fn as_quote(&self) -> Quote {
        Quote {
            id: None,
            author: someone(),

            text: self.words(),
            attachments: Vec::from_iter(self.attachment()),
        }
    }

    fn attachment(&self) -> Option<Attachment> {
        let sizes = self
            .live_photo
            .as_ref()
            .filter(|_| self.photo.is_empty())
            .map_or(&self.photo, |live| &live.photo);
        // Models see no more in a larger size, and charge more for it.
        let photo = sizes
            .iter()
            .filter(|size| size.width <= 1600)
            .max_by_key(|size| size.width)
            .or(sizes.first());
        let document = self.document.as_ref().map(|file| MediaKind::of(&file.mime_type));
        let files = [
            (photo, MediaKind::Image, "photo.jpg"),
            (self.voice.as_ref().or(self.audio.as_ref()), MediaKind::Audio, "voice.ogg"),
            (self.video_note.as_ref(), MediaKind::Audio, "video message.mp4"),
            (self.video.as_ref(), MediaKind::Unsupported, "video.mp4"),
            (self.document.as_ref(), document.unwrap_or(MediaKind::Text), "file"),
        ];
        let file = files.into_iter().find_map(|(file, kind, name)| {
            let TelegramFile { file_id, file_size, file_name, .. } = file?;
            Some(Attachment::new(
                kind,
                file_name.as_deref().unwrap_or(name),
                file_id.clone(),
                *file_size,
            ))
        });
        file.or_else(|| {
            let field = UNREADABLE.iter().find(|field| self.rest.contains_key(**field))?;
            contents::describe(&self.rest)
                .is_none()
                .then(|| Attachment::unreadable(&format!("the {}", field.replace('_', " "))))
        })
    }
}

fn someone() -> Option<(UserId, String)> {
    Some((UserId::default(), "someone".into()))
}

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether it begins as `/start@other_bot` does. Our own name is already taken out.
fn names_another_bot(text: &str) -> bool {
    let first_word = text.strip_prefix('/').and_then(|text| text.split(char::is_whitespace).next());
    first_word.and_then(|word| word.split_once('@')).is_some_and(|(command, bot)| {
        [command, bot].iter().all(|name| !name.is_empty() && name.chars().all(is_name))
    })
}

/// Splits a text at each `@username` that stands alone or ends a command.
fn between_mentions<'a>(text: &'a str, username: &str) -> Vec<&'a str> {
    let mention = format!("@{}", username.to_ascii_lowercase());
    let (mut pieces, mut start) = (Vec::new(), 0);
    for (at, _) in text.to_ascii_lowercase().match_indices(&mention) {
        let (before, after) = (text.split_at(at).0, text.split_at(at + mention.len()).1);
        let is_command =
            before.strip_prefix('/').is_some_and(|command| command.chars().all(is_name));
        if !after.starts_with(is_name) && (is_command || !before.ends_with(is_name)) {
            pieces.push(before.split_at(start).1);
            start = at + mention.len();
        }
    }
    pieces.push(text.split_at(start).1);
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_no_other_bots_command() {
        let texts = ["/start@other_bot now", "/usr/lib/node_modules/@types", "/getty@tty1.service"];
        assert_eq!(texts.map(names_another_bot), [true, false, false]);
    }

    #[test]
    fn only_our_own_name_is_a_mention() {
        for (text, pieces) in [
            ("@My_Bot hello", vec!["", " hello"]),
            ("שלום @my_bot מה נשמע @my_bot", vec!["שלום ", " מה נשמע ", ""]),
            ("/new@my_bot now", vec!["/new", " now"]),
            ("@my_bot_2 hello", vec!["@my_bot_2 hello"]),
            ("write to me@my_bot", vec!["write to me@my_bot"]),
        ] {
            assert_eq!(between_mentions(text, "my_bot"), pieces);
        }
    }
}
