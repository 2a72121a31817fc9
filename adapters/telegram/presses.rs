//! A press of a button. It spins until it is acknowledged, and the acknowledgement may show a few words.

use futures_util::StreamExt;
use teloxide_core::{payloads::AnswerCallbackQuery, types::CallbackQueryId};

use super::{Telegram, wire::Press};
use crate::{
    ids::{ChatId, PlatformId, UserId},
    platform::{Address, Event, Inbox, Incoming, Receipt},
    support::time::Time,
};

/// Begins the id of a press.
const PRESS: &str = "press ";

/// The inbox, as Telegram's updates reach it: each press is acknowledged once it is stored.
pub async fn receive(telegram: &Telegram, inbox: &dyn Inbox, events: Vec<Event>) {
    let press_of = |event: &Event| match event {
        Event::Message(message) => message.id.0.strip_prefix(PRESS).map(String::from),
        _ => None,
    };
    let presses = Vec::from_iter(events.iter().map(press_of));
    for (press, receipt) in presses.into_iter().zip(inbox.receive(events).await) {
        let text = if let Receipt::Declined(words) = receipt { Some(words) } else { None };
        if let Some(id) = press {
            let _ = telegram.acknowledgements.try_send(AnswerCallbackQuery {
                text,
                ..AnswerCallbackQuery::new(CallbackQueryId(id))
            });
        }
    }
}

/// Sends the acknowledgements, so that no update waits for one.
pub async fn acknowledge(telegram: &Telegram) {
    let send = async |answer| drop(telegram.api.send(&answer).await);
    telegram.to_acknowledge.stream().for_each_concurrent(16, send).await;
}

impl Press {
    /// The core knows the rest of the room from the button.
    pub fn to_incoming(&self) -> Option<Incoming> {
        let (under, from) = (self.message.as_ref()?, &self.from);
        Some(Incoming {
            room: Address {
                is_group: under.is_in_group(),
                topic: under.topic(),
                ..Address::private(ChatId(under.chat.id.to_string()))
            },
            id: PlatformId(format!("{PRESS}{}", self.id)),
            sent_at: Time::from_seconds(Time::now().0 / 1000),
            sender: UserId(from.id.to_string()),
            sender_name: from.name(),
            known_as: from.known_as(),
            language: from.language_code.clone(),
            addressed: true,
            button: Some(self.data.clone()),
            ..Incoming::default()
        })
    }
}
