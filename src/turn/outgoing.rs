//! A part on its way to the adapter, with all that it needs from the store. Replies and notices go alike.

use std::collections::BTreeMap;

use tokio::time::{sleep, timeout};

use super::Context;
use crate::{
    bot::Bot,
    ids::Nonce,
    platform::{Button, Buttons, Content, File, Sent},
    records::{
        Body, Choices, Part, Purpose, offers, outbox, reply_tokens,
        statuses::{self, Status},
        uploads,
    },
    render::utf16_len,
    store::{Result, Tx},
    support::time::SECOND,
};

pub struct Outgoing {
    pub part: Part,
    /// By their keys. A file that is passed on has its part's nonce.
    pub files: BTreeMap<Nonce, Vec<u8>>,
    /// That of an earlier part of its reply.
    failure: Option<String>,
}

/// Marks the part `sending`.
pub fn start(tx: &Tx, bot: &Bot, mut part: Part) -> Result<Outgoing> {
    let platform = &bot.capabilities;
    let has_status = platform.fails_late || platform.reply_token_life.is_some();
    let status = if has_status { statuses::get(tx, part.id)? } else { Status::default() };
    // A part that may have left keeps the way that it took, or it could arrive twice.
    let may_take_token =
        part.envelope.reply_token.is_none() && part.doubts == 0 && !status.is_token_refused;
    if let Some(life) = platform.reply_token_life.filter(|_| may_take_token) {
        part.envelope.reply_token =
            reply_tokens::take(tx, bot.id(), &part.envelope.room.chat, tx.now - life)?;
        part.envelope
            .reply_token
            .iter()
            .try_for_each(|token| statuses::set_token(tx, part.id, token))?;
    }
    let mut files = BTreeMap::new();
    for message in part.body.messages() {
        match message {
            Body::Upload(upload) => files
                .extend(uploads::get(tx, &upload.key)?.map(|bytes| (upload.key.clone(), bytes))),
            Body::Choices { choices, .. } => offers::add(tx, &part, choices)?,
            _ => {}
        }
    }
    outbox::mark_sending(tx, &bot.worker, &part)?;
    Ok(Outgoing { part, files, failure: status.failure })
}

impl Outgoing {
    /// Makes one try.
    pub async fn send(&self, context: Context<'_>) -> Sent {
        if let Some(cause) = &self.failure {
            return Sent::RefusedForGood(cause.clone());
        }
        if let Some(wait) =
            context.store.bot.capabilities.status_wait.filter(|_| self.part.doubts > 0)
        {
            return timeout(wait, self.reported(context))
                .await
                .unwrap_or(Sent::UnknownForGood("no status came".into()));
        }
        let (limits, messages) =
            (context.store.bot.capabilities.buttons, self.part.body.messages());
        let buttons = match messages.last() {
            Some(Body::Choices { choices, .. }) => self.buttons(choices, limits),
            _ => Vec::new(),
        };
        let contents: Option<Vec<_>> =
            messages.iter().map(|message| self.content(message, &buttons)).collect();
        match contents.as_deref() {
            None => Sent::RefusedForGood("its file is no longer kept".into()),
            Some([content]) => context.adapter.send(&self.part.envelope, *content).await,
            Some(contents) => {
                context.adapter.send(&self.part.envelope, Content::Bundle(contents)).await
            }
        }
    }

    /// Waits for the platform's word on an earlier try. Any process may store that.
    async fn reported(&self, context: Context<'_>) -> Sent {
        let id = self.part.id;
        loop {
            match context.store.peek(move |tx, _| statuses::get(tx, id)).await {
                Ok(Status { failure: Some(cause), .. }) => return Sent::RefusedForGood(cause),
                Ok(Status { arrived_as: Some(id), .. }) => return Sent::Delivered(vec![id]),
                _ => sleep(SECOND / 5).await,
            }
        }
    }

    fn content<'a>(&'a self, message: &'a Body, buttons: &'a [Button]) -> Option<Content<'a>> {
        let file = |key, name, caption| {
            Some(Content::File(File { name, bytes: self.files.get(key)?, caption, key }))
        };
        match message {
            Body::Choices { piece, .. } if !buttons.is_empty() => {
                Some(Content::Choices { piece, buttons })
            }
            Body::Text(piece) | Body::Choices { piece, .. } => Some(Content::Text(piece)),
            Body::Upload(upload) => file(&upload.key, &upload.name, ""),
            Body::File { file: passed_on, caption } => {
                file(&self.part.envelope.nonce, &passed_on.name, caption)
            }
            Body::Ping { text, whom } => Some(Content::Ping { text, whom }),
            Body::Unrendered { .. } | Body::Unarranged { .. } | Body::Bundle { .. } => None,
        }
    }

    /// Beside a list, a label that is too long is shown by its number and its start.
    fn buttons(&self, choices: &Choices, limits: Buttons) -> Vec<Button> {
        let button = |(at, label): (usize, &String)| {
            let data = format!("{}:{at}", self.part.envelope.nonce);
            let typed = match self.part.purpose {
                Purpose::Relay { .. } => {
                    format!("/{} {data}", if at == 0 { "approve" } else { "refuse" })
                }
                _ => label.clone(),
            };
            let mut shown = label.clone();
            if utf16_len(label) > limits.longest_label {
                shown = format!("{}. {label}", at + 1);
                while utf16_len(&shown) >= limits.longest_label && shown.pop().is_some() {}
                shown.push('…');
            }
            Button { label: shown, data, typed }
        };
        choices
            .labels
            .iter()
            .enumerate()
            .filter(|_| choices.labels.len() <= limits.most)
            .map(button)
            .collect()
    }
}
