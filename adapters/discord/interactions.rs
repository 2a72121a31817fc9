//! Slash commands and presses of buttons. Each is acknowledged at once, and answered later through the outbox.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use serenity::{
    builder::{CreateCommand, CreateCommandOption},
    http::{LightMethod, Route},
    model::{Permissions, application::CommandOptionType, channel::MessageFlags},
};

use super::{
    Discord,
    directory::{Channel, administers},
    messages::{Member, User, address, first_id_at},
    rest::{RestError, id},
    sending::{delivered, no_pings},
};
use crate::{
    ids::{Nonce, PlatformId, Sequence, UserId},
    platform::{EntryPoint, Envelope, Event, Inbox, Incoming, MenuEntry, Receipt, Sent},
    support::time::{MINUTE, Time},
};

const SLASH_COMMAND: u8 = 2;
const PRESS: u8 = 3;
const DEFERRED_RESPONSE: u8 = 5;
const ACKNOWLEDGEMENT: u8 = 6;

/// Each command's token. They are secrets, so they are kept in memory only.
#[derive(Default)]
pub struct Tokens(Mutex<BTreeMap<Sequence, Token>>);

#[derive(Clone)]
struct Token {
    application: String,
    secret: String,
    flags: MessageFlags,
    /// The part that fills the response. Others follow it.
    first_part: Option<Nonce>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Interaction {
    id: String,
    application_id: String,
    r#type: u8,
    token: String,
    channel_id: Option<String>,
    channel: Channel,
    guild_id: Option<String>,
    member: Option<Member>,
    user: User,
    locale: Option<String>,
    data: Invocation,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Invocation {
    name: String,
    value: Value,
    options: Vec<Invocation>,
    custom_id: String,
}

pub async fn register(discord: &Discord, application: &str, inbox: &dyn Inbox) {
    let describe = |MenuEntry { name, description, argument, is_for_staff, .. }| {
        let description: String = description.chars().take(100).collect();
        let option =
            argument.map(|name| CreateCommandOption::new(CommandOptionType::String, name, name));
        let command = CreateCommand::new(name)
            .description(description)
            .set_options(option.into_iter().collect());
        // This only keeps it off other members' menus. Whoever may give it can still type it.
        if is_for_staff {
            command.default_member_permissions(Permissions::MANAGE_MESSAGES)
        } else {
            command
        }
    };
    let commands: Vec<_> = inbox.commands(None).into_iter().map(describe).collect();
    let route = Route::Commands { application_id: id(application) };
    if let Err(error) =
        discord.rest.call::<IgnoredAny>(LightMethod::Put, route, Some(json!(commands))).await
    {
        tracing::warn!("slash commands were not registered, though typed commands work: {error}");
    }
}

pub async fn handle(discord: &Discord, inbox: &dyn Inbox, interaction: Interaction) {
    let Ok(number) = interaction.id.parse().map(Sequence) else { return };
    match interaction.r#type {
        SLASH_COMMAND => {}
        PRESS => return take_press(discord, inbox, &interaction, number).await,
        _ => return,
    }
    let Interaction { application_id, token, .. } = &interaction;
    let is_private =
        |listing: &MenuEntry| listing.name == interaction.data.name && listing.is_private;
    let mut flags = MessageFlags::empty();
    flags.set(
        MessageFlags::EPHEMERAL,
        interaction.guild_id.is_some() && inbox.commands(None).iter().any(is_private),
    );
    discord.tokens.keep(
        number,
        Token {
            application: application_id.clone(),
            secret: token.clone(),
            flags,
            first_part: None,
        },
    );
    // Discord allows 3 s, which the store may not. Another process may have been first.
    let callback = Route::InteractionResponse { interaction_id: id(&interaction.id), token };
    let _ = discord
        .rest
        .call_now::<IgnoredAny>(
            LightMethod::Post,
            callback,
            Some(json!({ "type": DEFERRED_RESPONSE, "data": { "flags": flags } })),
        )
        .await;

    let is_private = flags.contains(MessageFlags::EPHEMERAL);
    let command = Incoming {
        entry_point: EntryPoint::SlashCommand { is_private },
        ..interaction.to_incoming(number)
    };
    discord.gaps.hurry(command.room.chat.clone());
    if inbox.receive(vec![Event::Message(command)]).await == [Receipt::Quiet] {
        let response =
            Route::WebhookOriginalInteractionResponse { application_id: id(application_id), token };
        let _ = discord.rest.call_now::<IgnoredAny>(LightMethod::Delete, response, None).await;
    }
}

async fn take_press(
    discord: &Discord,
    inbox: &dyn Inbox,
    interaction: &Interaction,
    number: Sequence,
) {
    let Interaction { application_id, token, data, .. } = interaction;
    let post = async |route, body| {
        drop(discord.rest.call_now::<IgnoredAny>(LightMethod::Post, route, Some(body)).await)
    };
    let press = Incoming {
        text: String::new(),
        button: Some(data.custom_id.clone()),
        ..interaction.to_incoming(number)
    };
    let callback = Route::InteractionResponse { interaction_id: id(&interaction.id), token };
    discord.gaps.hurry(press.room.chat.clone());
    let ((), receipts) = futures_util::join!(
        post(callback, json!({ "type": ACKNOWLEDGEMENT })),
        inbox.receive(vec![Event::Message(press)])
    );
    if let [Receipt::Declined(words)] = &receipts[..] {
        let follow_up =
            Route::WebhookFollowupMessages { application_id: id(application_id), token };
        post(follow_up, json!({ "content": words, "flags": MessageFlags::EPHEMERAL })).await;
    }
}

/// Sends a part as the response to a command. Returns nothing if it must go as a plain message.
pub async fn respond(discord: &Discord, part: &Envelope, content: &str) -> Option<Sent> {
    let Token { application, secret, flags, first_part } = discord.tokens.for_part(part)?;
    let (application_id, token) = (id(&application), secret.as_str());
    let (method, route, flags) = match first_part.as_ref() == Some(&part.nonce) {
        true => (
            LightMethod::Patch,
            Route::WebhookOriginalInteractionResponse { application_id, token },
            MessageFlags::empty(),
        ),
        false => {
            (LightMethod::Post, Route::WebhookFollowupMessages { application_id, token }, flags)
        }
    };
    let body = json!({ "content": content, "allowed_mentions": no_pings(), "flags": flags | MessageFlags::SUPPRESS_EMBEDS });
    match discord.rest.call(method, route, Some(body)).await {
        Ok(message) => Some(delivered(&message)),
        Err(RestError::Refused { .. } | RestError::BadToken) => None,
        // An edit can be repeated safely, and a later part of a notice at little harm.
        Err(error) => Some(Sent::RefusedForNow(error.to_string())),
    }
}

impl Tokens {
    /// Keeps a token, and lets go of those that have expired.
    fn keep(&self, command: Sequence, token: Token) {
        let mut tokens = self.0.lock();
        *tokens = tokens.split_off(&Sequence(first_id_at(Time::now() - MINUTE * 15)));
        tokens.insert(command, token);
    }

    fn for_part(&self, part: &Envelope) -> Option<Token> {
        let mut tokens = self.0.lock();
        let token = tokens.get_mut(&Sequence(part.reply_to.as_ref()?.0.parse().ok()?))?;
        token.first_part.get_or_insert_with(|| part.nonce.clone());
        Some(token.clone())
    }
}

impl Interaction {
    fn to_incoming(&self, sequence: Sequence) -> Incoming {
        let member = self.member.as_ref();
        let user = member.map_or(&self.user, |member| &member.user);
        let argument =
            self.data.options.first().and_then(|option| option.value.as_str()).unwrap_or_default();
        Incoming {
            room: address(
                self.channel_id.as_ref().unwrap_or(&self.channel.id),
                self.guild_id.clone(),
            ),
            id: PlatformId(self.id.clone()),
            sequence,
            sent_at: Time::now(),
            sender: UserId(user.id.clone()),
            sender_name: user.name(member).into(),
            known_as: user.known_as(),
            language: self.locale.clone(),
            roles: member.map(|member| member.roles.clone()).unwrap_or_default(),
            parent: self.channel.thread_parent(),
            is_admin: member.is_some_and(|member| administers(&member.permissions)),
            addressed: true,
            text: format!("/{} {argument}", self.data.name),
            ..Incoming::default()
        }
    }
}
