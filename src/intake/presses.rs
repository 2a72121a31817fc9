//! Turns a button's press, or a number typed below a list of choices, into the message that it stands for.

use crate::{
    bot::Bot,
    ids::Nonce,
    platform::{Address, EntryPoint, Incoming},
    records::{
        Purpose, SentPart,
        bodies::Choices,
        conversations,
        offers::{self, Offer},
        rooms,
    },
    store::{Result, Tx},
};

pub struct Press {
    pub message: Incoming,
    pub meaning: Meaning,
}

pub enum Meaning {
    Choice {
        nonce: Nonce,
        button: u32,
    },
    /// An operator's yes or no, which counts as a reply to that relay.
    Decision(SentPart),
    /// It is not theirs to press, or no longer on record.
    Declined,
}

/// Returns nothing for an ordinary message.
pub fn read(tx: &Tx, bot: &Bot, message: &Incoming) -> Result<Option<Press>> {
    let typed_data =
        ["/approve ", "/refuse "].iter().find_map(|command| message.text.strip_prefix(command));
    let pressed = match message.button.as_deref().or(typed_data) {
        Some(data) => by_data(tx, data)?,
        None => by_typing(tx, bot, message)?,
    };
    let press = |message, meaning| Ok(Some(Press { message, meaning }));
    let Some((Offer { nonce, conversation, purpose, choices }, button)) = pressed else {
        // A button of another program's may come with its label, which is then all that it means.
        let is_bare = message.button.is_some() && message.text.is_empty();
        return if is_bare { press(message.clone(), Meaning::Declined) } else { Ok(None) };
    };
    if let Purpose::Relay { .. } = purpose {
        let text = if button == 0 { "/approve" } else { "/refuse" }.into();
        return press(
            Incoming { text, quote: None, ..message.clone() },
            Meaning::Decision(SentPart { conversation, purpose, turn: None }),
        );
    }
    let asked = conversations::get(tx, conversation)?;
    let is_here = asked.address.chat == message.room.chat
        || asked.former_chat.as_ref() == Some(&message.room.chat);
    match choices
        .labels
        .get(button as usize)
        .filter(|_| is_here && asked.person == bot.id().subject(&message.sender))
    {
        None => press(message.clone(), Meaning::Declined),
        Some(label) => {
            let room = Address {
                via: message.room.via.clone().or(asked.address.via.clone()),
                ..asked.address
            };
            let entry_point = if message.button.is_some() || message.text == *label {
                EntryPoint::Choice
            } else {
                message.entry_point
            };
            let chosen = Incoming {
                text: label.clone(),
                room,
                entry_point,
                addressed: true,
                quote: None,
                typed: None,
                ..message.clone()
            };
            press(chosen, Meaning::Choice { nonce, button })
        }
    }
}

fn by_data(tx: &Tx, data: &str) -> Result<Option<(Offer, u32)>> {
    let Some((nonce, Ok(button))) =
        data.split_once(':').map(|(nonce, button)| (nonce, button.parse()))
    else {
        return Ok(None);
    };
    Ok(offers::get(tx, &Nonce(nonce.into()))?.map(|offer| (offer, button)))
}

/// A number below a list, or a label where a press comes as its text. A number that is itself one of the labels means that label.
fn by_typing(tx: &Tx, bot: &Bot, message: &Incoming) -> Result<Option<(Offer, u32)>> {
    let number = message
        .text
        .trim()
        .trim_end_matches('.')
        .parse::<usize>()
        .ok()
        .filter(|number| (1..=10).contains(number));
    if number.is_none() && !bot.capabilities.presses_are_typed {
        return Ok(None);
    }
    let Some(room) = rooms::find(tx, bot.id(), &message.room)? else { return Ok(None) };
    let Some(id) = conversations::find(tx, room, &bot.id().subject(&message.sender))? else {
        return Ok(None);
    };
    let latest = offers::unanswered(tx, id)?
        .into_iter()
        .find(|offer| !matches!(offer.purpose, Purpose::Relay { .. }));
    let meant = |Choices { labels, is_listed }: &Choices| match labels
        .iter()
        .position(|label| *label == message.text.trim())
    {
        Some(at) => bot.capabilities.presses_are_typed.then_some(at),
        None => {
            number.filter(|number| *is_listed && *number <= labels.len()).map(|number| number - 1)
        }
    };
    Ok(latest.and_then(|offer| meant(&offer.choices).map(|at| (offer, at as u32))))
}
