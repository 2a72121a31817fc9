//! What a folder of documents costs. Half of it is prose and half a price list, in made-up words
//! whose frequencies fall off as a language's do.

use std::{
    fs::File,
    io::{BufWriter, Write},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use fastrand::Rng;

use super::rig::{Rig, peak_megabytes};
use crate::{
    ids::ConversationId,
    knowledge::{Library, Meaning, Query},
    model::{Embedded, Embedder, ModelError, Usage},
    settings::{Knowledge, Settings},
    store::Signal,
    support::time::HOUR,
};

const WORDS: usize = 50_000;

pub async fn knowledge(megabytes: usize) -> anyhow::Result<()> {
    let (folder, home, mut random) =
        (tempfile::tempdir()?, tempfile::tempdir()?, Rng::with_seed(1));
    for (name, is_table) in [("faq.md", false), ("prices.csv", true)] {
        let (mut file, mut bytes) = (BufWriter::new(File::create(folder.path().join(name))?), 0);
        while bytes < megabytes * 500_000 {
            let line = match is_table {
                true => format!("SKU{bytes},{},{}\n", words(&mut random, 5), random.u16(..)),
                false => format!("{}.\n\n", words(&mut random, 90)),
            };
            file.write_all(line.as_bytes())?;
            bytes += line.len();
        }
        // Or a turn's commit would wait for this to reach the disk.
        file.into_inner()?.sync_all()?;
    }
    let rig = Rig::new(home.path(), "debounce.window = '0s'").await?;

    let (store, embedder) = (&rig.worker.store, Arc::new(RandomVectors::default()));
    let meaning = Meaning::new(embedder.clone(), store.shared.clone(), store.bot.settings.clone());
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

    while embedder.0.swap(0, Ordering::Relaxed) > 0 || began.elapsed() < Duration::from_secs(20) {
        tokio::time::sleep(Duration::from_secs(5)).await;
    }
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

/// Gives 1,536 dimensions at once, and counts its calls.
#[derive(Default)]
struct RandomVectors(AtomicUsize);

#[async_trait::async_trait]
impl Embedder for RandomVectors {
    fn name(&self) -> &str {
        "random"
    }

    async fn embed(&self, texts: &[String]) -> Result<Embedded, ModelError> {
        self.0.fetch_add(1, Ordering::Relaxed);
        let vector = |_| (0..1536).map(|_| fastrand::f32() - 0.5).collect();
        Ok(Embedded { vectors: texts.iter().map(vector).collect(), usage: Usage::default() })
    }
}

fn words(random: &mut Rng, count: usize) -> String {
    let word = |_| {
        let rank = (WORDS as f64).powf(random.f64());
        let mut spelling = Rng::with_seed(rank as u64);
        let syllable = |_| {
            ["bcdfghklmnprstvw", "aeiou"]
                .map(|letters| letters.chars().nth(spelling.usize(..letters.len())))
        };
        (0..1 + rank.log10() as usize * 2 / 3).flat_map(syllable).flatten().collect::<String>()
    };
    Vec::from_iter((0..count).map(word)).join(" ")
}
