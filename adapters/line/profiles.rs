//! Fetches people's names and groups' titles, which events lack. No webhook waits for that.

use futures_util::StreamExt;
use tokio::time::Instant;

use super::Line;
use crate::{
    ids::UserId,
    platform::{Address, Event, Inbox, Incoming, Memory, Profile},
    support::time::HOUR,
};

pub struct Profiles {
    /// When each person in each chat was last looked up.
    asked_at: Memory<Instant>,
    wanted: flume::Sender<(Address, UserId)>,
    to_fetch: flume::Receiver<(Address, UserId)>,
}

impl Default for Profiles {
    fn default() -> Self {
        let (wanted, to_fetch) = flume::bounded(1000);
        Self { asked_at: Memory::default(), wanted, to_fetch }
    }
}

impl Profiles {
    /// For a message that is stored. Somebody who is forgotten is looked up again when they next write.
    pub fn want(&self, Incoming { room, sender, text, .. }: &Incoming) {
        let key = format!("{} {sender}", room.chat);
        if text.to_lowercase().contains("/forget") {
            self.asked_at.forget(&key);
        } else if self.asked_at.get(&key).is_none_or(|at| at.elapsed() > HOUR)
            && self.wanted.try_send((room.clone(), sender.clone())).is_ok()
        {
            self.asked_at.keep(&key, Instant::now());
        }
    }
}

pub async fn fetch(line: &Line, inbox: &dyn Inbox) {
    let get = async |path: String| {
        line.api.get(&path).await.map(|answer| answer.body).unwrap_or_default()
    };
    let look_up = async |(room, person): (Address, UserId)| {
        let chat = &room.chat.0;
        let (profile, group) = match chat.chars().next() {
            Some('C') => futures_util::join!(
                get(format!("group/{chat}/member/{person}")),
                get(format!("group/{chat}/summary"))
            ),
            Some('R') => (get(format!("room/{chat}/member/{person}")).await, Default::default()),
            _ => (get(format!("profile/{person}")).await, Default::default()),
        };
        let Some(name) = profile["displayName"].as_str().map(String::from) else { return };
        let (language, room_title) = (
            profile["language"].as_str().map(String::from),
            group["groupName"].as_str().unwrap_or_default().into(),
        );
        inbox
            .receive(vec![Event::Profile(Profile { room, room_title, person, name, language })])
            .await;
    };
    line.profiles.to_fetch.stream().for_each_concurrent(8, look_up).await;
}
