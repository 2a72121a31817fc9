//! Ranks passages by BM25.
//!
//! There are up to four rankings: of prose and of rows, each by the question alone and with what came
//! before it. They share the prompt, and one whose best match is poorer gets less of it.

use std::collections::{BTreeMap, BTreeSet};

use tantivy::{
    DocAddress, Score, Searcher, Term,
    collector::DocSetCollector,
    query::{AllQuery, Bm25StatisticsProvider, EnableScoring, Query as _, TermQuery},
    schema::{Field, IndexRecordOption},
};

use super::{excerpts::Excerpts, grams, index::Shelf, passages::Passage};
use crate::tokens;

/// Enough short rows to fill the prompt's share.
const MOST_HITS: usize = 200;
/// Bounds a search's time. The rarest grams say the most, so it is the commonest that are passed over.
const MOST_POSTINGS: u64 = 400_000;
const MOST_GRAMS: usize = 200;
/// A question of fewer tokens may well lean on the one before.
const SHORT_QUESTION: i64 = 10;

pub struct Query {
    pub question: String,
    /// Earlier questions and their answers, newest first.
    pub earlier: Vec<(String, String)>,
}

type Weights = Vec<(String, Score)>;

impl Query {
    pub fn new(question: &str) -> Self {
        Self { question: tokens::ends(question, 150).into(), earlier: Vec::new() }
    }

    pub fn after<'a>(self, exchanges: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let start = |text| tokens::head(text, 40).to_owned();
        let earlier = exchanges.take(3).map(|(question, answer)| (start(question), start(answer)));
        Self { earlier: earlier.collect(), ..self }
    }

    /// Each way of asking, with its claim on the prompt.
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
            let all = weigh(&self.question, 1.0).chain(earlier).chain(weigh(last_answer, 0.3));
            readings.push((
                all.collect(),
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
        let mut found = Vec::new();
        for (weights, claim) in query.readings() {
            let rankings = [
                self.rank(self.fields.prose, self.size.prose, &weights)?,
                self.rank(self.fields.rows, self.size.rows, &weights)?,
            ];
            let best_of = |ranking: &Vec<(Score, DocAddress)>| {
                ranking.first().map_or(0.0, |(score, _)| *score)
            };
            let best = rankings.iter().map(best_of).fold(0.0, Score::max);
            for ranking in rankings {
                let (share, mut spent) = (claim * (best_of(&ranking) / best).powi(2), 10);
                for (_, address) in ranking {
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

    fn rank(
        &self,
        field: Field,
        passages: u64,
        weights: &Weights,
    ) -> anyhow::Result<Vec<(Score, DocAddress)>> {
        let (mut terms, mut seen) = (Vec::<(u64, Term, Score)>::new(), BTreeSet::new());
        for (gram, weight) in weights.iter().filter(|(gram, _)| passages > 0 && seen.insert(gram)) {
            let term = Term::from_field_text(field, gram);
            match (self.searcher.doc_freq(&term)?, terms.last_mut()) {
                (0, _) => {}
                // Neighbours that are in as many passages are parts of one word, and one can stand for all.
                (count @ 500.., Some((last, _, sum))) if count == *last => *sum += weight,
                (count, _) => terms.push((count, term, *weight)),
            }
        }
        terms.sort_by_key(|(count, ..)| *count);
        let mut postings = 0;
        let affordable = terms.into_iter().take(MOST_GRAMS).take_while(|(count, ..)| {
            postings += count;
            postings - count < MOST_POSTINGS
        });
        self.best(affordable.map(|(_, term, weight)| (term, weight)), passages)
    }

    /// Adds the scores up gram by gram. For so many terms, tantivy's own union is far slower.
    fn best(
        &self,
        grams: impl Iterator<Item = (Term, Score)>,
        passages: u64,
    ) -> anyhow::Result<Vec<(Score, DocAddress)>> {
        let among = Among { searcher: &self.searcher, passages };
        let scoring = EnableScoring::enabled_from_statistics_provider(&among, &self.searcher);
        let segments = self.searcher.segment_readers();
        let mut sums: Vec<_> =
            segments.iter().map(|segment| vec![0.0; segment.max_doc() as usize]).collect();
        for (term, weight) in grams {
            let scorer = TermQuery::new(term, IndexRecordOption::WithFreqs).weight(scoring)?;
            for (segment, sums) in segments.iter().zip(&mut sums) {
                scorer.for_each(segment, &mut |doc, score| sums[doc as usize] += score * weight)?;
            }
        }
        let mut hits: Vec<(Score, DocAddress)> = Vec::new();
        for (ordinal, (segment, sums)) in (0..).zip(segments.iter().zip(sums)) {
            let found =
                (0..).zip(sums).filter(|(doc, sum)| *sum > 0.0 && !segment.is_deleted(*doc));
            hits.extend(found.map(|(doc, sum)| (sum, DocAddress::new(ordinal, doc))));
        }
        let best_first = |a: &(Score, DocAddress), b: &(Score, DocAddress)| {
            b.0.total_cmp(&a.0).then(a.1.cmp(&b.1))
        };
        if hits.len() > MOST_HITS {
            hits.select_nth_unstable_by(MOST_HITS, best_first);
            hits.truncate(MOST_HITS);
        }
        hits.sort_by(best_first);
        Ok(hits)
    }
}

/// Counts only the passages of the kind that is searched.
struct Among<'a> {
    searcher: &'a Searcher,
    passages: u64,
}

impl Bm25StatisticsProvider for Among<'_> {
    fn total_num_tokens(&self, field: Field) -> tantivy::Result<u64> {
        self.searcher.total_num_tokens(field)
    }

    fn total_num_docs(&self) -> tantivy::Result<u64> {
        Ok(self.passages)
    }

    /// The index counts a removed passage until its segment is merged.
    fn doc_freq(&self, term: &Term) -> tantivy::Result<u64> {
        Ok(self.searcher.doc_freq(term)?.min(self.passages))
    }
}
