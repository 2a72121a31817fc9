//! A stand-in that needs no account: it takes a moment, and repeats what it was given.

use std::time::Duration;

use async_trait::async_trait;

use super::{Completion, Meter, Model, ModelError, PromptMessage, Request};

pub struct Rehearsal;

impl Rehearsal {
    pub const NAME: &str = "rehearsal";
    /// Long enough to type a correction.
    const MOMENT: Duration = Duration::from_millis(2500);
}

#[async_trait]
impl Model for Rehearsal {
    async fn complete(
        &self,
        request: &Request<'_>,
        meter: &Meter,
    ) -> Result<Completion, ModelError> {
        meter.begin_call(request.tokens());
        tokio::time::sleep(Self::MOMENT).await;
        let given = request.messages.last().map_or("", PromptMessage::text);
        let lines: Vec<_> = given.lines().map(|line| format!("“{line}”")).collect();
        let text = format!("(rehearsal model) You wrote {}", lines.join(", "));
        meter.add_text(&text);
        meter.end_call(None);
        Ok(Completion { text, ..Completion::default() })
    }
}
