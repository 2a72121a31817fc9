//! SQLite in memory, behind a backend that is slow, goes away, and loses the outcome of commits.

use std::{cell::RefCell, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::Connection;

use super::world::{World, pass};
use crate::{
    store::{Backend, Job, Result, Signal, StoreError, Transition, Tx, TxKind, sqlite},
    support::time::{Time, millis},
};

/// Triggers keep what the bot deletes or overwrites, with the world's true time, for the checker.
const WITNESSES: &str = "
    CREATE TABLE true_time (id INTEGER PRIMARY KEY, at INTEGER);
    CREATE TABLE staged (generation_id INTEGER, answer TEXT);
    CREATE TRIGGER staging AFTER INSERT ON replies
        BEGIN INSERT INTO staged VALUES (new.generation_id, new.answer); END;
    CREATE TABLE queued (nonce TEXT, conversation_id INTEGER, lane INTEGER, text TEXT, times_gated INTEGER, at INTEGER);
    CREATE TRIGGER queueing AFTER INSERT ON outbox BEGIN
        INSERT INTO queued SELECT new.nonce, new.conversation_id, new.lane, new.plain, 0, at FROM true_time; END;
    CREATE TRIGGER gating AFTER UPDATE OF state ON outbox WHEN new.state = 'sending' AND old.state = 'ready'
        BEGIN UPDATE queued SET times_gated = times_gated + 1 WHERE nonce = new.nonce; END;
    CREATE TABLE requests (nonce TEXT, approval INTEGER, at INTEGER);
    CREATE TRIGGER requesting AFTER INSERT ON outbox WHEN new.purpose LIKE '%approval%' BEGIN
        INSERT INTO requests SELECT new.nonce, new.purpose ->> '$.relay.request.approval',
            COALESCE((SELECT r.at FROM requests r JOIN outbox o USING (nonce) WHERE o.id = new.first_part), at) FROM true_time;
    END;
    CREATE TABLE logged (id INTEGER, at INTEGER);
    CREATE TRIGGER logging AFTER INSERT ON conflicts
        BEGIN INSERT INTO logged SELECT new.id, at FROM true_time; END;
    CREATE TABLE begun (id INTEGER, at INTEGER);
    CREATE TRIGGER beginning AFTER INSERT ON effects
        BEGIN INSERT INTO begun SELECT new.id, at FROM true_time; END;
    CREATE TABLE turnovers (conversation_id INTEGER, is_open INTEGER, cause TEXT, is_in_room INTEGER, at INTEGER);
    CREATE TRIGGER first_hand_off AFTER INSERT ON handoffs
        BEGIN INSERT INTO turnovers SELECT new.conversation_id, 1, new.cause, new.is_in_room, at FROM true_time; END;
    CREATE TRIGGER later_hand_off AFTER UPDATE ON handoffs WHEN new.is_open <> old.is_open
        BEGIN INSERT INTO turnovers SELECT new.conversation_id, new.is_open, new.cause, new.is_in_room, at FROM true_time; END";

thread_local! {
    /// Emptying a database is much quicker than making one and preparing its statements again.
    static SPARE: RefCell<Option<Connection>> = const { RefCell::new(None) };
}

pub struct Disk(Mutex<Option<Connection>>);

impl Disk {
    pub fn blank() -> Self {
        let connection = SPARE.take().unwrap_or_else(|| {
            let mut connection = sqlite::prepare(Connection::open_in_memory().unwrap()).unwrap();
            sqlite::upgrade::migrate(&mut connection).unwrap();
            connection.execute_batch(WITNESSES).unwrap();
            connection
        });
        let wipe = "SELECT group_concat('DELETE FROM ' || name, ';') FROM sqlite_schema WHERE type = 'table'";
        connection
            .execute_batch(&connection.query_row(wipe, [], |row| row.get::<_, String>(0)).unwrap())
            .unwrap();
        Self(Mutex::new(Some(connection)))
    }

    /// Runs a transition at once, from outside any process.
    pub fn look<T: Send + 'static>(&self, now: Time, transition: impl Transition<T>) -> T {
        let (sender, output) = flume::bounded(1);
        let job = move |tx: &Tx| transition(tx).map(|value| sender.send(value).unwrap());
        self.commit(now, TxKind::Write, Arc::new(job)).unwrap();
        output.recv().unwrap()
    }

    fn set_true_time(&self, elapsed: Duration) {
        let connection = self.0.lock();
        let set =
            connection.as_ref().unwrap().prepare_cached("REPLACE INTO true_time VALUES (1, ?1)");
        set.unwrap().execute([millis(elapsed)]).unwrap();
    }

    fn commit(&self, now: Time, access: TxKind, job: Job) -> Result<Vec<Signal>> {
        sqlite::commit(self.0.lock().as_ref().unwrap(), &|| now, &[(access, job)])?.remove(0)
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        SPARE.set(self.0.lock().take());
    }
}

pub struct Flaky(pub Arc<World>);

#[async_trait]
impl Backend for Flaky {
    async fn run(&self, access: TxKind, job: Job) -> Result<Vec<Signal>> {
        let world = self.0.clone();
        let is_calm = world.state().flakiness == 0.0;
        let (there, back) =
            if is_calm { (0, 0) } else { (fastrand::u64(0..8), fastrand::u64(0..8)) };
        let commit = async move {
            if world.state().is_store_down {
                return Err(StoreError::Locked);
            }
            if access == TxKind::Write {
                world.disk.set_true_time(world.elapsed());
            }
            let outcome = world.disk.commit(world.clock(), access, job);
            if let Err(fault) = &outcome {
                world.log(format_args!("FAULT: {fault}"));
            }
            if access == TxKind::Write && world.misbehaves() && fastrand::u8(..8) == 0 {
                return Err(StoreError::Unreachable("the commit's outcome was lost".into()));
            }
            outcome
        };
        if access != TxKind::Write || is_calm {
            return commit.await;
        }
        // In a task of its own, so that it lands even if its process does not live to see that.
        let landing = tokio::spawn(async move {
            pass(there).await;
            commit.await
        });
        let outcome = landing.await.unwrap();
        pass(back).await;
        outcome
    }
}
