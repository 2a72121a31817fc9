//! Fills in a quote of which the platform gave only the id.

use crate::{
    bot::Bot,
    ids::UserId,
    platform::{Attachment, Incoming, Quote},
    records::{conversations, media, messages, rooms, sends},
    store::{Result, Tx},
    support::time::DAY,
};

/// Returns nothing for a message that needs no such thing.
pub fn complete(tx: &Tx, bot: &Bot, message: &Incoming) -> Result<Option<Incoming>> {
    let Some(id) = message
        .quote
        .as_ref()
        .and_then(|quote| quote.id.as_ref())
        .filter(|_| bot.capabilities.quotes_by_id)
    else {
        return Ok(None);
    };
    let mut quote = Quote {
        id: Some(id.clone()),
        author: Some((UserId::default(), "someone".into())),
        ..Quote::default()
    };
    let room = rooms::find(tx, bot.id(), &message.room)?;
    if let Some(text) = sends::text_of(tx, bot.id(), &message.room.chat, id)? {
        (quote.author, quote.text) = (None, text);
    } else if let Some(stored) =
        room.map(|room| messages::find(tx, room, id)).transpose()?.flatten()
    {
        let author = conversations::get(tx, stored.conversation)?;
        let files = media::references(tx, stored.id)?.into_iter();
        quote.attachments = files
            .map(|(kind, name, reference)| Attachment::new(kind, &name, reference, None))
            .collect();
        (quote.author, quote.text) =
            (Some((UserId(author.person.id().into()), author.name)), stored.text);
    } else if sends::has_unnamed(tx, bot.id(), &message.room.chat, tx.now - DAY)? {
        quote.author = None;
    }
    Ok(Some(Incoming {
        addressed: message.addressed || quote.author.is_none(),
        is_for_others: message.is_for_others
            || quote.author.as_ref().is_some_and(|(author, _)| *author != message.sender),
        quote: Some(quote),
        ..message.clone()
    }))
}
