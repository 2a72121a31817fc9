//! Chooses the passages for a turn.
//!
//! There are up to four rankings: of prose and of rows, each by the question alone and with what came
//! before it. They share the prompt, and one whose best match is poorer gets less of it.

use std::collections::{BTreeMap, BTreeSet};

use tantivy::{Score, collector::DocSetCollector, query::AllQuery};

use super::{
    excerpts::Excerpts,
    grams,
    index::Shelf,
    passages::Passage,
    ranking::{GramScorer, Hit, Weights},
};
use crate::text::tokens;

/// A question of fewer tokens may well lean on the one before.
const SHORT_QUESTION: i64 = 10;

pub struct Query {
    pub question: String,
    /// Earlier questions and their answers, newest first.
    pub earlier: Vec<(String, String)>,
}

impl Query {
    pub fn new(question: &str) -> Self {
        Self { question: tokens::ends(question, 150).into(), earlier: Vec::new() }
    }

    pub fn after<'a>(self, exchanges: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let start = |text| tokens::head(text, 40).to_owned();
        let earlier = exchanges.take(3).map(|(question, answer)| (start(question), start(answer)));
        Self { earlier: earlier.collect(), ..self }
    }

    /// Each way of asking: the grams that it adds to the one before, and its claim on the prompt.
    fn readings(&self) -> Vec<(Weights, f32)> {
        let weigh =
            |text: &str, weight| grams::of(text).into_iter().map(move |gram| (gram, weight));
        let mut readings = vec![(weigh(&self.question, 1.0).collect::<Weights>(), 1.0)];
        if let Some((_, last_answer)) = self.earlier.first() {
            let earlier = self
                .earlier
                .iter()
                .zip([0.8, 0.6, 0.4])
                .flat_map(|((question, _), weight)| weigh(question, weight));
            readings.push((
                earlier.chain(weigh(last_answer, 0.3)).collect(),
                if tokens::estimate(&self.question) < SHORT_QUESTION { 1.0 } else { 0.3 },
            ));
        }
        readings
    }
}

impl Shelf {
    /// The whole folder if it fits in so many tokens, and otherwise its best passages.
    pub fn excerpts(&self, query: &Query, tokens: i64) -> anyhow::Result<Excerpts> {
        if self.size.tokens <= tokens && self.is_complete {
            let whole = Excerpts { passages: self.all()?, is_whole: true, is_still_reading: false };
            if whole.within(tokens).is_whole {
                return Ok(whole);
            }
        }
        let found = Excerpts {
            passages: self.search(query)?,
            is_whole: false,
            is_still_reading: !self.is_complete,
        };
        Ok(found.within(tokens))
    }

    fn all(&self) -> anyhow::Result<Vec<Passage>> {
        let addresses = self.searcher.search(&AllQuery, &DocSetCollector)?.into_iter();
        let in_order: anyhow::Result<BTreeMap<_, _>> =
            addresses.map(|address| self.passage(address)).collect();
        Ok(in_order?.into_values().collect())
    }

    fn search(&self, query: &Query) -> anyhow::Result<Vec<Passage>> {
        let mut prose = GramScorer::new(&self.searcher, self.fields.prose, self.size.prose)?;
        let mut rows = GramScorer::new(&self.searcher, self.fields.rows, self.size.rows)?;
        let mut found = Vec::new();
        for (weights, claim) in query.readings() {
            let rankings = [prose.add(&weights)?.best(), rows.add(&weights)?.best()];
            let best_of = |hits: &Vec<Hit>| hits.first().map_or(0.0, |hit| hit.score);
            let best = rankings.iter().map(best_of).fold(0.0, Score::max);
            for hits in rankings {
                let (share, mut spent) = (claim * (best_of(&hits) / best).powi(2), 10);
                for Hit { address, .. } in hits {
                    let (_, passage) = self.passage(address)?;
                    let place = spent as f32 / share;
                    spent += tokens::estimate(&passage.text);
                    found.push((place, address, passage));
                    if spent > super::MOST_TOKENS {
                        break;
                    }
                }
            }
        }
        found.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut seen = BTreeSet::new();
        Ok(found
            .into_iter()
            .filter(|(_, address, _)| seen.insert(*address))
            .map(|(.., passage)| passage)
            .collect())
    }
}
