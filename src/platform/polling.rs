//! Long polling: when a page may be confirmed, and when the process counts as hearing.
//!
//! From the moment a page arrives, new messages wait at the platform. So the inbox is behind from
//! that moment until the next page is stored, or until the next poll has stayed open for long enough
//! to show that nothing was waiting.

use std::{convert::Infallible, pin::pin, time::Duration};

use futures_util::future::join_all;
use tokio::time::{Instant, timeout};

use super::{Event, Hearing, Inbox, MOST_LAG};
use crate::support::defences::Defence;

/// Assumed until a poll has come back sooner. It must be far shorter than a held poll.
const LONGEST_ROUND_TRIP: Duration = Duration::from_secs(1);

pub trait Feed {
    type Update;
    /// A page of this many may have more behind it.
    const FULL_PAGE: usize;

    /// Confirms the last page that it returned, and fetches the next. With `may_wait`, the platform
    /// holds the request until there is one. Returns `None` after a failure that it has waited out.
    async fn poll(&self, may_wait: bool) -> anyhow::Result<Option<Vec<Self::Update>>>;

    async fn translate(&self, update: &Self::Update) -> Vec<Event>;

    async fn store(&self, inbox: &dyn Inbox, events: Vec<Event>) {
        inbox.receive(events).await;
    }
}

pub async fn poll<F: Feed>(inbox: &dyn Inbox, feed: F) -> anyhow::Result<Infallible> {
    let (mut behind, mut may_wait, mut round_trip) = (None, false, LONGEST_ROUND_TRIP);
    loop {
        let (asked_at, mut asking) = (Instant::now(), pin!(feed.poll(may_wait)));
        let answer = match timeout(round_trip * 2 + Duration::from_millis(20), &mut asking).await {
            Ok(answer) => answer,
            Err(_) => {
                behind.take_if(|_| may_wait);
                asking.await
            }
        };
        let Some(page) = answer? else {
            may_wait = false;
            continue;
        };
        round_trip = round_trip.min(asked_at.elapsed());
        let (arrived_at, is_full) = (Instant::now(), page.len() >= F::FULL_PAGE);
        if is_full {
            inbox.report(Hearing::Deaf("catching up".into()));
        }
        let behind_since_arrival = inbox.behind_since(arrived_at);
        let events = join_all(page.iter().map(|update| feed.translate(update))).await;
        feed.store(inbox, events.into_iter().flatten().collect()).await;

        // After a slow or full page, a poll that answers at once shows soonest what has come since.
        behind = Defence::PollAfterSlowPage.is_up().then_some(behind_since_arrival);
        // It also measures the round trip, which is tried again until the answer is quick or empty.
        let is_measured = round_trip < LONGEST_ROUND_TRIP || (!may_wait && page.is_empty());
        may_wait = !is_full && is_measured && arrived_at.elapsed() <= MOST_LAG;
        if !is_full {
            inbox.report(Hearing::CaughtUp);
        }
    }
}
