//! A thread's title, and the message that it was opened on.

use std::collections::HashMap;

use parking_lot::Mutex;
use serenity::http::Route;
use tokio::time::timeout;

use super::{
    Discord,
    messages::DiscordMessage,
    rest::{RestError, id},
};
use crate::{
    platform::{Incoming, Quote, Thread},
    support::time::SECOND,
};

const MOST_KEPT: usize = 1000;

/// By the thread's id, which is its opening's too.
#[derive(Default)]
pub struct Openings(Mutex<HashMap<String, Option<Quote>>>);

impl Openings {
    pub fn keep(&self, thread: &str, opening: Option<Quote>) {
        let mut openings = self.0.lock();
        if openings.len() >= MOST_KEPT {
            openings.clear();
        }
        openings.insert(thread.into(), opening);
    }

    /// For a message that has changed or gone.
    pub fn forget(&self, message: &str) {
        self.0.lock().remove(message);
    }
}

/// Returns nothing outside a thread.
pub async fn of(discord: &Discord, message: &Incoming) -> Option<Thread> {
    let (thread, parent) = (&message.room.chat.0, &message.parent.as_ref()?.0);
    let title = discord.directory.title_of(thread)?;
    if message.id.to_string() == *thread {
        return Some(Thread { title, opening: None });
    }
    // The shard's other events wait for this.
    if !discord.openings.0.lock().contains_key(thread)
        && let Ok(Ok(opening)) = timeout(SECOND * 2, fetch(discord, thread, parent)).await
    {
        discord.openings.keep(thread, opening);
    }
    Some(Thread { title, opening: discord.openings.0.lock().get(thread).cloned().flatten() })
}

/// A forum's post begins in its own thread, and other threads in their channel.
async fn fetch(discord: &Discord, thread: &str, parent: &str) -> Result<Option<Quote>, RestError> {
    for channel in [parent, thread] {
        let route = Route::ChannelMessage { channel_id: id(channel), message_id: id(thread) };
        match discord.rest.get::<DiscordMessage>(route).await {
            Err(RestError::Refused { .. }) => {}
            found => return Ok(Some(found?.as_quote(&discord.config.me))),
        }
    }
    Ok(None)
}
