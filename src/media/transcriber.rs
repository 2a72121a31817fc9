//! Speech to text, and whether its server is down.

use std::time::Duration;

use crate::{
    model::{
        ErrorKind, ModelError,
        health::{DownReason, Health},
        openai::OpenAi,
    },
    settings::Settings,
    support::time::{SECOND, back_off},
};

pub struct Transcriber {
    server: OpenAi,
    health: Health,
}

impl Transcriber {
    pub fn from_settings(settings: &Settings) -> Option<Self> {
        let endpoint = settings.transcription.as_ref()?.over(&settings.model.endpoint());
        Some(Self { server: OpenAi::new(endpoint, settings), health: Health::default() })
    }

    pub fn model(&self) -> &str {
        &self.server.endpoint.name
    }

    /// Probes, if the server was down and it is time to.
    pub async fn is_down(&self) -> bool {
        if self.health.down_reason() != Some(DownReason::Outage) {
            return false;
        }
        self.health.await_return();
        !self.health.is_probe_due() || self.probe(Duration::ZERO).await
    }

    /// Returns nothing in an outage. A failure that a probe does not share gets one more try.
    pub async fn transcribe(
        &self,
        extension: &str,
        audio: &[u8],
    ) -> Option<Result<String, ModelError>> {
        // Servers go by the name's ending, and know Opus only as Ogg.
        let name =
            format!("voice.{}", if ["", "opus"].contains(&extension) { "ogg" } else { extension });
        let mut may_retry = true;
        loop {
            match self.server.transcribe(&name, audio.into()).await {
                Err(error) if error.kind == ErrorKind::Outage => {
                    if self.probe(error.retry_after.unwrap_or_default()).await {
                        return None;
                    }
                    if !std::mem::take(&mut may_retry) {
                        return Some(Err(error));
                    }
                    tokio::time::sleep(back_off(1, SECOND)).await;
                }
                outcome => return Some(outcome),
            }
        }
    }

    async fn probe(&self, wait: Duration) -> bool {
        let ask = async || self.server.transcribe("probe.wav", silence()).await.err();
        self.health.probe(self.model(), wait, ask).await
    }
}

/// A quarter of a second of it, as a WAV file: one channel of 8,000 samples a second, 16 bits each.
fn silence() -> Vec<u8> {
    let header = b"RIFF\xc4\x0f\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x80\x3e\0\0\x02\0\x10\0data\xa0\x0f\0\0";
    [header.as_slice(), &[0; 4000]].concat()
}
