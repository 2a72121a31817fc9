//! Chooses the passages for a turn, taking them in turn by spelling and by meaning.
//!
//! Scores are not fused: a ranking that knows nothing of the question's language would still vote.

use std::collections::BTreeSet;

use tantivy::{DocAddress, Score, collector::DocSetCollector, query::AllQuery};

use super::{
    excerpts::{Excerpts, FoundBy},
    index::Shelf,
    passages::Passage,
    query::{Query, Reading},
    scorer::{GramScorer, Hit},
};
use crate::{ids::PassageKey, text::tokens};

/// So many of the best passages are taken before any whole table, which might leave no room for them.
const BEFORE_TABLES: usize = 2;

/// Rankings that share the prompt: one with twice the share gets twice the tokens.
#[derive(Default)]
struct Merge(Vec<(f32, Passage, FoundBy)>);

impl Merge {
    fn add(
        &mut self,
        ranking: impl Iterator<Item = anyhow::Result<(Passage, FoundBy)>>,
        share: f32,
        most_tokens: i64,
    ) -> anyhow::Result<()> {
        let mut spent = 10;
        for found in ranking {
            let (passage, found_by) = found?;
            let place = spent as f32 / share;
            spent += tokens::estimate(&passage.text);
            self.0.push((place, passage, found_by));
            if spent > most_tokens {
                break;
            }
        }
        Ok(())
    }

    fn ranking(mut self) -> Vec<(Passage, FoundBy)> {
        self.0.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut seen = BTreeSet::new();
        let is_new = |(_, passage, _): &(f32, Passage, FoundBy)| {
            seen.insert((passage.source.clone(), passage.text.clone()))
        };
        self.0
            .into_iter()
            .filter(is_new)
            .map(|(_, passage, found_by)| (passage, found_by))
            .collect()
    }
}

impl Shelf {
    /// All of the documents, if they fit in so many tokens.
    pub fn whole(&self, mut tokens: i64) -> anyhow::Result<Option<Excerpts>> {
        if self.size.tokens > tokens || !self.is_complete {
            return Ok(None);
        }
        let all = self.in_order(self.searcher.search(&AllQuery, &DocSetCollector)?)?;
        let mut whole = Excerpts { is_whole: true, ..Excerpts::default() };
        Ok(whole.add(&all, FoundBy::Folder, &mut tokens).then_some(whole))
    }

    pub fn fits_whole(&self, tokens: i64) -> anyhow::Result<bool> {
        Ok(self.whole(tokens)?.is_some())
    }

    /// `nearest` are the keys that the vectors found, the nearest first.
    pub fn search(
        &self,
        query: &Query,
        nearest: &[Reading<Vec<PassageKey>>],
        tokens: i64,
    ) -> anyhow::Result<Excerpts> {
        let mut both = Merge::default();
        for ranking in [self.by_spelling(query, tokens)?, self.by_meaning(nearest, tokens)?] {
            both.add(ranking.into_iter().map(Ok), 1.0, tokens * 2)?;
        }
        self.fill(&both.ranking(), tokens)
    }

    /// Rows are so short that prose would never rank beside them, so each kind has a ranking. The
    /// one whose best match is poorer gets a smaller share.
    fn by_spelling(&self, query: &Query, tokens: i64) -> anyhow::Result<Vec<(Passage, FoundBy)>> {
        let mut prose = GramScorer::new(&self.searcher, self.fields.prose, self.size.prose)?;
        let mut rows = GramScorer::new(&self.searcher, self.fields.rows, self.size.rows)?;
        let mut merge = Merge::default();
        for Reading { asked, claim } in query.by_spelling() {
            let rankings = [prose.add(&asked)?.best(), rows.add(&asked)?.best()];
            let best_of = |hits: &Vec<Hit>| hits.first().map_or(0.0, |hit| hit.score);
            let best = rankings.iter().map(best_of).fold(0.0, Score::max);
            for hits in rankings {
                let found = hits.iter().map(|hit| self.found(hit.address, FoundBy::Spelling));
                merge.add(found, claim * (best_of(&hits) / best).powi(2), tokens)?;
            }
        }
        Ok(merge.ranking())
    }

    fn by_meaning(
        &self,
        nearest: &[Reading<Vec<PassageKey>>],
        tokens: i64,
    ) -> anyhow::Result<Vec<(Passage, FoundBy)>> {
        let mut merge = Merge::default();
        for Reading { asked: keys, claim } in nearest {
            let addresses = keys.iter().filter_map(|key| self.with_key(*key).transpose());
            merge.add(
                addresses.map(|address| self.found(address?, FoundBy::Meaning)),
                *claim,
                tokens,
            )?;
        }
        Ok(merge.ranking())
    }

    fn found(&self, address: DocAddress, by: FoundBy) -> anyhow::Result<(Passage, FoundBy)> {
        Ok((self.passage(address)?.1, by))
    }

    /// Takes passages in order while they fit. A row brings its whole table, if that fits too.
    fn fill(&self, ranking: &[(Passage, FoundBy)], mut left: i64) -> anyhow::Result<Excerpts> {
        let mut excerpts = Excerpts { is_still_reading: !self.is_complete, ..Excerpts::default() };
        let mut tried_tables = BTreeSet::from([0]);
        for (passage, found_by) in ranking.iter().take(BEFORE_TABLES) {
            excerpts.add(std::slice::from_ref(passage), *found_by, &mut left);
        }
        for (passage, found_by) in ranking {
            if excerpts.add(std::slice::from_ref(passage), *found_by, &mut left)
                && tried_tables.insert(passage.table)
            {
                let rows = self.rows_of(passage.table, left.unsigned_abs() / 2 + 2)?;
                if !rows.is_some_and(|rows| excerpts.add(&rows, FoundBy::Table, &mut left)) {
                    excerpts.cut_tables.insert(passage.table);
                }
            }
        }
        Ok(excerpts)
    }
}
