//! One try at sending a part.

use serde_json::{Value, json};
use serenity::{
    all::{CreateActionRow, CreateButton, RoleId, UserId},
    builder::{CreateAllowedMentions, CreateMessage},
    http::{LightMethod, Route},
    model::channel::{MessageFlags, MessageReference, MessageReferenceKind, Nonce},
};

use super::{
    Discord,
    messages::{self, DiscordMessage},
    rest::{RestError, id},
};
use crate::{
    ids::PlatformId,
    platform::{Address, Button, Content, Envelope, Pinged, Sent},
    support::time::{MINUTE, SECOND, Time},
};

/// Replying needs the permission to read the channel's history.
const CANNOT_REPLY: u32 = 160_002;
const BUTTONS_A_ROW: usize = 5;
const INVALID_BODY: u32 = 50_035;

pub fn route(room: &Address) -> Route<'static> {
    Route::ChannelMessages { channel_id: id(&room.chat.0) }
}

pub async fn send(discord: &Discord, part: &Envelope, content: Content<'_>) -> Sent {
    let Some(person) = &part.only_for else { return post(discord, part, content).await };
    // The command's token has expired or went with its process, so the private chat is the only way.
    match discord.open_private_chat(person.id()).await {
        Ok(channel) => {
            let room = messages::address(&channel.id, None);
            post(discord, &Envelope { room, reply_to: None, ..part.clone() }, content).await
        }
        Err(error @ RestError::Refused { .. }) => Sent::RefusedForGood(error.to_string()),
        Err(error) => Sent::RefusedForNow(error.to_string()),
    }
}

async fn post(discord: &Discord, part: &Envelope, content: Content<'_>) -> Sent {
    let (text, pings) = match content {
        Content::Ping { text, whom } => with_pings(discord, &part.room, text, whom).await,
        _ => (content.text().into(), no_pings()),
    };
    // Discord remembers a nonce for only a few minutes.
    if let Some(since) = part.doubted_since.filter(|since| Time::now().since(*since) > MINUTE) {
        match find_arrived(discord, part, &text, content, since).await {
            Ok(Some(ids)) if ids.is_empty() => {}
            Ok(Some(ids)) => return Sent::Delivered(ids),
            Ok(None) | Err(RestError::Refused { .. }) => {
                return Sent::Unknown(
                    "its nonce is old, and the channel's history cannot be read".into(),
                );
            }
            Err(error) => return Sent::RefusedForNow(error.to_string()),
        }
    }
    let may_reply = discord.directory.may_reply_in(&part.room.chat);
    let (route, body) = (route(&part.room), body(part, &text, content.buttons(), pings, may_reply));
    let sent = match content {
        Content::File(file) => discord.rest.upload(route, body, file.name, file.bytes).await,
        _ => discord.rest.call_now(LightMethod::Post, route, Some(body)).await,
    };
    let error = match sent {
        Ok(message) => return delivered(&message),
        Err(error) => error,
    };
    let cause = error.to_string();
    match error {
        RestError::Refused { code: CANNOT_REPLY, .. } if may_reply => {
            discord.directory.forbid_replies_in(&part.room.chat);
            Sent::RefusedForNow(cause)
        }
        RestError::Refused { code: INVALID_BODY, .. } if content.has_markup() => {
            Sent::RefusedMarkup
        }
        RestError::Refused { .. } => Sent::RefusedForGood(cause),
        RestError::Unknown(_) => Sent::Unknown(cause),
        RestError::BadToken | RestError::Limited | RestError::Unreachable(_) => {
            Sent::RefusedForNow(cause)
        }
    }
}

pub fn delivered(message: &Value) -> Sent {
    Sent::Delivered(Vec::from_iter(message["id"].as_str().map(|id| PlatformId(id.into()))))
}

/// Lets no text ping anyone, not even the person replied to.
pub fn no_pings() -> CreateAllowedMentions {
    CreateAllowedMentions::new().replied_user(false)
}

/// An id does not show whether it is a person's or a role's, but the server lists its roles.
async fn with_pings(
    discord: &Discord,
    room: &Address,
    text: &str,
    whom: &[Pinged],
) -> (String, CreateAllowedMentions) {
    let server = discord.server(room.server.as_deref().unwrap_or_default()).await;
    let (roles, people): (Vec<_>, Vec<_>) =
        whom.iter().map(|pinged| &*pinged.id).partition(|id| server.role(id).is_some());
    let mentions = people
        .iter()
        .map(|id| format!("<@{id}> "))
        .chain(roles.iter().map(|id| format!("<@&{id}> ")));
    let text = String::from_iter(mentions) + text;
    (
        text,
        no_pings()
            .users(people.into_iter().map(id::<UserId>))
            .roles(roles.into_iter().map(id::<RoleId>)),
    )
}

fn body(
    part: &Envelope,
    content: &str,
    buttons: &[Button],
    pings: CreateAllowedMentions,
    may_reply: bool,
) -> Value {
    let mut message = CreateMessage::new()
        .content(content)
        .allowed_mentions(pings)
        // Discord would fetch a link that a model was talked into writing.
        .flags(MessageFlags::SUPPRESS_EMBEDS)
        .nonce(Nonce::String(part.nonce.0.clone()))
        .enforce_nonce(true);
    if !buttons.is_empty() {
        let row = |row: &[Button]| {
            CreateActionRow::Buttons(
                row.iter().map(|own| CreateButton::new(&own.data).label(&own.label)).collect(),
            )
        };
        message = message.components(buttons.chunks(BUTTONS_A_ROW).map(row).collect());
    }
    if let Some(target) = part.reply_to.as_ref().filter(|_| may_reply) {
        let reference = MessageReference::new(MessageReferenceKind::Default, id(&part.room.chat.0));
        message = message.reference_message(
            reference.message_id(id(&target.to_string())).fail_if_not_exists(false),
        );
    }
    json!(message)
}

/// Looks for this text among the bot's own messages. Returns nothing if the channel's history is
/// hidden, which makes every page empty.
async fn find_arrived(
    discord: &Discord,
    part: &Envelope,
    text: &str,
    content: Content<'_>,
    since: Time,
) -> Result<Option<Vec<PlatformId>>, RestError> {
    let after = messages::first_id_at(since - SECOND * 2);
    let page = discord.rest.history(&part.room.chat, Some(after)).await?;
    if page.is_empty()
        && part.room.is_group
        && discord.rest.history(&part.room.chat, None).await?.is_empty()
    {
        return Ok(None);
    }
    let is_it = |message: &DiscordMessage| {
        message.author.id == discord.config.me
            && message.content.trim() == text.trim()
            && !matches!(content, Content::File(file) if !message.has_file_of(file.bytes.len()))
    };
    Ok(Some(
        page.iter()
            .filter_map(|raw| DiscordMessage::read(raw))
            .filter(is_it)
            .map(|message| PlatformId(message.id))
            .collect(),
    ))
}
