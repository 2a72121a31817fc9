//! What the core relies on, on both stores.

use futures_util::future::join_all;

use super::*;
use crate::{ids::ConversationId, records::values};

async fn keeps_its_promises(store: Store) {
    let faulty =
        store.write(|tx| values::set(tx, "undone", "").and_then(|_| tx.execute("NOT SQL", &[])));
    let panicking = store.write(|_| -> Result<()> { std::panic::resume_unwind(Box::new(())) });
    let sound = store.write(|tx| values::set(tx, "text", "'; --\0ไทย"));
    let (faulty, panicking, sound) = tokio::join!(faulty, panicking, sound);
    assert!(!faulty.unwrap_err().is_transient() && panicking.is_err() && sound.is_ok());
    let kept = store
        .report(|tx| Ok((values::get(tx, "undone")?, values::get(tx, "text")?)))
        .await
        .unwrap();
    assert_eq!(kept, (None, Some("'; --\u{fffd}ไทย".into())));

    let unawaited = store.write(|tx| {
        tx.write("INSERT INTO facts VALUES ('undone', '')", &[])?;
        tx.write("INSERT INTO facts VALUES ('empty', NULL)", &[])
    });
    assert!(unawaited.await.is_err());
    let read_ahead = store.write(|tx| {
        tx.read_ahead(|| (values::get(tx, "undone"), values::get(tx, "text")))?;
        let before = (values::get(tx, "undone")?, values::get(tx, "text")?.is_some());
        tx.write("DELETE FROM facts WHERE name = 'text'", &[])?;
        Ok((before, values::get(tx, "text")?))
    });
    assert_eq!(read_ahead.await.unwrap(), ((None, true), None));

    let [first, second] = [1, 2].map(ConversationId);
    let disordered = store.write(move |tx| {
        tx.lock(Lock::Conversation(second)).and_then(|()| tx.lock(Lock::Conversation(first)))
    });
    assert!(disordered.await.unwrap_err().to_string().contains("was locked after"));

    let count = |tx: &Tx| {
        tx.lock(Lock::Conversation(ConversationId(1)))?;
        let count = values::get(tx, "count")?.map_or(0, |count| count.parse().unwrap()) + 1;
        values::set(tx, "count", &count.to_string()).map(|_| count)
    };
    let mut counts: Vec<u32> =
        join_all((0..50).map(|_| store.run_with_retries(TxKind::Write, count)))
            .await
            .into_iter()
            .flatten()
            .collect();
    counts.sort();
    assert_eq!(counts, Vec::from_iter(1..=50));
}

#[tokio::test]
async fn sqlite_fails_a_faulty_transition_alone_and_serialises_the_rest() {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::File(folder.path().join("new/folder/lullbot.db"));
    keeps_its_promises(Store::open(&database, IfMissing::Create).await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_fails_a_faulty_transition_alone_and_serialises_the_rest() {
    let database = Database::parse(&std::env::var("LULLBOT_TEST_POSTGRES").unwrap()).unwrap();
    let store = Store::open(&database, IfMissing::Create).await.unwrap();
    store.write(|tx| values::remove(tx, "count")).await.unwrap();
    for (code, words) in [("XX000", "cannot be reached"), ("XX001", "corrupt"), ("26000", "pooler")]
    {
        let raise = format!("DO $$ BEGIN RAISE 'no' USING ERRCODE = '{code}'; END $$");
        let fail = move |tx: &Tx| {
            tx.write(&raise, &[])?;
            tx.read_ahead(|| tx.all::<i64>("SELECT 17", &[]))
        };
        let error = store.write(fail).await.unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    keeps_its_promises(store).await;
}
