//! Checks for `lullbot doctor`. None opens a session, which would count against the day's limit.

use serenity::http::Route;

use super::{
    Discord,
    rest::RestError,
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
