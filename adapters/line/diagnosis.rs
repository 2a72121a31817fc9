//! Checks for `lullbot doctor`. None changes the channel's settings.

use serde_json::{Value, json};

use super::Line;
use crate::platform::{
    Finding::{self, Failure, Fine, Warning},
    api::{ApiAnswer, NoAnswer},
};

/// Says at the start whose token it is, or that it is refused.
pub async fn greet(line: &Line) {
    match body(line.api.get("info").await) {
        Ok(info) => tracing::info!("on LINE as {}", info["basicId"].as_str().unwrap_or_default()),
        Err(cause) => tracing::error!("{cause}"),
    }
}

pub async fn diagnose(line: &Line) -> Result<Vec<Finding>, String> {
    let info = body(line.api.get("info").await)?;
    let name = |key: &str| info[key].as_str().unwrap_or_default();
    let mut findings = vec![
        Fine(format!("the token is {}'s ({})", name("displayName"), name("basicId"))),
        check_webhook(line).await,
    ];
    if info["chatMode"] == "chat" {
        findings.push(Warning("staff can chat in LINE's own screen, where the bot cannot see them and answers too; have them use handoff.to".into()));
    }
    let (quota, used) = (
        body(line.api.get("message/quota").await)?,
        body(line.api.get("message/quota/consumption").await)?,
    );
    findings.extend(quota["value"].as_i64().map(|most| match most - used["totalUsage"].as_i64().unwrap_or(0) {
        ..=0 => Warning("this month's pushes are used up, so only replies within a minute arrive; operators' answers and alerts may not".into()),
        left => Fine(format!("{left} of this month's {most} pushes are left")),
    }));
    findings.push(Warning("LINE does not tell us two settings: check that Webhook redelivery is on, and auto-reply messages are off".into()));
    Ok(findings)
}

async fn check_webhook(line: &Line) -> Finding {
    let set = body(line.api.get("channel/webhook/endpoint").await).unwrap_or_default();
    match set["endpoint"].as_str().unwrap_or_default() {
        "" => {
            return Warning(
                "no webhook is set yet; enter line.webhook_url on the channel's Messaging API tab"
                    .into(),
            );
        }
        other if !line.config.hook.is_at(other) => {
            return Warning("LINE sends this channel's messages to another address; if that program is retired, enter line.webhook_url there".into());
        }
        _ if set["active"] != true => {
            return Failure(
                "Use webhook is off; turn it on, on the channel's Messaging API tab".into(),
            );
        }
        _ => {}
    }
    match body(line.api.post("channel/webhook/test", &json!({})).await) {
        Ok(test) if test["success"] == true => Fine("LINE's test reaches the bot".into()),
        Ok(test) if test["statusCode"] == 401 => {
            Failure("the bot refuses LINE's signature; copy line.secret again".into())
        }
        Ok(test) => Warning(format!(
            "LINE's test did not reach the bot ({}); start it, and check the HTTPS in front of line.webhook_listen",
            test["reason"]
        )),
        Err(cause) => Warning(cause),
    }
}

fn body(answer: Result<ApiAnswer, NoAnswer>) -> Result<Value, String> {
    match answer
        .map_err(|failure| format!("LINE: {failure}; check the network, and line.api_url"))?
    {
        ApiAnswer { status: 200, body } => Ok(body),
        ApiAnswer { status: 401, .. } => {
            Err("LINE rejected the token; issue a long-lived one, and set line.token".into())
        }
        ApiAnswer { status, body } => {
            Err(format!("LINE answered {status}: {}", body["message"].as_str().unwrap_or_default()))
        }
    }
}
