//! One try at sending a part: as a reply if it has a token, and otherwise as a push with a retry key.

use reqwest::Method;
use serde_json::{Map, Value, json};

use super::{Line, webhook};
use crate::{
    ids::{Nonce, PlatformId},
    platform::{Content, Envelope, Pinged, ReplyToken, Sent, api::ApiAnswer},
    support::time::{MINUTE, SECOND, Time},
};

pub async fn send(line: &Line, to: &Envelope, content: Content<'_>) -> Sent {
    let Some(mut messages) = messages(line, content) else {
        return Sent::RefusedForGood("LINE takes only pictures, and no other files".into());
    };
    let quoted = to.reply_to.as_ref().map(|id| id.0.as_str());
    if let Some((token, first)) = quoted
        .and_then(|id| line.quote_tokens.get(id))
        .zip(messages.iter_mut().find(|message| message["text"].is_string()))
    {
        first["quoteToken"] = token.into();
    }
    let answer = match &to.reply_token {
        Some(ReplyToken { token, .. }) => {
            line.api
                .post("message/reply", &json!({ "replyToken": token, "messages": messages }))
                .await
        }
        None => {
            let push = json!({ "to": to.room.chat, "messages": messages });
            line.api
                .call(Method::POST, "message/push", |request| {
                    request.header("X-Line-Retry-Key", retry_key(&to.nonce)).json(&push)
                })
                .await
        }
    };
    let ApiAnswer { status, body } = match answer {
        Ok(answer) => answer,
        Err(failure) => return failure.into(),
    };
    let words = body["message"].as_str().unwrap_or_default();
    let cause = format!("LINE answered {status}: {words}");
    match (status, &to.reply_token) {
        // 409 says that an earlier try with this key has arrived.
        (200 | 409, _) => {
            let sent = body["sentMessages"].as_array().into_iter().flatten();
            Sent::Delivered(
                sent.map(|sent| {
                    PlatformId(
                        sent["id"].as_str().map_or_else(|| sent["id"].to_string(), String::from),
                    )
                })
                .collect(),
            )
        }
        (400, Some(token)) if words.contains("reply token") => after_invalid_token(to, token),
        (400, _) if body["details"].to_string().contains("quoteToken") => {
            line.quote_tokens.forget(quoted.unwrap_or_default());
            Sent::RefusedForNow(cause)
        }
        (429, _) if words.contains("monthly limit") => Sent::RefusedForGood(cause),
        (429, _) => {
            line.pacer.pause(Some(&to.room.chat), SECOND);
            Sent::RefusedForNow(cause)
        }
        (401, _) => Sent::RefusedForNow(format!("{cause}; check line.token")),
        (400..500, _) => Sent::RefusedForGood(cause),
        _ => Sent::Unknown(cause),
    }
}

/// A used token and a lapsed one get the same answer. After a try in doubt, its age tells which it is.
fn after_invalid_token(to: &Envelope, token: &ReplyToken) -> Sent {
    match to.doubted_since {
        None => Sent::RefusedToken,
        Some(_) if Time::now().since(Time(token.received_at)) < MINUTE => {
            Sent::Delivered(Vec::new())
        }
        Some(_) => Sent::UnknownForGood("its reply token was used, or has lapsed".into()),
    }
}

/// The part's nonce in the form of a UUID, so that it is the same after a crash.
fn retry_key(nonce: &Nonce) -> String {
    let digits = format!("{:0>30}", nonce.0);
    let part = |from, to| digits.get(from..to).unwrap_or_default();
    format!("{}-{}-4{}-8{}-{}", part(0, 8), part(8, 12), part(12, 15), part(15, 18), part(18, 30))
}

/// Returns nothing for a file that is no picture.
fn messages(line: &Line, content: Content) -> Option<Vec<Value>> {
    let text = json!({ "type": "text", "text": content.text() });
    Some(match content {
        Content::Text(_) => vec![text],
        // A tap comes back as an ordinary message.
        Content::Choices { buttons, .. } => {
            let items = buttons.iter().map(|button| json!({ "type": "action", "action": { "type": "message", "label": button.label, "text": button.typed } }));
            vec![
                json!({ "type": "text", "text": content.text(), "quickReply": { "items": Vec::from_iter(items) } }),
            ]
        }
        Content::File(file) => {
            let url =
                infer::is_image(file.bytes).then(|| webhook::address_of_picture(line, file.key))?;
            let image =
                json!({ "type": "image", "originalContentUrl": url, "previewImageUrl": url });
            (!file.caption.is_empty()).then_some(text).into_iter().chain([image]).collect()
        }
        Content::Ping { text, whom } => vec![ping(text, whom)],
        Content::Bundle(contents) => contents
            .iter()
            .map(|content| messages(line, *content))
            .collect::<Option<Vec<_>>>()?
            .concat(),
    })
}

fn ping(text: &str, whom: &[Pinged]) -> Value {
    let mention = |(at, pinged): (usize, &Pinged)| {
        (
            format!("p{at}"),
            json!({ "type": "mention", "mentionee": { "type": "user", "userId": pinged.id } }),
        )
    };
    let substitution = Map::from_iter(whom.iter().enumerate().map(mention));
    let blanks = String::from_iter(substitution.keys().map(|key| format!("{{{key}}} ")));
    json!({ "type": "textV2", "text": blanks + &text.replace('{', "{{").replace('}', "}}"), "substitution": substitution })
}
