//! Checks for `lullbot doctor`. None opens a session, which would count against the day's limit.

use serenity::{all::Permissions, http::Route};

use super::{
    Discord,
    directory::{Channel, Guild},
    rest::{RestError, id},
    shards::{Application, Gateway, NO_CONTENT_INTENT},
};
use crate::platform::Finding::{self, Failure, Fine, Warning};

pub async fn diagnose(discord: &Discord) -> Vec<Finding> {
    let application: Application = match discord.rest.get(Route::Oauth2ApplicationCurrent).await {
        Ok(application) => application,
        Err(error @ RestError::BadToken) => return vec![Failure(error.to_string())],
        Err(error) => {
            return vec![Failure(format!("{error}; check the network, and discord.api_url"))];
        }
    };
    let intents = match application.reads_content() {
        true => Fine("the Message Content intent is on".into()),
        false => Warning(NO_CONTENT_INTENT.into()),
    };
    let sessions = match discord
        .rest
        .get::<Gateway>(Route::GatewayBot)
        .await
        .map(|gateway| gateway.session_start_limit)
    {
        Ok(starts) if starts.wait().is_zero() => {
            Fine(format!("{} of today's {} sessions are left", starts.remaining, starts.total))
        }
        Ok(starts) => Warning(format!(
            "only {} of today's sessions are left; find what keeps restarting the bot",
            starts.remaining
        )),
        Err(error) => Failure(format!("{error}; try again")),
    };
    let identity = format!(
        "the token is {}'s. To add it to a server: {}",
        application.name,
        application.invite_link()
    );
    vec![Fine(identity), intents, sessions]
}

/// `room` is a channel, or a whole server.
pub async fn diagnose_room(
    discord: &Discord,
    room: &str,
    operators: &[&str],
) -> Result<Vec<Finding>, RestError> {
    let channel: Channel = match discord.rest.get(Route::Channel { channel_id: id(room) }).await {
        Err(RestError::Refused { status: 404, .. }) => Channel::default(),
        found => found?,
    };
    let (server_id, me) = (channel.guild_id.as_deref().unwrap_or(room), &discord.config.me);
    let server: Guild = discord.rest.get(Route::Guild { guild_id: id(server_id) }).await?;
    let granted = server.permissions_in(
        &channel,
        me,
        &discord.member(server_id, me).await?.unwrap_or_default().roles,
    );
    let to_write = if channel.is_forum() {
        Permissions::SEND_MESSAGES_IN_THREADS
    } else {
        Permissions::SEND_MESSAGES
    };
    let missing =
        (Permissions::VIEW_CHANNEL | Permissions::READ_MESSAGE_HISTORY | to_write) - granted;
    let mut findings = vec![match missing.get_permission_names().join(", ") {
        names if names.is_empty() => Fine(format!("the bot may read and write in room {room}")),
        names => Failure(format!(
            "in room {room} the bot lacks: {names}; allow that in the channel's permissions"
        )),
    }];
    if !discord.rest.get::<Application>(Route::Oauth2ApplicationCurrent).await?.reads_content() {
        findings.push(Failure(format!(
            "without the Message Content intent, the bot would talk over people in room {room}"
        )));
    }
    for operator in operators {
        findings.push(match server.role(operator) {
            Some(role) if role.mentionable || granted.mention_everyone() => {
                Fine(format!("those with the role {} are operators in room {room}", role.name))
            }
            Some(role) => Failure(format!(
                "the role {} cannot be pinged; turn on \"Allow anyone to @mention this role\", or give the bot \"Mention @everyone, @here and All Roles\"",
                role.name
            )),
            None if discord.member(server_id, operator).await?.is_some() => continue,
            None => Failure(format!("the operator {operator} of room {room} is neither a role nor a member of its server")),
        });
    }
    Ok(findings)
}
