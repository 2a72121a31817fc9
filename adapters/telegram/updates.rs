//! Telegram's updates, in the core's words.

use teloxide_core::types::AllowedUpdate;

use super::{
    Telegram, business,
    wire::{Me, Update},
};
use crate::{
    ids::{ChatId, Revision},
    platform::{
        Attachment, Event, Inbox,
        json::{self, Read},
    },
};

pub const ALLOWED_UPDATES: [AllowedUpdate; 9] = [
    AllowedUpdate::CallbackQuery,
    AllowedUpdate::Message,
    AllowedUpdate::EditedMessage,
    AllowedUpdate::ChannelPost,
    AllowedUpdate::EditedChannelPost,
    AllowedUpdate::BusinessConnection,
    AllowedUpdate::BusinessMessage,
    AllowedUpdate::EditedBusinessMessage,
    AllowedUpdate::DeletedBusinessMessages,
];

/// Returns nothing for an update that is of no concern to the bot.
pub async fn translate(
    telegram: &Telegram,
    me: &Me,
    inbox: &dyn Inbox,
    update: &str,
) -> Vec<Event> {
    let Some(Read { value: mut update, is_whole }) = json::read::<Update>(update) else {
        return vec![Event::Garbled];
    };
    if let Some(press) = update.callback_query.take() {
        return Vec::from_iter(press.to_incoming().map(Event::Message));
    }
    if let Some(connection) = &update.business_connection {
        telegram.connections.learn(connection);
        return Vec::from_iter(connection.to_event());
    }
    if let Some(deleted) = &update.deleted_business_messages {
        let connection = business::connection(telegram, &deleted.business_connection_id).await;
        return connection.map(|connection| connection.deletions(deleted)).unwrap_or_default();
    }
    // The bot takes part in no channel but the operators'.
    for post in [&mut update.channel_post, &mut update.edited_channel_post] {
        post.take_if(|post| Some(post.chat.id) != telegram.config.operators);
    }
    let Some(mut event) = read(me, update, is_whole) else { return Vec::new() };
    if let Event::Message(message) | Event::Edit(message) = &mut event
        && let Some(via) = &message.room.via
    {
        match business::connection(telegram, via).await {
            Some(connection) if connection.may_reply() => {
                message.room = connection.room(message.room.chat.clone())
            }
            other => return Vec::from_iter(other.and_then(|connection| connection.to_event())),
        }
    }
    if let Event::Message(message) = &mut event
        && message.room.is_group
        && !message.is_admin
        && inbox.needs_admin_status(message)
    {
        message.is_admin = telegram.api.is_admin(&message.room.chat, &message.sender).await;
    }
    vec![event]
}

fn read(me: &Me, update: Update, is_whole: bool) -> Option<Event> {
    let new = update.message.or(update.channel_post).or(update.business_message);
    let is_edit = new.is_none();
    let message = new
        .or(update.edited_message)
        .or(update.edited_channel_post)
        .or(update.edited_business_message);
    let Some(message) = message.filter(|message| is_whole || message.author().is_some()) else {
        return (!is_whole).then_some(Event::Garbled);
    };
    let chat = |id: i64| ChatId(id.to_string());
    match (message.migrate_to_chat_id, message.migrate_from_chat_id) {
        (Some(to), _) => return Some(Event::Moved { from: chat(message.chat.id), to: chat(to) }),
        (_, Some(from)) => {
            return Some(Event::Moved { from: chat(from), to: chat(message.chat.id) });
        }
        _ => {}
    }
    // A live location moves every few seconds, and that corrects no question.
    if is_edit && message.rest.contains_key("location") {
        return None;
    }
    let mut incoming = message.to_incoming(me)?;
    incoming.attachments.extend((!is_whole).then(Attachment::unreadable_part));
    if is_edit {
        // Dates are whole seconds. Within one, the update's number tells the order.
        let date = message.edit_date.unwrap_or(message.date).clamp(0, 1 << 40);
        incoming.revision = Revision(date << 20 | update.update_id & 0xf_ffff);
        return Some(Event::Edit(incoming));
    }
    Some(Event::Message(incoming))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::platform::Incoming;

    fn translated(fields: Value) -> Option<Incoming> {
        let mut message = json!({ "message_id": 1, "chat": { "id": -5, "type": "supergroup" }, "from": { "id": 2 } });
        message.as_object_mut()?.extend(fields.as_object()?.clone());
        let me = Me { id: 700, username: "my_bot".into(), can_read_all_group_messages: true };
        match json::read(&json!({ "message": message }).to_string())
            .map_or(Some(Event::Garbled), |update| read(&me, update.value, update.is_whole))?
        {
            Event::Message(message) => Some(message),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn what_a_message_says_and_whether_to_the_bot() {
        let ours =
            json!({ "message_id": 0, "chat": { "id": -5 }, "from": { "id": 700, "is_bot": true } });
        let link = json!([{ "type": "text_link", "url": "https://example.org" }]);
        for (fields, expected) in [
            (json!({ "text": "hi", "chat": { "id": 2, "type": "private" } }), Some(("hi", true))),
            (
                json!({ "text": "hi", "chat": { "id": 2, "type": 7 }, "from": 7 }),
                Some(("hi", true)),
            ),
            (json!({ "text": "hi" }), Some(("hi", false))),
            (json!({ "caption": "@my_bot look" }), Some(("look", true))),
            (json!({ "text": "why?", "reply_to_message": ours }), Some(("why?", true))),
            (
                json!({ "text": "here", "entities": link }),
                Some(("here\n[Link: https://example.org]", false)),
            ),
            (json!({ "text": "/new@other_bot" }), None),
            (json!({ "text": "beep", "from": { "id": 3, "is_bot": true } }), None),
            (json!({ "new_chat_members": [] }), None),
        ] {
            let got = translated(fields.clone());
            assert_eq!(
                got.as_ref().map(|message| (&*message.text, message.addressed)),
                expected,
                "{fields}"
            );
        }
    }
}
