//! Scores one kind of passage by BM25, gram by gram. For so many terms, tantivy's own union is far
//! slower, and looks each of them up three times.

use std::{collections::BTreeSet, sync::Arc};

use tantivy::{
    DocAddress, InvertedIndexReader, Score, Searcher, SegmentReader, Term,
    collector::{TopNComputer, sort_key::NaturalComparator},
    fieldnorm::FieldNormReader,
    postings::TermInfo,
    query::{Bm25StatisticsProvider, Bm25Weight},
    schema::{Field, IndexRecordOption},
};

/// Enough short rows to fill the prompt's share.
const MOST_HITS: usize = 200;
/// Bounds the time of each `add`. The rarest grams say the most, so the commonest are passed over.
const MOST_POSTINGS: u64 = 400_000;
const MOST_GRAMS: usize = 200;

/// Grams, each with how much it counts.
pub type Weights = Vec<(String, Score)>;

pub struct Hit {
    pub score: Score,
    pub address: DocAddress,
}

pub struct GramScorer<'a> {
    field: Field,
    passages: u64,
    usual_length: Score,
    /// Those that hold passages of this kind.
    segments: Vec<Segment<'a>>,
    counted: BTreeSet<String>,
}

struct Segment<'a> {
    ordinal: u32,
    reader: &'a SegmentReader,
    grams: Arc<InvertedIndexReader>,
    lengths: FieldNormReader,
    /// Each passage's, so far.
    scores: Vec<Score>,
}

struct Gram {
    /// How many passages have it.
    count: u64,
    weight: Score,
    /// Where each segment lists them.
    postings: Vec<Option<TermInfo>>,
}

impl<'a> GramScorer<'a> {
    pub fn new(searcher: &'a Searcher, field: Field, passages: u64) -> anyhow::Result<Self> {
        let mut segments = Vec::new();
        for (ordinal, reader) in (0..).zip(searcher.segment_readers()) {
            let grams = reader.inverted_index(field)?;
            if grams.total_num_tokens() > 0 && passages > 0 {
                let lengths = reader.get_fieldnorms_reader(field)?;
                let scores = vec![0.0; reader.max_doc() as usize];
                segments.push(Segment { ordinal, reader, grams, lengths, scores });
            }
        }
        let usual_length = searcher.total_num_tokens(field)? as Score / passages as Score;
        Ok(Self { field, passages, usual_length, segments, counted: BTreeSet::new() })
    }

    /// Adds to the scores so far. A gram counts only the first time that it is given.
    pub fn add(&mut self, weights: &Weights) -> anyhow::Result<&Self> {
        let mut grams = self.look_up(weights)?;
        grams.sort_by_key(|gram| gram.count);
        let mut spent = 0;
        for Gram { count, weight, postings } in grams.into_iter().take(MOST_GRAMS) {
            if spent >= MOST_POSTINGS {
                break;
            }
            spent += count;
            // The index counts a removed passage until its segment is merged.
            let count = count.min(self.passages);
            let bm25 = Bm25Weight::for_one_term(count, self.passages, self.usual_length);
            let bm25 = bm25.boost_by(weight);
            for (segment, postings) in self.segments.iter_mut().zip(postings) {
                postings.map_or(Ok(()), |postings| segment.add(&postings, &bm25))?;
            }
        }
        Ok(self)
    }

    /// The best first.
    pub fn best(&self) -> Vec<Hit> {
        let mut best = TopNComputer::new_with_comparator(MOST_HITS, NaturalComparator);
        for Segment { ordinal, reader, scores, .. } in &self.segments {
            for (passage, &score) in (0..).zip(scores) {
                if score > best.threshold.unwrap_or(0.0) && !reader.is_deleted(passage) {
                    best.push(score, DocAddress::new(*ordinal, passage));
                }
            }
        }
        let hits = best.into_sorted_vec().into_iter();
        hits.map(|hit| Hit { score: hit.sort_key, address: hit.doc }).collect()
    }

    fn look_up(&mut self, weights: &Weights) -> anyhow::Result<Vec<Gram>> {
        let mut grams = Vec::<Gram>::new();
        for (gram, weight) in weights.iter().filter(|(gram, _)| self.counted.insert(gram.clone())) {
            let term = Term::from_field_text(self.field, gram);
            let postings = self.segments.iter().map(|segment| segment.grams.get_term_info(&term));
            let postings = postings.collect::<Result<Vec<_>, _>>()?;
            let count = postings.iter().flatten().map(|list| u64::from(list.doc_freq)).sum();
            match (count, grams.last_mut()) {
                (0, _) => {}
                // Neighbours that are in as many passages are parts of one word, and one can stand for all.
                (500.., Some(last)) if count == last.count => last.weight += weight,
                _ => grams.push(Gram { count, weight: *weight, postings }),
            }
        }
        Ok(grams)
    }
}

impl Segment<'_> {
    fn add(&mut self, postings: &TermInfo, bm25: &Bm25Weight) -> anyhow::Result<()> {
        let mut block =
            self.grams.read_block_postings_from_terminfo(postings, IndexRecordOption::WithFreqs)?;
        while !block.docs().is_empty() {
            for (&passage, &times) in block.docs().iter().zip(block.freqs()) {
                self.scores[passage as usize] +=
                    bm25.score(self.lengths.fieldnorm_id(passage), times);
            }
            block.advance();
        }
        Ok(())
    }
}
