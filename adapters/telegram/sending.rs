//! One try at sending a part, and showing that the bot is at work.

use serde::Serialize;
use teloxide_core::{
    payloads::{SendChatAction, SendMessage},
    requests::Payload,
    types::{self as wire, ChatAction, LinkPreviewOptions, ParseMode, ReplyParameters, ThreadId},
};

use super::{
    Telegram,
    api::{ApiError, chat},
    html,
};
use crate::{
    ids::ChatId,
    platform::{Activity, Address, Event, Outgoing, Sent},
    render,
    time::SECOND,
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

/// `file` is a name and its content.
pub async fn send(telegram: &Telegram, part: &Outgoing, file: Option<(&str, &[u8])>) -> Sent {
    let new_id = telegram.new_ids.lock().get(&part.room.chat).cloned();
    // A message from before a move cannot be replied to.
    let reply_to =
        part.reply_to.and_then(|id| id.0.try_into().ok()).filter(|id| *id > 0 && new_id.is_none());
    let message = SendMessage {
        message_thread_id: thread(&part.room),
        business_connection_id: connection(&part.room),
        parse_mode: part.markup.as_ref().map(|_| ParseMode::Html),
        link_preview_options: Some(NO_PREVIEW),
        reply_parameters: reply_to
            .map(|id| ReplyParameters::new(wire::MessageId(id)).allow_sending_without_reply()),
        ..SendMessage::new(
            chat(new_id.as_ref().unwrap_or(&part.room.chat)),
            part.markup.as_ref().unwrap_or(&part.plain),
        )
    };
    let direct_messages_topic_id =
        part.room.topic.strip_prefix(DIRECT_TOPIC).and_then(|id| id.parse().ok());
    let message = SendToTopic { message, direct_messages_topic_id };
    let sent = match file {
        Some(file) => upload(telegram, &message, file).await,
        None => telegram.api.send(&message).await,
    };
    let Err(error) = sent else { return Sent::Delivered };
    let cause = error.to_string();
    match error {
        ApiError::Flood(wait) => telegram.pacer.pause(Some(&part.room.chat), wait),
        ApiError::Moved(to) => {
            telegram.new_ids.lock().insert(part.room.chat.clone(), to.clone());
            let _ = telegram.moves.0.send(Event::Moved { from: part.room.chat.clone(), to });
        }
        ApiError::Unreachable(_) | ApiError::BadToken => {}
        ApiError::Unknown(_) => return Sent::Unknown(cause),
        ApiError::Refused(words) if part.markup.is_some() && html::is_to_blame(&words) => {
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
    file: (&str, &[u8]),
) -> Result<(), ApiError> {
    let mut fields = serde_json::json!(message);
    if let Some(fields) = fields.as_object_mut() {
        fields.remove("link_preview_options");
        let caption = fields.remove("text").filter(|text| text != "");
        fields.extend(caption.map(|text| ("caption".into(), text)));
    }
    if infer::image::is_jpeg(file.1) || infer::image::is_png(file.1) {
        match telegram.api.upload("SendPhoto", &fields, "photo", file).await {
            Err(ApiError::Refused(_)) => {}
            outcome => return outcome,
        }
    }
    telegram.api.upload("SendDocument", &fields, "document", file).await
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
