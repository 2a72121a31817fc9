//! Checks for `lullbot doctor`. None polls, which would disturb a running bot.

use teloxide_core::{payloads::GetChat, types::ChatId};

use super::{Telegram, api, webhook};
use crate::{
    ids::{self, UserId},
    platform::Finding::{self, Failure, Fine, Warning},
};

pub const PRIVACY_MODE: &str = "privacy mode is on, so in groups the bot hears only commands and \
    replies. Send /setprivacy to @BotFather, choose Disable, and add the bot to the group again";

pub async fn diagnose(telegram: &Telegram) -> Vec<Finding> {
    let me = match telegram.api.me().await {
        Ok(me) => me,
        Err(error @ api::ApiError::BadToken) => return vec![Failure(error.to_string())],
        Err(error) => {
            return vec![Failure(format!("{error}; check the network, and telegram.api_url"))];
        }
    };
    let privacy = match me.can_read_all_group_messages {
        true => Fine("privacy mode is off, so the bot hears whole bursts in groups".into()),
        false => Warning(PRIVACY_MODE.into()),
    };
    let hook = match (telegram.api.webhook().await, &telegram.config.webhook) {
        (Err(error), _) => Failure(format!("{error}; try again")),
        (Ok(set), None) if set.url.is_empty() => Fine("no webhook is set, so polling works".into()),
        (Ok(_), None) => Failure(format!(
            "{}. One that lullbot set is removed at its next start",
            webhook::LEFT_SET
        )),
        (Ok(set), Some(ours)) if set.url != ours.url.0.as_str() => Warning(
            "telegram.webhook_url is not registered yet; starting the bot registers it".into(),
        ),
        (Ok(set), Some(_)) => match set.last_error_message.filter(|_| set.pending_update_count > 0)
        {
            Some(cause) => Failure(format!(
                "Telegram cannot deliver to the webhook ({cause}); check the proxy in front of telegram.webhook_listen"
            )),
            None => Fine("the webhook is registered".into()),
        },
    };
    let mut findings = vec![Fine(format!("the token is @{}'s", me.username)), privacy, hook];
    if let Some(operators) = telegram.config.operators
        && let Err(error) = telegram.api.send(&GetChat::new(ChatId(operators))).await
    {
        findings.push(Warning(format!(
            "handoff.to cannot be reached ({error}); add the bot to that group, or have that person send it /start"
        )));
    }
    findings
}

pub async fn diagnose_room(telegram: &Telegram, id: &str, operators: &[&str]) -> Vec<Finding> {
    let (Ok(me), group) = (telegram.api.me().await, ids::ChatId(id.into())) else {
        return Vec::new();
    };
    let status = async |user: &str| {
        let status = telegram.api.status(&group, &UserId(user.into())).await;
        status.ok().filter(|status| !["left", "kicked"].contains(&&**status))
    };
    let mut findings = vec![match status(&me.id.to_string()).await.as_deref() {
        None => {
            return vec![Failure(format!(
                "the bot is not in room {id}; add it there, and check the id with /id"
            ))];
        }
        Some("restricted") => {
            Warning(format!("the bot is restricted in room {id}; check that it may write there"))
        }
        Some("member") if !me.can_read_all_group_messages => {
            Failure(format!("in room {id} the bot would talk over people, since {PRIVACY_MODE}"))
        }
        Some(_) => Fine(format!("the bot hears all that is said in room {id}")),
    }];
    for operator in operators {
        if status(operator).await.is_none() {
            findings.push(Warning(format!(
                "the operator {operator} is not found in room {id}, so no ping reaches them"
            )));
        }
    }
    findings
}
