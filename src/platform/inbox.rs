//! An adapter's only way into the core.

use std::time::Duration;

use async_trait::async_trait;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Cursor, Event, Hearing, HearingMonitor, Incoming, Receipt};
use crate::{ids::Nonce, platform::UserId};

/// How often a standby tries for the intake lease.
const STANDBY_INTERVAL: Duration = Duration::from_millis(250);

#[async_trait(?Send)]
pub trait Inbox {
    /// Step 1 of a turn. Returns once the events are durable, however long the store takes to
    /// allow that; only then may they be acknowledged.
    async fn receive(&self, events: Vec<Event>) -> Vec<Receipt>;

    fn hearing(&self) -> &HearingMonitor;

    /// Has the core look for work, because a room has caught up.
    fn wake(&self);

    /// Takes or renews the lease on a platform that allows one listener. Returns how long it lasts,
    /// or nothing if another process has it.
    async fn take_intake_lease(&self) -> Option<Duration>;

    /// The rooms in which messages may have been missed, most recently used first.
    async fn known_rooms(&self) -> Vec<Cursor>;

    /// Keeps one line of the adapter's own state. No secrets.
    async fn remember(&self, name: &str, value: String);

    async fn recall(&self, name: &str) -> Option<String>;

    /// Whether this bot owes anyone a reply or a notice.
    async fn is_busy(&self) -> bool;

    /// The commands to offer in the platform's menu, in the given or the owner's language.
    fn commands(&self, language: Option<&str>) -> Vec<MenuEntry>;

    /// A picture that the bot has sent, as a small JPEG or PNG.
    async fn picture(&self, key: Nonce) -> Option<Vec<u8>>;

    /// Those on this platform.
    async fn owners(&self) -> Vec<UserId>;

    fn languages(&self) -> Vec<String>;

    /// Whether it matters if the sender administers the group, which may cost a call to find out.
    fn needs_admin_status(&self, message: &Incoming) -> bool;

    /// Whether a message asks something of the bot, if its sender has access.
    fn is_call(&self, message: &Incoming) -> bool;
}

/// A command as a platform's menu shows it.
pub struct MenuEntry {
    pub name: &'static str,
    pub description: String,
    pub argument: Option<&'static str>,
    /// It is for owners or operators, so other people's menus leave it out.
    pub is_for_staff: bool,
    /// Its response concerns nobody else in a group.
    pub is_private: bool,
}

#[derive(Clone, Copy)]
struct IntakeLease {
    trusted_until: Instant,
    ttl: Duration,
}

impl dyn Inbox + '_ {
    pub fn report(&self, hearing: Hearing) {
        if self.hearing().report(hearing) {
            self.wake();
        }
    }

    /// Says that what the platform has had since then may not be stored, until the guard is dropped.
    pub fn behind_since(&self, since: Instant) -> impl Drop {
        self.hearing().behind_since(since)
    }

    /// Runs `listen` while this process is the only one that does, and stands by otherwise.
    pub async fn exclusively<T, F: Future<Output = T>>(&self, listen: impl Fn() -> F) -> T {
        loop {
            let Some(lease) = self.lease().await else {
                sleep(STANDBY_INTERVAL).await;
                continue;
            };
            self.report(Hearing::Deaf("catching up".into()));
            tokio::select! {
                biased;
                () = self.renew_until_lost(lease) => self.report(Hearing::Deaf("the intake lease was lost".into())),
                ended = listen() => return ended,
            }
        }
    }

    async fn renew_until_lost(&self, mut lease: IntakeLease) {
        loop {
            let renewal = async {
                sleep(lease.ttl / 3).await;
                self.lease().await
            };
            tokio::select! {
                biased;
                () = sleep_until(lease.trusted_until) => return,
                renewed = renewal => match renewed {
                    Some(renewed) => lease = renewed,
                    None => return,
                }
            }
        }
    }

    /// We trust the lease from before we asked and for a little less than its time, so that we have
    /// let go before anyone else can take it.
    async fn lease(&self) -> Option<IntakeLease> {
        let asked_at = Instant::now();
        let Some(ttl) = self.take_intake_lease().await else {
            if self.hearing().report(Hearing::StandingBy) {
                tracing::info!("another process holds the intake; standing by");
            }
            return None;
        };
        let until = asked_at + ttl.mul_f64(0.9);
        self.hearing().lease_until(until);
        Some(IntakeLease { trusted_until: until, ttl })
    }
}
