//! SQLite in memory, behind a backend that is slow, goes away, and loses the outcome of commits.

use std::{cell::RefCell, sync::Arc};

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::Connection;

use super::world::{World, pass};
use crate::{
    store::{Access, Backend, Job, Result, Signal, StoreError, Transition, Tx, sqlite},
    time::Time,
};

/// Rows that the bot deletes when it is done with them, kept so that the checker can tell which
/// generation a conflict is about, and whether a send was a reply or a notice.
const WITNESSES: &str = "
    CREATE TABLE staged (generation_id INTEGER, answer TEXT);
    CREATE TRIGGER staging AFTER INSERT ON replies
        BEGIN INSERT INTO staged VALUES (new.generation_id, new.answer); END;
    CREATE TABLE queued (nonce TEXT, conversation_id INTEGER, is_notice INTEGER);
    CREATE TRIGGER queueing AFTER INSERT ON outbox
        BEGIN INSERT INTO queued VALUES (new.nonce, new.conversation_id, new.lane); END;
    CREATE TABLE witnessed (conversation_id INTEGER, what TEXT);
    CREATE TRIGGER first_hand_off AFTER INSERT ON handoffs
        BEGIN INSERT INTO witnessed VALUES (new.conversation_id, 'taken over'); END;
    CREATE TRIGGER later_hand_off AFTER UPDATE ON handoffs WHEN new.is_open <> old.is_open
        BEGIN INSERT INTO witnessed VALUES (new.conversation_id, IIF(new.is_open, 'taken over', 'given back')); END;
    CREATE TRIGGER gating AFTER UPDATE OF state ON outbox
        WHEN new.lane = 0 AND new.state = 'sending' AND old.state = 'ready' AND new.doubts = 0
            AND NOT (SELECT begun FROM replies WHERE conversation_id = new.conversation_id)
        BEGIN INSERT INTO witnessed VALUES (new.conversation_id, 'reply begun'); END";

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
        self.commit(now, Access::Write, Arc::new(job)).unwrap();
        output.recv().unwrap()
    }

    fn commit(&self, now: Time, access: Access, job: Job) -> Result<Vec<Signal>> {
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
    async fn run(&self, access: Access, job: Job) -> Result<Vec<Signal>> {
        let world = self.0.clone();
        let is_calm = world.state().flakiness == 0.0;
        let (there, back) =
            if is_calm { (0, 0) } else { (fastrand::u64(0..8), fastrand::u64(0..8)) };
        let commit = async move {
            if world.state().is_store_down {
                return Err(StoreError::Locked);
            }
            let outcome = world.disk.commit(world.clock(), access, job);
            if let Err(fault) = &outcome {
                world.log(format_args!("FAULT: {fault}"));
            }
            if access == Access::Write && world.misbehaves() && fastrand::u8(..8) == 0 {
                return Err(StoreError::Unreachable("the commit's outcome was lost".into()));
            }
            outcome
        };
        if access != Access::Write || is_calm {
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
