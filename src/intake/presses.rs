//! Turns a button's press, or a number typed below a list of choices, into the message that it stands for.

use crate::{
    bot::Bot,
    ids::Nonce,
    platform::{Address, EntryPoint, Incoming},
    records::{
        Purpose, SentPart, conversations,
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
        None => by_number(tx, bot, message)?,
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
            let entry_point =
                if message.button.is_some() { EntryPoint::Choice } else { message.entry_point };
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

/// A number that is itself one of the labels means that label.
fn by_number(tx: &Tx, bot: &Bot, message: &Incoming) -> Result<Option<(Offer, u32)>> {
    let Ok(number @ 1..=10) = message.text.trim().trim_end_matches('.').parse::<u32>() else {
        return Ok(None);
    };
    let Some(room) = rooms::find(tx, bot.id(), &message.room)? else { return Ok(None) };
    let Some(id) = conversations::find(tx, room, &bot.id().subject(&message.sender))? else {
        return Ok(None);
    };
    let latest = offers::unanswered(tx, id)?
        .into_iter()
        .find(|offer| !matches!(offer.purpose, Purpose::Relay { .. }));
    let is_meant = |Offer { choices, .. }: &Offer| {
        choices.is_listed
            && number as usize <= choices.labels.len()
            && !choices.labels.contains(&number.to_string())
    };
    Ok(latest.filter(is_meant).map(|offer| (offer, number - 1)))
}
