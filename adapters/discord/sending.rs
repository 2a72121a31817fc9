//! One try at sending a part.

use serde::de::IgnoredAny;
use serde_json::{Value, json};
use serenity::{
    builder::{CreateAllowedMentions, CreateMessage},
    http::{LightMethod, Route},
    model::channel::{MessageFlags, MessageReference, MessageReferenceKind, Nonce},
};

use super::{
    Discord,
    messages::{self, Message},
    rest::{RestError, id},
};
use crate::{
    platform::{Address, Outgoing, Sent},
    time::{MINUTE, SECOND, Time},
};

/// Replying needs the permission to read the channel's history.
const CANNOT_REPLY: u32 = 160_002;
const INVALID_BODY: u32 = 50_035;

pub fn route(room: &Address) -> Route<'static> {
    Route::ChannelMessages { channel_id: id(&room.chat.0) }
}

/// `file` is a name and its content.
pub async fn send(discord: &Discord, part: &Outgoing, file: Option<(&str, &[u8])>) -> Sent {
    let content = part.markup.as_ref().unwrap_or(&part.plain);
    if let Some(sent) = super::interactions::respond(discord, part, content).await {
        return sent;
    }
    let Some(person) = &part.only_for else { return post(discord, part, content, file).await };
    // The command's token has expired or went with its process, so the private chat is the only way.
    match discord.open_private_chat(person.id()).await {
        Ok(channel) => {
            let room = messages::address(&channel.id, None);
            post(discord, &Outgoing { room, reply_to: None, ..part.clone() }, content, file).await
        }
        Err(error @ RestError::Refused { .. }) => Sent::RefusedForGood(error.to_string()),
        Err(error) => Sent::RefusedForNow(error.to_string()),
    }
}

async fn post(
    discord: &Discord,
    part: &Outgoing,
    content: &str,
    file: Option<(&str, &[u8])>,
) -> Sent {
    // Discord remembers a nonce for only a few minutes.
    if let Some(since) = part.doubted_since.filter(|since| Time::now().since(*since) > MINUTE) {
        match has_arrived(discord, part, content, since).await {
            Ok(Some(true)) => return Sent::Delivered,
            Ok(Some(false)) => {}
            Ok(None) | Err(RestError::Refused { .. }) => {
                return Sent::Unknown(
                    "its nonce is old, and the channel's history cannot be read".into(),
                );
            }
            Err(error) => return Sent::RefusedForNow(error.to_string()),
        }
    }
    let may_reply = discord.directory.may_reply_in(&part.room.chat);
    let (route, body) = (route(&part.room), body(part, content, may_reply));
    let sent: Result<IgnoredAny, _> = match file {
        Some(file) => discord.rest.upload(route, body, file).await,
        None => discord.rest.call_now(LightMethod::Post, route, Some(body)).await,
    };
    let Err(error) = sent else { return Sent::Delivered };
    let cause = error.to_string();
    match error {
        RestError::Refused { code: CANNOT_REPLY, .. } if may_reply => {
            discord.directory.forbid_replies_in(&part.room.chat);
            Sent::RefusedForNow(cause)
        }
        RestError::Refused { code: INVALID_BODY, .. } if part.markup.is_some() => {
            Sent::RefusedMarkup
        }
        RestError::Refused { .. } => Sent::RefusedForGood(cause),
        RestError::Unknown(_) => Sent::Unknown(cause),
        RestError::BadToken | RestError::Limited | RestError::Unreachable(_) => {
            Sent::RefusedForNow(cause)
        }
    }
}

/// Lets no text ping anyone, not even the person replied to.
pub fn no_pings() -> CreateAllowedMentions {
    CreateAllowedMentions::new().replied_user(false)
}

fn body(part: &Outgoing, content: &str, may_reply: bool) -> Value {
    let mut message = CreateMessage::new()
        .content(content)
        .allowed_mentions(no_pings())
        // Discord would fetch a link that a model was talked into writing.
        .flags(MessageFlags::SUPPRESS_EMBEDS)
        .nonce(Nonce::String(part.nonce.0.clone()))
        .enforce_nonce(true);
    if let Some(target) = part.reply_to.filter(|_| may_reply) {
        let reference = MessageReference::new(MessageReferenceKind::Default, id(&part.room.chat.0));
        message = message.reference_message(
            reference.message_id(id(&target.to_string())).fail_if_not_exists(false),
        );
    }
    json!(message)
}

/// Returns nothing if the channel's history is hidden, which makes every page empty.
async fn has_arrived(
    discord: &Discord,
    part: &Outgoing,
    content: &str,
    since: Time,
) -> Result<Option<bool>, RestError> {
    let after = messages::first_id_at(since - SECOND * 2);
    let page = discord.rest.history(&part.room.chat, Some(after)).await?;
    if page.is_empty()
        && part.room.is_group
        && discord.rest.history(&part.room.chat, None).await?.is_empty()
    {
        return Ok(None);
    }
    let is_it = |message: Message| {
        message.author.id == discord.config.me && message.content.trim() == content.trim()
    };
    Ok(Some(page.iter().filter_map(|raw| Message::read(raw)).any(is_it)))
}
