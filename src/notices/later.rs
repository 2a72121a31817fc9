//! What an agent says outside a turn. It leaves as a notice does, and enters the history once it is delivered.

use super::MOST_NOTICES;
use crate::{
    bot::access,
    ids::Label,
    layout::Layout,
    records::{Body, Purpose, agent_calls, conversations, messages, outbox},
    settings::Settings,
    store::{Lock, Result, Tx},
};

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum LaterRefusal {
    #[error("there is no conversation with this label; use the `conversation` of a call")]
    Unknown,
    #[error("this person has no access")]
    Denied,
    #[error("this conversation is with people, and the bot says nothing in it")]
    WithPeople,
    #[error("{MOST_NOTICES} messages are waiting to be sent in this conversation")]
    TooMany,
    #[error("this idempotency key was used for a different message")]
    KeyReused,
}

pub struct LaterMessage {
    /// Markdown. With a layout, it tells all of that in words.
    pub text: String,
    pub layout: Option<Layout>,
    pub digest: String,
}

/// The same key and message again is a retry, and sends nothing.
pub fn send(
    tx: &Tx,
    settings: &Settings,
    label: &str,
    LaterMessage { text, layout, digest }: &LaterMessage,
    key: Option<&str>,
) -> Result<Result<(), LaterRefusal>> {
    let Some(id) = conversations::with_label(tx, &Label::as_written(label))? else {
        return Ok(Err(LaterRefusal::Unknown));
    };
    tx.lock(Lock::Conversation(id))?;
    if let Some(earlier) = key.map(|key| agent_calls::sent_with(tx, id, key)).transpose()?.flatten()
    {
        return Ok(if earlier == *digest { Ok(()) } else { Err(LaterRefusal::KeyReused) });
    }
    let conversation = conversations::get(tx, id)?;
    let (person, room) = (&conversation.person, &conversation.address);
    if !person.is_local()
        && !access::by_the_rules(tx, &settings.access, person, room, &conversation.places())?
            .is_admitted()
    {
        return Ok(Err(LaterRefusal::Denied));
    }
    if conversation.is_with_people {
        return Ok(Err(LaterRefusal::WithPeople));
    }
    if outbox::waiting_notices(tx, id, "")?.0 >= MOST_NOTICES {
        return Ok(Err(LaterRefusal::TooMany));
    }
    let reply_to = if room.is_group { messages::last_question(tx, id)? } else { None };
    layout.iter().try_for_each(|layout| layout.store_files(tx, id))?;
    let body = Body::answer(text.into(), layout.as_ref().map(|layout| layout.sections.clone()));
    outbox::push(tx, id, &Purpose::Answer { for_history: Some(text.into()) }, &body, reply_to)?;
    key.map_or(Ok(()), |key| agent_calls::note_sent(tx, id, key, digest)).map(Ok)
}
