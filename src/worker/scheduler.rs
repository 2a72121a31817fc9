//! Starts the turns that are due, as model slots come free: the longest waiting first, and one
//! for each person before a second for anybody. In a backlog, waits count in whole seconds.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    iter,
    pin::pin,
    sync::Arc,
    time::Duration,
};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep, sleep_until, timeout_at},
};

use super::SWEEP;
use crate::{
    bot::Phrase,
    ids::{ConversationId, Subject},
    notices,
    records::{DueTurn, leases, timers},
    store::{Lock, Signal},
    support::{jobs::Jobs, time::Time},
    turn::{self, Context, Permits, Slots},
    worker::Responder,
};

/// A person who has waited this long for a slot is told so.
const LONG_WAIT: Duration = Duration::from_secs(30);
/// How soon to look again at a conversation whose last turn is still winding up.
const MOMENT: Duration = Duration::from_millis(10);
/// A page of due timers is used for this long before it is read again. In a backlog, reading one
/// for each free slot would cost more than the turns.
const PAGE_LIFE: Duration = Duration::from_millis(100);

pub type Turns = Jobs<(ConversationId, Subject), Permits>;

struct Scheduler<'a> {
    context: Context<'a>,
    turns: &'a Turns,
    slots: &'a Slots,
    starts: Arc<Semaphore>,
}

/// What the scheduler waits for after starting the turns that it could.
struct Round {
    look_again_at: Instant,
    /// True if due turns are waiting for a model slot.
    needs_slot: bool,
    /// Where the next page of timers begins. It skips a full page of rooms that are still catching
    /// up, which would otherwise hide all others.
    offset: u32,
}

pub async fn run(
    context: Context<'_>,
    responder: &dyn Responder,
    turns: &Turns,
    slots: &Slots,
) -> (Infallible, Infallible, Infallible) {
    let starts = Arc::new(Semaphore::new(context.store.shared.most_turns_starting()));
    let scheduler = Scheduler { context, turns, slots, starts };
    let running = turns.work(|(id, _), permits| turn::run(context, responder, id, permits));
    futures_util::join!(scheduler.schedule(), running, sweep_running(context, turns))
}

impl Scheduler<'_> {
    async fn schedule(&self) -> Infallible {
        let (mut spare, mut offset) = (None, 0);
        loop {
            let changed = pin!(self.context.store.shared.signals.timers.notified());
            let round = self.start_due(spare.take(), offset).await;
            offset = round.offset;
            tokio::select! {
                biased;
                Ok(slot) = self.slots.free.clone().acquire_owned(), if round.needs_slot => spare = Some(slot),
                () = changed => {}
                () = sleep_until(round.look_again_at) => {}
            }
        }
    }

    async fn start_due(&self, mut spare: Option<OwnedSemaphorePermit>, offset: u32) -> Round {
        let context = self.context;
        let mut round = Round { look_again_at: after(SWEEP), needs_slot: false, offset: 0 };
        if !context.hearing.is_caught_up() {
            return round;
        }
        let page = context.store.peek(move |tx, bot| {
            let due = || timers::due(tx, bot.id(), bot.settings.debounce.max_wait, offset);
            tx.read_ahead(|| (due(), timers::until_next(tx)))?;
            Ok((due()?, timers::until_next(tx)?, tx.now))
        });
        let Ok((mut due, (until_next, is_idle), now)) = page.await else { return round };
        let sweep = context.store.shared.signals.patience(SWEEP, is_idle);
        round.look_again_at = after(until_next.unwrap_or(sweep).min(sweep));
        let is_running =
            |due: &DueTurn| self.turns.is_busy(&(due.conversation, due.person.clone()));
        let is_full_page = due.len() >= timers::PAGE as usize;
        if is_full_page || due.iter().any(is_running) {
            round.look_again_at = round.look_again_at.min(after(MOMENT));
        }
        due.retain(|due| context.hears(&due.room) && !is_running(due));
        if is_full_page && due.is_empty() {
            round.offset = offset + timers::PAGE;
        }

        let (mut queue, stale_at) =
            (self.in_fair_order(due, is_full_page).into_iter(), after(PAGE_LIFE));
        while let Some(due) = queue.next() {
            let Ok(Some(permits)) = timeout_at(stale_at, self.permits(spare.take())).await else {
                self.tell_of_queue(iter::once(due).chain(queue), now).await;
                return Round { look_again_at: after(SWEEP), needs_slot: true, offset: 0 };
            };
            if context.stopping.is_cancelled() {
                break;
            }
            self.turns.offer((due.conversation, due.person), permits);
        }
        round
    }

    async fn permits(&self, spare: Option<OwnedSemaphorePermit>) -> Option<Permits> {
        let free = self.slots.free.clone();
        let slot = match spare.or_else(|| free.clone().try_acquire_owned().ok()) {
            Some(slot) => slot,
            None => {
                self.slots.wanted.notify_waiters();
                free.acquire_owned().await.ok()?
            }
        };
        Some(Permits { slot, start: self.starts.clone().acquire_owned().await.ok()? })
    }

    fn in_fair_order(&self, mut due: Vec<DueTurn>, is_backlog: bool) -> Vec<DueTurn> {
        if due.len() <= self.slots.free.available_permits() {
            return due;
        }
        let mut turns_ahead = BTreeMap::<Subject, usize>::new();
        for (_, person) in self.turns.keys() {
            *turns_ahead.entry(person).or_default() += 1;
        }
        if is_backlog {
            // Shuffle within each second of waiting, so that several processes do not all race for
            // the same turn.
            fastrand::shuffle(&mut due);
            due.sort_by_key(|due| due.waiting_since.since(Time(0)).as_secs());
        } else {
            due.sort_by_key(|due| due.waiting_since);
        }
        let mut rank = |due: DueTurn| {
            let ahead = turns_ahead.entry(due.person.clone()).or_default();
            *ahead += 1;
            (*ahead, due)
        };
        let mut ranked: Vec<_> = due.into_iter().map(&mut rank).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, due)| due).collect()
    }

    async fn tell_of_queue(&self, queue: impl Iterator<Item = DueTurn>, now: Time) {
        let is_owed = |due: &DueTurn| !due.told_of_wait && now.since(due.waiting_since) > LONG_WAIT;
        let mut owed: Vec<_> = queue.filter(is_owed).map(|due| due.conversation).collect();
        if owed.is_empty() {
            return;
        }
        owed.sort();
        let tell = self.context.store.commit(move |tx, bot| {
            for &id in &owed {
                if tx.try_lock(Lock::Conversation(id))? && timers::mark_told_of_wait(tx, id)? {
                    notices::say(tx, bot, id, Phrase::Queued)?;
                }
            }
            Ok(())
        });
        let _ = tell.await;
    }
}

fn after(wait: Duration) -> Instant {
    Instant::now() + wait
}

/// Polls for running turns whose version another process has raised, and signals them.
async fn sweep_running(context: Context<'_>, turns: &Turns) -> Infallible {
    loop {
        sleep(context.store.shared.signals.patience(SWEEP, false)).await;
        let mut running: BTreeSet<_> = turns.keys().into_iter().map(|(id, _)| id).collect();
        if running.is_empty() {
            continue;
        }
        if let Ok(undisturbed) =
            context.store.peek(|tx, bot| leases::undisturbed(tx, &bot.worker)).await
        {
            for id in undisturbed {
                running.remove(&id);
            }
            context.store.shared.signals.publish(running.into_iter().map(Signal::Overtaken));
        }
    }
}
