//! Keeps this process's shards connected, within Discord's limits on new sessions.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use anyhow::anyhow;
use futures_util::{StreamExt, future::select_all};
use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};
use serenity::{
    http::Route,
    model::{Permissions, application::ApplicationFlags, gateway::GatewayIntents},
};
use tokio::time::{Instant, sleep, sleep_until};

use super::{
    Discord, events, gaps,
    gateway::{self, Disconnection, Dispatch, Identity, Session},
    interactions,
    rest::RestError,
};
use crate::{
    platform::{Hearing, Inbox},
    support::time::{DAY, MINUTE, SECOND, back_off},
};

pub const NO_CONTENT_INTENT: &str = "the Message Content intent is off, so in servers the bot sees \
    only messages that mention it, and not the rest of a burst. Turn it on under Privileged Gateway \
    Intents, on the Bot page of the developer portal";

/// About how long Discord keeps a session that could be resumed.
const SESSION_LIFE: Duration = Duration::from_mins(5);
const GAP_FILLERS: usize = 8;
const QUEUED_EVENTS: usize = 10_000;

#[derive(Deserialize)]
pub struct Application {
    pub id: String,
    pub name: String,
    flags: Option<u64>,
}

impl Application {
    pub fn reads_content(&self) -> bool {
        let granted = ApplicationFlags::GATEWAY_MESSAGE_CONTENT
            | ApplicationFlags::GATEWAY_MESSAGE_CONTENT_LIMITED;
        self.flags.is_none_or(|flags| flags & granted.bits() != 0)
    }

    pub fn invite_link(&self) -> String {
        let needed = Permissions::VIEW_CHANNEL
            | Permissions::SEND_MESSAGES
            | Permissions::SEND_MESSAGES_IN_THREADS
            | Permissions::ATTACH_FILES
            | Permissions::READ_MESSAGE_HISTORY;
        let query = format!(
            "client_id={}&scope=bot+applications.commands&permissions={}",
            self.id,
            needed.bits()
        );
        format!("https://discord.com/oauth2/authorize?{query}")
    }
}

#[derive(Deserialize)]
pub struct Gateway {
    url: String,
    shards: u32,
    pub session_start_limit: Starts,
}

#[derive(Deserialize)]
pub struct Starts {
    pub total: u32,
    pub remaining: u32,
    reset_after: u64,
    max_concurrency: u32,
}

impl Starts {
    /// Using up the day's sessions resets the token. So the second half of them are spread over
    /// what is left of the day, and the last twentieth are never used, however often we restart.
    pub fn wait(&self) -> Duration {
        let until_reset = Duration::from_millis(self.reset_after).min(DAY);
        match self.remaining.saturating_sub(self.total / 20) {
            _ if self.remaining > self.total / 2 => Duration::ZERO,
            spare => until_reset / spare.max(1),
        }
    }
}

/// The shards of this process.
struct Shards<'a> {
    discord: &'a Discord,
    inbox: &'a dyn Inbox,
    shard_count: u32,
    reads_content: &'a AtomicBool,
    /// For each shard, which connection it is on, and whether that has caught up.
    connections: Mutex<BTreeMap<u32, (u64, bool)>>,
    next_identify: tokio::sync::Mutex<Instant>,
}

enum Stop {
    Reshard,
    Fatal(anyhow::Error),
}

pub async fn run(discord: &Discord, inbox: &dyn Inbox) -> anyhow::Result<()> {
    let application: Application =
        get_with_retries(discord, inbox, Route::Oauth2ApplicationCurrent).await?;
    tracing::info!(
        "on Discord as {}. To add it to a server: {}",
        application.name,
        application.invite_link()
    );
    if !application.reads_content() {
        tracing::warn!("{NO_CONTENT_INTENT}");
    }
    let reads_content = application.reads_content().into();
    let stay_up = async {
        loop {
            let advised =
                get_with_retries::<Gateway>(discord, inbox, Route::GatewayBot).await?.shards;
            let shard_count = discord.config.shard_count.unwrap_or(advised.max(1));
            let own = discord.config.shards.clone().unwrap_or_else(|| (0..shard_count).collect());
            discord.gaps.assign(shard_count, &own);
            let connections = Mutex::new(own.iter().map(|shard| (*shard, (0, false))).collect());
            let next_identify = Instant::now().into();
            let shards = Shards {
                discord,
                inbox,
                shard_count,
                reads_content: &reads_content,
                connections,
                next_identify,
            };
            let running = select_all(own.iter().map(|shard| Box::pin(shards.run_shard(*shard))));
            let fillers =
                select_all((0..GAP_FILLERS).map(|_| Box::pin(gaps::fill(discord, inbox))));
            tokio::select! {
                (stop, ..) = running => match stop {
                    Stop::Fatal(error) => return Err(error),
                    Stop::Reshard => sleep(SECOND * 5).await,
                },
                (never, ..) = fillers => match never {},
            }
        }
    };
    futures_util::try_join!(stay_up, async {
        interactions::register(discord, &application.id, inbox).await;
        Ok(())
    })
    .map(|((), ())| ())
}

impl Shards<'_> {
    async fn run_shard(&self, shard: u32) -> Stop {
        let (events, queued) = flume::bounded(QUEUED_EVENTS);
        let (commands, invoked) = flume::bounded(QUEUED_EVENTS);
        // Commands have a deadline, so they do not queue behind the store.
        let deliver = |connection, dispatch: Dispatch| match dispatch.name.as_str() {
            "INTERACTION_CREATE" => {
                events::read(&dispatch).is_none_or(|command| commands.try_send(command).is_ok())
            }
            _ => events.try_send((connection, dispatch)).is_ok(),
        };
        let serve_commands = invoked.into_stream().for_each_concurrent(256, |command| {
            interactions::handle(self.discord, self.inbox, command)
        });
        let mark_live = |connection| self.mark_live(shard, connection);
        let store_events =
            events::pump(self.discord, self.inbox, [shard, self.shard_count], queued, mark_live);
        tokio::select! {
            Err(stop) = self.stay_connected(shard, deliver) => stop,
            _ = futures_util::future::join(store_events, serve_commands) => Stop::Reshard,
        }
    }

    async fn stay_connected(
        &self,
        shard: u32,
        deliver: impl Fn(u64, Dispatch) -> bool,
    ) -> Result<Infallible, Stop> {
        let (mut session, mut failures, mut connection) = (None::<Session>, 0, 0);
        let (mut usual_url, mut live_at) = (String::new(), Instant::now());
        loop {
            let url = match &session {
                // A session's own host may be gone for good, and the usual one can resume it too.
                Some(_) if failures % 3 == 2 => usual_url.clone(),
                Some(session) => session.resume_gateway_url.clone(),
                None => {
                    usual_url = self.wait_to_identify().await.map_err(Stop::Fatal)?;
                    live_at = Instant::now();
                    usual_url.clone()
                }
            };
            let (identity, began) = (
                Identity { shard: [shard, self.shard_count], intents: self.intents() },
                Instant::now(),
            );
            let Err(end) = gateway::connect(self.discord, &url, &identity, &mut session, |event| {
                deliver(connection, event)
            })
            .await;
            connection += 1;
            let was_live = self
                .connections
                .lock()
                .insert(shard, (connection, false))
                .is_some_and(|(_, was_live)| was_live);
            self.inbox.report(Hearing::Deaf("reconnecting to Discord".into()));
            let cause = match end {
                Disconnection::Broken(cause) => cause,
                Disconnection::Closed(code) => self.judge_close(code, &mut session)?,
            };
            failures = if was_live && began.elapsed() > MINUTE { 1 } else { failures + 1 };
            if was_live {
                live_at = Instant::now();
            }
            session.take_if(|_| live_at.elapsed() > SESSION_LIFE);
            tracing::warn!(shard, "disconnected from Discord, and reconnecting: {cause}");
            let is_resumable = was_live || session.is_some();
            sleep(back_off(failures, if is_resumable { SECOND * 5 } else { MINUTE })).await;
        }
    }

    /// Called once all that a connection replayed is stored.
    fn mark_live(&self, shard: u32, connection: u64) {
        let mut connections = self.connections.lock();
        connections.entry(shard).and_modify(|(current, is_live)| *is_live = *current == connection);
        if connections.values().all(|(_, is_live)| *is_live) {
            self.inbox.report(Hearing::CaughtUp);
        }
    }

    fn judge_close(&self, code: u16, session: &mut Option<Session>) -> Result<String, Stop> {
        let fix = match code {
            4004 => return Err(Stop::Fatal(RestError::BadToken.into())),
            4011 if self.discord.config.shard_count.is_none() => return Err(Stop::Reshard),
            4010 | 4011 => {
                "it needs other shards; correct discord.shard_count and discord.shards, or leave both out"
            }
            4012 | 4013 => {
                "it no longer takes this gateway version or these intents; upgrade lullbot"
            }
            4014 if !self.reads_content.swap(false, Ordering::Relaxed) => {
                "it refuses the bot's intents; turn on Message Content under Privileged Gateway Intents in the developer portal"
            }
            _ => {
                session.take_if(|_| matches!(code, 4007 | 4009 | 4014));
                return Ok(if code == 4014 {
                    NO_CONTENT_INTENT.into()
                } else {
                    format!("close code {code}")
                });
            }
        };
        Err(Stop::Fatal(anyhow!("Discord closed the gateway with code {code}: {fix}")))
    }

    /// Returns the gateway's address once a new session may be started.
    async fn wait_to_identify(&self) -> anyhow::Result<String> {
        let mut next = self.next_identify.lock().await;
        sleep_until(*next).await;
        let Gateway { url, session_start_limit: starts, .. } =
            get_with_retries(self.discord, self.inbox, Route::GatewayBot).await?;
        if !starts.wait().is_zero() {
            let (remaining, seconds) = (starts.remaining, starts.wait().as_secs());
            tracing::warn!(
                "only {remaining} of today's Discord sessions are left, so the next waits {seconds} s; find what restarts the bot"
            );
            sleep(starts.wait()).await;
        }
        // Discord takes `max_concurrency` new sessions in 5 s.
        *next = Instant::now() + Duration::from_millis(5200) / starts.max_concurrency.max(1);
        Ok(url)
    }

    fn intents(&self) -> GatewayIntents {
        let mut intents = GatewayIntents::GUILDS
            | GatewayIntents::GUILD_MESSAGES
            | GatewayIntents::GUILD_MESSAGE_TYPING
            | GatewayIntents::DIRECT_MESSAGES
            | GatewayIntents::DIRECT_MESSAGE_TYPING;
        intents.set(GatewayIntents::MESSAGE_CONTENT, self.reads_content.load(Ordering::Relaxed));
        intents
    }
}

/// Asks until Discord answers. Fails only on the token.
async fn get_with_retries<T: DeserializeOwned>(
    discord: &Discord,
    inbox: &dyn Inbox,
    route: Route<'_>,
) -> anyhow::Result<T> {
    let mut failures = 0_u32;
    loop {
        let error = match discord.rest.get(route).await {
            Ok(answer) => return Ok(answer),
            Err(error @ RestError::BadToken) => return Err(error.into()),
            Err(error) => error,
        };
        failures += 1;
        if failures.is_power_of_two() {
            tracing::warn!("{error}");
        }
        inbox.report(Hearing::Deaf(error.to_string()));
        sleep(back_off(failures, SECOND * 15)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_loop_cannot_use_up_the_days_sessions() {
        let mut starts =
            Starts { total: 1000, remaining: 1000, reset_after: 86_400_000, max_concurrency: 1 };
        while let Some(left) = starts.reset_after.checked_sub(starts.wait().as_millis() as u64 + 1)
        {
            (starts.reset_after, starts.remaining) = (left, starts.remaining - 1);
        }
        assert!(starts.remaining >= 50, "{} left", starts.remaining);
    }
}
