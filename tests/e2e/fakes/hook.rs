//! The sending side of a webhook: it posts each body in turn, until that gets a 200.

use std::{collections::VecDeque, time::Duration};

use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::Sha256;

use super::{Chats, Watched};
use crate::stage::{Bot, http};

pub const SECRET: &str = "SECRET-of-the-channel";

#[derive(Clone, Default)]
pub struct Hook(Watched<Queue>);

#[derive(Debug, Default)]
struct Queue {
    url: String,
    /// Each with its signature's header and value.
    posts: VecDeque<(String, &'static str, String)>,
}

impl Hook {
    pub fn start() -> Self {
        let hook = Self::default();
        tokio::spawn(hook.clone().deliver());
        hook
    }

    pub fn push(&self, body: &Value, header: &'static str, write: impl Fn(&[u8]) -> String) {
        let signature = Hmac::<Sha256>::new_from_slice(SECRET.as_bytes())
            .unwrap()
            .chain_update(body.to_string())
            .finalize()
            .into_bytes();
        self.0.change(|queue| queue.posts.push_back((body.to_string(), header, write(&signature))));
    }

    pub async fn meet(&self, bot: &Bot, chats: &Watched<Chats>) {
        let address = bot.says("listening for webhooks on ").await;
        self.0.change(|queue| queue.url = format!("http://{address}/any/path"));
        chats.change(|chats| chats.connections += 1);
    }

    pub fn url(&self) -> String {
        self.0.get().url.clone()
    }

    pub async fn until_taken(&self) {
        self.0.until(|queue| queue.posts.is_empty()).await;
    }

    async fn deliver(self) {
        let client = http();
        loop {
            self.0.wait(|queue| !queue.posts.is_empty() && !queue.url.is_empty()).await;
            let (url, (body, header, signature)) = (self.url(), self.0.get().posts[0].clone());
            match client.post(&url).header(header, signature).body(body).send().await {
                Ok(answer) if answer.status() == 200 => {
                    drop(self.0.change(|queue| queue.posts.pop_front()))
                }
                // A platform tries again after a while, or at once if a new process listens.
                _ => drop(
                    tokio::time::timeout(
                        Duration::from_secs(1),
                        self.0.wait(|queue| queue.url != url),
                    )
                    .await,
                ),
            }
        }
    }
}
