//! Checks for `lullbot doctor`. None sends a message.

use serde_json::Value;

use super::{
    WhatsApp,
    graph::{self, GraphError},
};
use crate::{
    platform::Finding::{self, Failure, Fine, Warning},
    support::time::SECOND,
};

/// Says at the start which number it is, or that the token or the app's secret is refused.
pub async fn greet(whatsapp: &WhatsApp) {
    match number(whatsapp).await {
        Ok(number) => tracing::info!(
            "on WhatsApp as {}",
            number["display_phone_number"].as_str().unwrap_or_default()
        ),
        Err(error) => tracing::error!("{error}"),
    }
}

/// The proof shows that the app's secret is right too.
async fn number(whatsapp: &WhatsApp) -> Result<Value, GraphError> {
    let config = &whatsapp.config;
    let (fields, proof) = (
        "display_phone_number,webhook_configuration,health_status",
        config.sign(config.token.expose().as_bytes()),
    );
    graph::read(
        whatsapp
            .api
            .get(&format!("{}?fields={fields}&appsecret_proof={proof}", config.number))
            .await,
    )
    .map_err(|error| match error {
        GraphError::Refused(words) => GraphError::Refused(format!(
            "{words}; check whatsapp.phone_number_id and whatsapp.app_secret"
        )),
        other => other,
    })
}

pub async fn diagnose(whatsapp: &WhatsApp) -> Result<Vec<Finding>, GraphError> {
    let number = number(whatsapp).await?;
    let (health, shown) =
        (&number["health_status"], number["display_phone_number"].as_str().unwrap_or_default());
    let mut findings = vec![Fine(format!("the token and the app's secret are right for {shown}"))];
    findings.extend(match health["can_send_message"].as_str() {
        Some("BLOCKED") => Some(Failure("Meta has blocked this number's messages; WhatsApp Manager says why, often a missing way to pay".into())),
        Some("LIMITED") => Some(Warning("Meta limits this number's messages; WhatsApp Manager says why".into())),
        _ => None,
    });
    let account = health["entities"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|entity| entity["entity_type"] == "WABA");
    if let Some(account) = account.and_then(|account| account["id"].as_str())
        && graph::read(whatsapp.api.get(&format!("{account}/subscribed_apps")).await)?["data"][0]
            .is_null()
    {
        findings.push(Failure("no app is subscribed to this account, so no message comes; subscribe yours, on its Configuration page".into()));
    }
    // The most particular address is the one in use.
    let registered = ["phone_number", "whatsapp_business_account", "application"]
        .iter()
        .find_map(|level| number["webhook_configuration"][level].as_str());
    findings.push(match registered {
        Some(url) if whatsapp.config.hook.is_at(url) => Fine("the webhook is registered".into()),
        Some(_) => Warning("Meta sends this number's messages to another address; if that program is retired, enter whatsapp.webhook_url there".into()),
        None => Warning("no webhook is set yet; enter whatsapp.webhook_url on the app's Configuration page".into()),
    });
    findings.push(shake_hands(whatsapp).await);
    Ok(findings)
}

/// Does what Meta does when the address is entered.
async fn shake_hands(whatsapp: &WhatsApp) -> Finding {
    const CHALLENGE: &str = "1158201444";
    let (config, mut url) = (&whatsapp.config, whatsapp.config.hook.url.0.clone());
    url.query_pairs_mut().extend_pairs([
        ("hub.mode", "subscribe"),
        ("hub.challenge", CHALLENGE),
        ("hub.verify_token", config.verify_token.expose()),
    ]);
    let answer = async {
        crate::net::client_without_redirects(url.as_str())?
            .get(url)
            .timeout(SECOND * 10)
            .send()
            .await?
            .text()
            .await
    };
    match answer.await {
        Ok(text) if text == CHALLENGE => Fine("whatsapp.webhook_url leads to the running bot".into()),
        _ => Warning("whatsapp.webhook_url does not lead to a running bot; start it, and check the HTTPS in front of whatsapp.webhook_listen".into()),
    }
}
