//! One try at sending a part, and the waits between tries.

use std::pin::pin;

use serde_json::{Value, json};
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use super::{
    WhatsApp,
    graph::{self, GraphError},
    media,
};
use crate::{
    ids::{ChatId, Nonce, PlatformId},
    platform::{Content, Envelope, Memory, Pacer, Priority, Rate, Sent},
    support::time::SECOND,
};

pub struct Spacing {
    pacer: Pacer,
    /// Each chat's last send, and until when its next waits for that one's status.
    last_sends: Memory<(Nonce, Instant)>,
    settled: Memory<()>,
    has_settled: Notify,
    /// How often in a row each chat has been too fast.
    refusals: Memory<u32>,
}

impl Default for Spacing {
    fn default() -> Self {
        let (last_sends, settled, has_settled, refusals) = Default::default();
        Self {
            pacer: Pacer::new(Rate { sends: 80, per: SECOND }),
            last_sends,
            settled,
            has_settled,
            refusals,
        }
    }
}

impl Spacing {
    /// A phone may show messages out of order, unless each waits for the last to be delivered. One that is off never says so.
    pub async fn wait(&self, chat: &ChatId, priority: Priority) {
        if let Some((last, until)) = self.last_sends.get(&chat.0) {
            loop {
                let has_settled = pin!(self.has_settled.notified());
                if self.settled.get(&last.0).is_some()
                    || timeout_at(until, has_settled).await.is_err()
                {
                    break;
                }
            }
        }
        self.pacer.wait(chat, Default::default(), priority).await;
    }

    pub fn note_settled(&self, nonce: &Nonce) {
        self.settled.keep(&nonce.0, ());
        self.has_settled.notify_waiters();
    }
}

pub async fn send(whatsapp: &WhatsApp, to: &Envelope, content: Content<'_>) -> Sent {
    let (kind, fields) = match content {
        Content::File(file) => match media::upload(whatsapp, file).await {
            Ok(uploaded) => uploaded,
            // Whatever came of the upload, no message has left.
            Err(GraphError::NoAnswer(failure)) => return Sent::RefusedForNow(failure.to_string()),
            Err(error) => return refusal(whatsapp, &to.room.chat, error),
        },
        Content::Choices { buttons, .. } => {
            let buttons = buttons.iter().map(|button| json!({ "type": "reply", "reply": { "id": button.data, "title": button.label } }));
            (
                "interactive",
                json!({ "type": "button", "body": { "text": content.text() }, "action": { "buttons": Value::from_iter(buttons) } }),
            )
        }
        _ => ("text", json!({ "body": content.text(), "preview_url": false })),
    };
    let message = json!({ "messaging_product": "whatsapp", "recipient": to.room.chat, "biz_opaque_callback_data": to.nonce, "type": kind, kind: fields });
    match graph::read(
        whatsapp.api.post(&format!("{}/messages", whatsapp.config.number), &message).await,
    ) {
        Ok(accepted) => {
            whatsapp.spacing.refusals.forget(&to.room.chat.0);
            whatsapp
                .spacing
                .last_sends
                .keep(&to.room.chat.0, (to.nonce.clone(), Instant::now() + SECOND * 2));
            match accepted["messages"][0]["id"].as_str() {
                Some(id) => Sent::Delivered(vec![PlatformId(id.into())]),
                None => Sent::Unknown("WhatsApp's answer has no id".into()),
            }
        }
        Err(error) => refusal(whatsapp, &to.room.chat, error),
    }
}

fn refusal(whatsapp: &WhatsApp, chat: &ChatId, error: GraphError) -> Sent {
    let (Spacing { pacer, refusals, .. }, cause) = (&whatsapp.spacing, error.to_string());
    match error {
        GraphError::TooFastForPerson => {
            let before = refusals.get(&chat.0).unwrap_or(0);
            refusals.keep(&chat.0, before + 1);
            pacer.pause(Some(chat), SECOND * 4_u32.pow(before.min(3)));
        }
        GraphError::Busy(_) => pacer.pause(None, SECOND),
        GraphError::BadToken => {}
        GraphError::Refused(_) => return Sent::RefusedForGood(cause),
        GraphError::NoAnswer(failure) => return failure.into(),
    }
    Sent::RefusedForNow(cause)
}
