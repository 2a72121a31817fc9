//! What a folder of documents costs.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use fastrand::Rng;

use super::{
    made_up::{RandomVectors, words, write_folder},
    rig::{Rig, peak_megabytes},
};
use crate::{
    ids::ConversationId,
    knowledge::{Library, Meaning, Query},
    settings::{Knowledge, Settings},
    store::Signal,
    support::time::HOUR,
};

pub async fn knowledge(megabytes: usize) -> anyhow::Result<()> {
    let (folder, home, mut random) =
        (tempfile::tempdir()?, tempfile::tempdir()?, Rng::with_seed(1));
    write_folder(folder.path(), megabytes, &mut random)?;
    let rig = Rig::new(home.path(), "debounce.window = '0s'").await?;

    let store = &rig.worker.store;
    let meaning =
        Meaning::new(Arc::new(RandomVectors), store.shared.clone(), store.bot.settings.clone());
    let knowledge = Knowledge { folder: Some(folder.path().into()), ..Knowledge::default() };
    let library = Library::new(
        Settings { knowledge, ..Settings::default() }.into(),
        store.shared.clone(),
        Some(meaning),
    );
    let (before, began) = (peak_megabytes()?, Instant::now());
    library.open()?;
    let mut slowest_turn = Duration::ZERO;
    let keep_chatting = async {
        for id in 0.. {
            let asked_at = Instant::now();
            rig.receive(0..1, id).await;
            rig.worker.store.shared.signals.publish([Signal::Timers]);
            rig.until_idle().await;
            slowest_turn = slowest_turn.max(asked_at.elapsed());
        }
    };
    tokio::select! {
        () = library.until_read(HOUR) => {}
        ended = rig.during(keep_chatting) => ended?,
    }
    println!(
        "knowledge: {megabytes} MB indexed in {:.1?}; the slowest turn meanwhile took {slowest_turn:.0?}",
        began.elapsed()
    );

    println!(
        "knowledge: {:.0} MB more memory at the peak, before any vector",
        peak_megabytes()? - before
    );

    library.embed_the_rest().await?;
    for (what, exchanges) in [("a first question", 0), ("a question after three exchanges", 3)] {
        let mut times = Vec::new();
        for _ in 0..200 {
            let past: Vec<_> =
                (0..exchanges).map(|_| [10, 40].map(|count| words(&mut random, count))).collect();
            let query = Query::new(&words(&mut random, 10))
                .after(past.iter().map(|[question, answer]| (&**question, &**answer)));
            let began = Instant::now();
            anyhow::ensure!(
                library
                    .search(query, 2000, ConversationId(0))
                    .await
                    .is_some_and(|found| found.lack_of_meaning.is_none()),
                "there were no vectors"
            );
            times.push(began.elapsed());
        }
        times.sort();
        println!("knowledge: {what} takes {:.1?}, and {:.1?} at p99", times[100], times[197]);
    }
    println!("knowledge: {:.0} MB more memory at the peak", peak_megabytes()? - before);
    Ok(())
}
