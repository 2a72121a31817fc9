//! Made-up documents and vectors. Their words' frequencies fall off as a language's do.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
};

use fastrand::Rng;

use crate::model::{Embedded, Embedder, ModelError, Usage};

const WORDS: usize = 50_000;

/// Half of it is prose, and half a price list.
pub fn write_folder(folder: &Path, megabytes: usize, random: &mut Rng) -> anyhow::Result<()> {
    fs::create_dir_all(folder)?;
    for (name, is_table) in [("faq.md", false), ("prices.csv", true)] {
        let (mut file, mut bytes) = (BufWriter::new(File::create(folder.join(name))?), 0);
        while bytes < megabytes * 500_000 {
            let line = match is_table {
                true => format!("SKU{bytes},{},{}\n", words(random, 5), random.u16(..)),
                false => format!("{}.\n\n", words(random, 90)),
            };
            file.write_all(line.as_bytes())?;
            bytes += line.len();
        }
        // Or a turn's commit would wait for this to reach the disk.
        file.into_inner()?.sync_all()?;
    }
    Ok(())
}

/// Gives 1,536 dimensions at once.
pub struct RandomVectors;

#[async_trait::async_trait]
impl Embedder for RandomVectors {
    fn name(&self) -> &str {
        "random"
    }

    async fn embed(&self, texts: &[String]) -> Result<Embedded, ModelError> {
        let vector = |_| (0..1536).map(|_| fastrand::f32() - 0.5).collect();
        Ok(Embedded { vectors: texts.iter().map(vector).collect(), usage: Usage::default() })
    }
}

pub fn words(random: &mut Rng, count: usize) -> String {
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
