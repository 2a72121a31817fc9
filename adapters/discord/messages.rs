//! Discord's messages, in the core's words.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use serenity::http::Route;
use tokio::time::timeout;

use super::{
    Discord,
    rest::{RestError, id},
};
use crate::{
    ids::{ChatId, PlatformId, Revision, Sequence, UserId},
    platform::{
        Address, Attachment, Incoming, MediaKind, Mention, Quote, Thread, Typed,
        json::{self, Read},
        mention,
    },
    support::time::{SECOND, Time},
};

const EPOCH: i64 = 1_420_070_400_000;
/// Ordinary messages and replies. The other types are Discord's own announcements.
const SPOKEN_TYPES: [u8; 2] = [0, 19];
/// Points at the message that its thread was opened on.
const THREAD_STARTER: u8 = 21;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DiscordMessage {
    pub id: String,
    channel_id: String,
    /// The gateway gives this and `member`. REST gives neither.
    pub guild_id: Option<String>,
    member: Option<Member>,
    pub author: User,
    pub content: String,
    r#type: u8,
    timestamp: Option<jiff::Timestamp>,
    pub edited_timestamp: Option<jiff::Timestamp>,
    webhook_id: Option<String>,
    mentions: Vec<User>,
    mention_roles: Vec<String>,
    attachments: Vec<DiscordFile>,
    referenced_message: Option<Box<DiscordMessage>>,
    message_snapshots: Vec<Snapshot>,
    embeds: Vec<Value>,
    components: Value,
    sticker_items: Value,
    poll: Value,
    #[serde(skip)]
    has_unreadable_part: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub id: String,
    username: String,
    global_name: Option<String>,
    pub bot: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Member {
    pub user: User,
    nick: Option<String>,
    pub roles: Vec<String>,
    pub permissions: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DiscordFile {
    id: String,
    filename: String,
    url: String,
    size: Option<u64>,
    content_type: Option<String>,
}

/// A forwarded message.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Snapshot {
    message: DiscordMessage,
}

impl User {
    pub fn known_as(&self) -> String {
        format!("{} @{}", self.name(None), self.username)
    }

    pub fn name<'a>(&'a self, member: Option<&'a Member>) -> &'a str {
        member
            .and_then(|member| member.nick.as_ref())
            .or(self.global_name.as_ref())
            .unwrap_or(&self.username)
    }
}

pub fn address(channel: &str, server: Option<String>) -> Address {
    Address { is_group: server.is_some(), server, ..Address::private(ChatId(channel.into())) }
}

/// Ids begin with their time, so this is where the messages from that time on begin.
pub fn first_id_at(time: Time) -> i64 {
    (time.0 - EPOCH).clamp(0, 1 << 40) << 22
}

impl DiscordMessage {
    /// Returns nothing if not even its place and its author can be read.
    pub fn read(data: &RawValue) -> Option<Self> {
        let Read { value: message, is_whole } = json::read::<Self>(data.get())?;
        let ids = [&message.id, &message.channel_id, &message.author.id];
        (is_whole || ids.iter().all(|id| !id.is_empty()))
            .then_some(Self { has_unreadable_part: !is_whole, ..message })
    }

    /// Discord may change a file's name, so it is known by its size.
    pub fn has_file_of(&self, bytes: usize) -> bool {
        self.attachments.iter().any(|file| file.size.is_none_or(|size| size == bytes as u64))
    }

    pub fn address_of_file(&self, id: &str) -> Option<&str> {
        self.files().find(|file| file.id == id).map(|file| file.url.as_str())
    }

    pub fn number(&self) -> Sequence {
        Sequence(self.id.parse().unwrap_or(0))
    }

    pub async fn translate(self, discord: &Discord) -> Option<Incoming> {
        let me = &discord.config.me;
        let quote = self.referenced_message.as_ref().map(|target| target.as_quote(me));
        if self.r#type == THREAD_STARTER && quote.is_some() {
            discord.openings.keep(&self.channel_id, quote);
            return None;
        }
        if self.author.bot
            || self.webhook_id.is_some()
            || !SPOKEN_TYPES.contains(&self.r#type)
            || self.number().0 <= 0
        {
            return None;
        }

        let mut incoming = Incoming {
            room: address(&self.channel_id, self.guild_id.clone()),
            id: PlatformId(self.id.clone()),
            sequence: self.number(),
            revision: Revision(self.edited_timestamp.map_or(0, |edited| edited.as_microsecond())),
            sent_at: self.timestamp.map_or_else(Time::now, |sent| Time(sent.as_millisecond())),
            sender: UserId(self.author.id.clone()),
            addressed: self.guild_id.is_none()
                || self.mentions.iter().any(|user| user.id == *me)
                || quote.as_ref().is_some_and(|quote| quote.author.is_none()),
            sender_name: self.author.name(None).into(),
            known_as: self.author.known_as(),
            is_for_others: !self.mention_roles.is_empty()
                || (self.mentions.iter())
                    .chain(self.referenced_message.iter().map(|target| &target.author))
                    .any(|user| user.id != self.author.id),
            mentions: self
                .mentions
                .iter()
                .map(|user| Mention::Id(UserId(user.id.clone())))
                .collect(),
            quote,
            forwarded_from: self.message_snapshots.first().map(|_| "someone".into()),
            attachments: self.files().map(|file| self.attachment(file)).collect(),
            ..Incoming::default()
        };
        incoming.attachments.extend(self.has_unreadable_part.then(Attachment::unreadable_part));
        let mut calls = vec![format!("<@{me}>")];
        if let Some(server) = &self.guild_id {
            incoming.parent = discord.parent_of(&self.channel_id).await.ok().flatten();
            incoming.thread = thread_of(discord, &incoming).await;
            incoming.room_title = discord.directory.title_of(&self.channel_id).unwrap_or_default();
            for role in self.mention_roles.chunks(1) {
                if discord.server(server).await.has_role_of(me, role) {
                    incoming.addressed = true;
                    calls.push(format!("<@&{}>", role[0]));
                }
            }
        }
        incoming.text = self.text(&calls);
        // An embed in a person's message is the preview of a link, which the words already hold.
        let is_whole = self.contents().all(|content| content.starts_with("[Embed"));
        let forwarded =
            self.message_snapshots.iter().map(|snapshot| snapshot.message.words(&[], ""));
        let typed: Vec<_> = [self.words(&calls, "")].into_iter().chain(forwarded).collect();
        incoming.typed = Some(Typed { text: typed.join("\n").trim().into(), is_whole });
        discord.add_member(&self.member.clone().unwrap_or_default(), &mut incoming).await;
        let is_blank = incoming.text.is_empty() && incoming.attachments.is_empty();
        if is_blank && incoming.addressed && !self.content.is_empty() {
            // A bare mention is a call, and should be answered as one.
            incoming.text = "@you".into();
        }
        // Without the Message Content intent, all is blank that does not name the bot itself.
        incoming.is_withheld = is_blank && self.guild_id.is_some();
        (incoming.addressed || !is_blank).then_some(incoming)
    }

    pub fn as_quote(&self, me: &str) -> Quote {
        let author = (UserId(self.author.id.clone()), self.author.name(None).into());
        Quote {
            id: Some(PlatformId(self.id.clone())),
            author: Some(author).filter(|_| self.author.id != me),

            text: self.text(&[]),
            attachments: self.files().map(|file| self.attachment(file)).collect(),
        }
    }

    /// All that it holds, in words for the model. `calls` are the mentions of the bot.
    fn text(&self, calls: &[String]) -> String {
        let forwarded = self.message_snapshots.iter().map(|snapshot| snapshot.message.text(&[]));
        let lines: Vec<_> = [self.words(calls, " (you)")]
            .into_iter()
            .chain(self.contents())
            .chain(forwarded)
            .collect();
        lines.join("\n").trim().into()
    }

    /// What was typed, with names for mentions. `gloss` follows the bot's name.
    fn words(&self, calls: &[String], gloss: &str) -> String {
        let mut text = self.content.replace("<@!", "<@");
        if let Some((own, others)) = calls.split_first() {
            text = others.iter().fold(text, |text, call| text.replace(call, own));
            let me = self.mentions.iter().find(|user| *own == format!("<@{}>", user.id));
            let name = format!("@{}{gloss}", me.map_or("bot", |me| me.name(None)));
            text = mention::join(&text.split(own).collect::<Vec<_>>(), &name);
        }
        for user in &self.mentions {
            text = text.replace(&format!("<@{}>", user.id), &format!("@{}", user.name(None)));
        }
        text
    }

    fn contents(&self) -> impl Iterator<Item = String> {
        const EMBED: &[&str] = &["title", "description", "name", "value", "text"];
        let others: [(_, _, &[&str]); 3] = [
            ("Sticker", &self.sticker_items, &["name"]),
            ("Poll", &self.poll, &["text"]),
            ("Panel", &self.components, &["content", "label"]),
        ];
        let all = self.embeds.iter().map(|embed| ("Embed", embed, EMBED)).chain(others);
        all.filter_map(|(name, content, keys)| {
            let mut texts = json::texts(content, keys);
            texts.extend(content.get("image").map(|_| "a picture, which you cannot open".into()));
            (!texts.is_empty()).then(|| format!("[{name}: {}]", texts.join("\n")))
        })
    }

    fn files(&self) -> impl Iterator<Item = &DiscordFile> {
        self.attachments
            .iter()
            .chain(self.message_snapshots.iter().flat_map(|snapshot| &snapshot.message.attachments))
    }

    fn attachment(&self, file: &DiscordFile) -> Attachment {
        let kind = MediaKind::of(file.content_type.as_deref().unwrap_or_default());
        let reference = format!("{} {} {} {}", self.channel_id, self.id, file.id, file.url);
        Attachment::new(kind, &file.filename, reference, file.size)
    }
}

impl Discord {
    /// Adds what a server knows of the sender.
    pub async fn add_member(&self, member: &Member, message: &mut Incoming) {
        let Some(server) = &message.room.server else { return };
        message.roles.clone_from(&member.roles);
        if let Some(nick) = &member.nick {
            message.sender_name.clone_from(nick);
        }
        if message.text.starts_with('/') {
            message.is_admin =
                self.server(server).await.is_admin(&message.sender.0, &message.roles);
        }
    }
}

/// Returns nothing outside a thread.
async fn thread_of(discord: &Discord, message: &Incoming) -> Option<Thread> {
    let (thread, parent) = (&message.room.chat.0, &message.parent.as_ref()?.0);
    let (title, author) =
        (discord.directory.title_of(thread)?, discord.author_of_post(thread).await);
    if message.id.to_string() == *thread {
        return Some(Thread { title, author, opening: None });
    }
    // The shard's other events wait for this.
    if discord.openings.get(thread).is_none()
        && let Ok(Ok(opening)) = timeout(SECOND * 2, fetch_opening(discord, thread, parent)).await
    {
        discord.openings.keep(thread, opening);
    }
    Some(Thread { title, author, opening: discord.openings.get(thread).flatten() })
}

/// A forum's post begins in its own thread, and other threads in their channel.
async fn fetch_opening(
    discord: &Discord,
    thread: &str,
    parent: &str,
) -> Result<Option<Quote>, RestError> {
    for channel in [parent, thread] {
        let route = Route::ChannelMessage { channel_id: id(channel), message_id: id(thread) };
        match discord.rest.get::<DiscordMessage>(route).await {
            Err(RestError::Refused { .. }) => {}
            found => return Ok(Some(found?.as_quote(&discord.config.me))),
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::adapters::discord::config::Config;

    async fn translated(fields: Value) -> Option<(String, bool)> {
        let (token, api_url) =
            (crate::support::secret::Secret::pasted("t").ok()?, "http://127.0.0.1:1".parse().ok()?);
        let bot = crate::ids::BotId("discord:900".into());
        let discord = Discord::new(Config {
            bot,
            me: "900".into(),
            token,
            api_url,
            shard_count: None,
            shards: None,
        });
        discord.directory.learn_channel(&serde_json::from_value(json!({ "id": "5" })).ok()?);
        let mut message =
            json!({ "id": "1", "channel_id": "5", "guild_id": "7", "author": { "id": "2" } });
        message.as_object_mut()?.extend(fields.as_object()?.clone());
        let raw = serde_json::value::to_raw_value(&message).ok()?;
        let incoming = DiscordMessage::read(&raw)?.translate(&discord).await?;
        Some((incoming.text, incoming.addressed))
    }

    #[tokio::test]
    async fn what_a_message_says_and_whether_to_the_bot() {
        let (me, other) = (json!([{ "id": "900" }]), json!([{ "id": "3", "username": "three" }]));
        for (fields, expected) in [
            (json!({ "content": "hi", "guild_id": null }), Some(("hi", true))),
            (json!({ "content": "hi" }), Some(("hi", false))),
            (json!({ "content": "<@!900> hi", "mentions": me }), Some(("hi", true))),
            (json!({ "content": "ask <@3>", "mentions": other }), Some(("ask @three", false))),
            (
                json!({ "content": "why?", "type": 19, "referenced_message": { "author": { "id": "900" } } }),
                Some(("why?", true)),
            ),
            (
                json!({ "message_snapshots": [{ "message": { "content": "passed on" } }] }),
                Some(("passed on", false)),
            ),
            (
                json!({ "content": "is <@900> ok", "mentions": [{ "id": "900", "username": "b" }] }),
                Some(("is @b (you) ok", true)),
            ),
            (json!({ "sticker_items": [{ "name": "wave" }] }), Some(("[Sticker: wave]", false))),
            (
                json!({ "embeds": [{ "title": "a", "fields": [{ "name": "b", "value": "c" }] }] }),
                Some(("[Embed: a\nb\nc]", false)),
            ),
            (json!({ "content": "beep", "author": { "id": "4", "bot": true } }), None),
            (json!({ "content": "joined", "type": 7 }), None),
            (json!({ "content": "" }), None),
        ] {
            let got = translated(fields.clone()).await;
            assert_eq!(
                got.as_ref().map(|(text, addressed)| (&**text, *addressed)),
                expected,
                "{fields}"
            );
        }
    }
}
