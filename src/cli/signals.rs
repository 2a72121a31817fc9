//! What signals do to a running bot.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// The first signal stops gently, and a second at once.
pub fn stop_on_signal() -> anyhow::Result<CancellationToken> {
    // Past a limit on file size, a write must fail like any other rather than kill the process.
    const SIGXFSZ: i32 = 25;
    drop(signal(SignalKind::from_raw(SIGXFSZ))?);
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut hang_up = signal(SignalKind::hangup())?;
    let stopping = CancellationToken::new();
    let stop = stopping.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                _ = hang_up.recv() => {
                    tracing::warn!("SIGHUP changes nothing; to use new settings, restart the bot");
                    continue;
                }
            }
            if stop.is_cancelled() {
                std::process::exit(1);
            }
            tracing::info!("stopping: finishing sends under way");
            stop.cancel();
        }
    });
    Ok(stopping)
}
