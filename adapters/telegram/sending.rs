//! One try at sending a part, and showing that the bot is at work.

use serde::Serialize;
use teloxide_core::{
    payloads::{SendChatAction, SendMessage},
    requests::Payload,
    types::{
        ChatAction, InlineKeyboardButton, LinkPreviewOptions, ParseMode, ReplyMarkup,
        ReplyParameters, ThreadId, {self as wire},
    },
};

use super::{
    Telegram,
    api::{ApiError, chat},
    html,
};
use crate::{
    ids::{ChatId, PlatformId},
    platform::{Activity, Address, Button, Content, Envelope, Event, Sent},
    render,
    support::time::SECOND,
};

/// Begins the topic of a person's direct messages to a channel, which is no forum's topic.
pub const DIRECT_TOPIC: &str = "direct ";

/// Telegram would fetch a link that a model was talked into writing.
const NO_PREVIEW: LinkPreviewOptions = LinkPreviewOptions {
    is_disabled: true,
    url: None,
    prefer_small_media: false,
    prefer_large_media: false,
    show_above_text: false,
};

/// It is newer than teloxide.
#[derive(Serialize)]
struct SendMessageDraft<'a> {
    chat_id: wire::ChatId,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_thread_id: Option<ThreadId>,
    draft_id: u8,
    text: &'a str,
    parse_mode: ParseMode,
}

/// Its last field is newer than teloxide.
#[derive(Serialize)]
struct SendToTopic {
    #[serde(flatten)]
    message: SendMessage,
    #[serde(skip_serializing_if = "Option::is_none")]
    direct_messages_topic_id: Option<i64>,
}

impl Payload for SendToTopic {
    type Output = wire::Message;
    const NAME: &'static str = SendMessage::NAME;
}

impl Payload for SendMessageDraft<'_> {
    type Output = wire::True;
    const NAME: &'static str = "SendMessageDraft";
}

pub async fn send(telegram: &Telegram, to: &Envelope, content: Content<'_>) -> Sent {
    let new_id = telegram.new_ids.lock().get(&to.room.chat).cloned();
    // A message from before a move cannot be replied to.
    let reply_to =
        to.reply_to.as_ref().and_then(|id| id.0.parse().ok()).filter(|_| new_id.is_none());
    let (text, is_html) = match content {
        Content::Ping { text, whom } => (html::ping(text, whom), true),
        _ => (content.text().to_owned(), content.has_markup()),
    };
    let message = SendMessage {
        message_thread_id: thread(&to.room),
        business_connection_id: connection(&to.room),
        parse_mode: is_html.then_some(ParseMode::Html),
        link_preview_options: Some(NO_PREVIEW),
        reply_markup: keyboard(content.buttons()),
        reply_parameters: reply_to
            .map(|id| ReplyParameters::new(wire::MessageId(id)).allow_sending_without_reply()),
        ..SendMessage::new(chat(new_id.as_ref().unwrap_or(&to.room.chat)), text)
    };
    let direct_messages_topic_id =
        to.room.topic.strip_prefix(DIRECT_TOPIC).and_then(|id| id.parse().ok());
    let message = SendToTopic { message, direct_messages_topic_id };
    let sent = match content {
        Content::File(file) => upload(telegram, &message, file.name, file.bytes).await,
        _ => telegram.api.send(&message).await,
    };
    let error = match sent {
        Ok(sent) => {
            return Sent::Delivered(Vec::from_iter(
                sent.get("message_id").map(|id| PlatformId(id.to_string())),
            ));
        }
        Err(error) => error,
    };
    let cause = error.to_string();
    match error {
        ApiError::Flood(wait) => telegram.pacer.pause(Some(&to.room.chat), wait),
        ApiError::Moved(new) => {
            telegram.new_ids.lock().insert(to.room.chat.clone(), new.clone());
            let _ = telegram.moves.send(Event::Moved { from: to.room.chat.clone(), to: new });
        }
        ApiError::Unreachable(_) | ApiError::BadToken => {}
        ApiError::Unknown(_) => return Sent::Unknown(cause),
        ApiError::Refused(words) if content.has_markup() && html::is_to_blame(&words) => {
            return Sent::RefusedMarkup;
        }
        ApiError::Refused(_) => return Sent::RefusedForGood(cause),
    }
    Sent::RefusedForNow(cause)
}

/// Sends a file in the message's place, with its text as the caption. A picture that Telegram does
/// not take as a photo, for its size or its shape, goes as a document.
async fn upload(
    telegram: &Telegram,
    message: &SendToTopic,
    name: &str,
    bytes: &[u8],
) -> Result<serde_json::Value, ApiError> {
    let mut fields = serde_json::json!(message);
    if let Some(fields) = fields.as_object_mut() {
        fields.remove("link_preview_options");
        let caption = fields.remove("text").filter(|text| text != "");
        fields.extend(caption.map(|text| ("caption".into(), text)));
    }
    if infer::image::is_jpeg(bytes) || infer::image::is_png(bytes) {
        match telegram.api.upload("SendPhoto", &fields, "photo", name, bytes).await {
            Err(ApiError::Refused(_)) => {}
            outcome => return outcome,
        }
    }
    telegram.api.upload("SendDocument", &fields, "document", name, bytes).await
}

/// Each button has a row of its own, where its label is not cut.
fn keyboard(buttons: &[Button]) -> Option<ReplyMarkup> {
    let rows =
        buttons.iter().map(|button| [InlineKeyboardButton::callback(&button.label, &button.data)]);
    (!buttons.is_empty()).then(|| ReplyMarkup::inline_kb(rows))
}

fn connection(room: &Address) -> Option<wire::BusinessConnectionId> {
    room.via.clone().map(wire::BusinessConnectionId)
}

pub async fn show(telegram: &Telegram, room: &Address, activity: Activity<'_>) {
    let (api, chat_id, message_thread_id) = (&telegram.api, chat(&room.chat), thread(room));
    // A wait that is named for these holds back no message.
    let pause = ChatId(format!("activity in {}", room.chat));
    if telegram.pacer.is_paused(&pause) {
        return;
    }
    let shown: Result<wire::True, _> = match activity {
        Activity::Typing => {
            api.call(
                &SendChatAction {
                    message_thread_id,
                    business_connection_id: connection(room),
                    ..SendChatAction::new(chat_id, ChatAction::Typing)
                },
                SECOND * 4,
            )
            .await
        }
        Activity::Preview(text) => {
            let last = render::answer(&html::Html, text, &[]).pop();
            let Some(text) = &last.and_then(|piece| piece.markup) else { return };
            let draft = SendMessageDraft {
                chat_id,
                message_thread_id,
                draft_id: 1,
                text,
                parse_mode: ParseMode::Html,
            };
            api.call(&draft, SECOND * 4).await
        }
        Activity::Answering(_) | Activity::Calling(_) | Activity::Dropped => return,
    };
    if let Err(ApiError::Flood(wait)) = shown {
        telegram.pacer.pause(Some(&pause), wait);
    }
}

fn thread(room: &Address) -> Option<ThreadId> {
    room.topic.parse().ok().map(|topic| ThreadId(wire::MessageId(topic)))
}
