//! The passages in tantivy. The index is in memory, so it can fill no disk and leaves no file behind.

use std::collections::{BTreeMap, HashSet};

use tantivy::{
    DocAddress, IndexReader, IndexSettings, IndexWriter, ReloadPolicy, Searcher, TantivyDocument,
    Term,
    collector::DocSetCollector,
    directory::RamDirectory,
    indexer::{IndexWriterOptions, LogMergePolicy},
    query::{Query, TermQuery},
    schema::{
        FAST, Field, INDEXED, IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing,
        TextOptions, Value,
    },
};

use super::{grams::Grams, passages::Passage};
use crate::{ids::PassageKey, support::memory, text::tokens};

/// Tantivy sets half of this aside. With much less it makes many small segments, and each gram of a
/// question is looked up in all.
const WRITER_BYTES: usize = 24_000_000;
/// Tantivy queues 10,000 passages of any size, unless it is made to catch up.
const MOST_BYTES_QUEUED: usize = 1_500_000;
/// A search unpacks one block of stored passages for each that it finds.
const BLOCK_BYTES: usize = 4096;
/// A merge holds its segments twice over, so only a few small ones are merged.
const MOST_PASSAGES_MERGED: usize = 1000;
const SEGMENTS_MERGED: usize = 4;
/// Of a passage's source, only the end is searched.
const SOURCE_TOKENS: i64 = 60;
const KEY: &str = "key";

pub struct Index {
    index: tantivy::Index,
    reader: IndexReader,
    /// It has threads and a buffer, so there is one only while files are being read.
    writer: Option<IndexWriter>,
    bytes_queued: usize,
    fields: Fields,
    files: BTreeMap<String, Size>,
}

#[derive(Clone, Copy)]
pub struct Fields {
    file: Field,
    number: Field,
    key: Field,
    table: Field,
    /// A passage's source, address, header and text.
    kept: [Field; 4],
    /// Rows are so short that prose would never rank beside them, so each is searched by itself.
    pub prose: Field,
    pub rows: Field,
}

#[derive(Clone, Copy, Default)]
pub struct Size {
    pub tokens: i64,
    pub prose: u64,
    pub rows: u64,
}

/// The index at one moment.
#[derive(Clone)]
pub struct Shelf {
    pub(super) searcher: Searcher,
    pub(super) fields: Fields,
    pub(super) size: Size,
    pub files: usize,
    /// False while files that are in the folder have yet to be read.
    pub is_complete: bool,
    /// That of the lessons which it has.
    pub revision: i64,
}

impl Index {
    pub fn new() -> anyhow::Result<Self> {
        memory::keep_no_large_blocks();
        let mut schema = Schema::builder();
        let indexing = TextFieldIndexing::default()
            .set_tokenizer("grams")
            .set_index_option(IndexRecordOption::WithFreqs);
        let [prose, rows] = ["prose", "rows"].map(|name| {
            schema
                .add_text_field(name, TextOptions::default().set_indexing_options(indexing.clone()))
        });
        let fields = Fields {
            file: schema.add_text_field("file", STRING | STORED),
            number: schema.add_u64_field("number", STORED),
            key: schema.add_i64_field(KEY, INDEXED | FAST),
            table: schema.add_i64_field("table", INDEXED | STORED),
            kept: ["source", "address", "header", "text"]
                .map(|name| schema.add_text_field(name, STORED)),
            prose,
            rows,
        };
        let settings = IndexSettings {
            docstore_blocksize: BLOCK_BYTES,
            docstore_compress_dedicated_thread: false,
            ..IndexSettings::default()
        };
        let index = tantivy::Index::create(RamDirectory::create(), schema.build(), settings)?;
        index.tokenizers().register("grams", Grams);
        let reader = index
            .reader_builder()
            .reload_policy(ReloadPolicy::Manual)
            .doc_store_cache_num_blocks(2)
            .try_into()?;
        Ok(Self { index, reader, writer: None, bytes_queued: 0, fields, files: BTreeMap::new() })
    }

    pub fn add(&mut self, file: &str, passage: &Passage) -> anyhow::Result<()> {
        let (fields, size) = (self.fields, self.files.entry(file.into()).or_default());
        let (Passage { source, address, header, text, table }, mut document) =
            (passage, TantivyDocument::new());
        document.add_i64(fields.key, passage.key().0);
        document.add_i64(fields.table, *table);
        document.add_text(fields.file, file);
        document.add_u64(fields.number, size.prose + size.rows);
        fields
            .kept
            .into_iter()
            .zip([source, address, header, text])
            .for_each(|(field, kept)| document.add_text(field, kept));
        let (searched, count) = if header.is_empty() {
            (fields.prose, &mut size.prose)
        } else {
            (fields.rows, &mut size.rows)
        };
        document.add_text(searched, format!("{} {text}", tokens::tail(source, SOURCE_TOKENS)));
        *count += 1;
        size.tokens += tokens::estimate(text);
        document.shrink_to_fit();
        self.writer()?.add_document(document)?;
        self.bytes_queued += text.len();
        if self.bytes_queued > MOST_BYTES_QUEUED {
            self.catch_up()?;
        }
        Ok(())
    }

    pub fn remove(&mut self, file: &str) -> anyhow::Result<()> {
        if self.files.remove(file).is_some() {
            let term = Term::from_field_text(self.fields.file, file);
            self.writer()?.delete_term(term);
        }
        Ok(())
    }

    /// Lets later shelves see the changes so far.
    pub fn commit(&mut self) -> anyhow::Result<()> {
        self.catch_up()?;
        Ok(self.reader.reload()?)
    }

    pub fn finish(&mut self) -> anyhow::Result<()> {
        if let Some(mut writer) = self.writer.take() {
            writer.commit()?;
            writer.wait_merging_threads()?;
            memory::give_back();
        }
        self.commit()
    }

    pub fn tokens(&self) -> i64 {
        self.files.values().map(|size| size.tokens).sum()
    }

    pub fn shelf(&self, is_complete: bool) -> Shelf {
        let count = |of: fn(&Size) -> u64| self.files.values().map(of).sum();
        let size = Size {
            tokens: self.tokens(),
            prose: count(|size| size.prose),
            rows: count(|size| size.rows),
        };
        Shelf {
            searcher: self.reader.searcher(),
            fields: self.fields,
            size,
            files: self.files.len(),
            revision: 0,
            is_complete,
        }
    }

    /// Waits until all that was added is indexed. No shelf sees it yet.
    fn catch_up(&mut self) -> anyhow::Result<()> {
        self.bytes_queued = 0;
        self.writer.as_mut().map(IndexWriter::commit).transpose()?;
        Ok(())
    }

    fn writer(&mut self) -> anyhow::Result<&mut IndexWriter> {
        let writer = self.writer.take().map_or_else(|| self.new_writer(), Ok)?;
        Ok(self.writer.insert(writer))
    }

    fn new_writer(&self) -> tantivy::Result<IndexWriter> {
        let options = IndexWriterOptions::builder().memory_budget_per_thread(WRITER_BYTES);
        let writer = self.index.writer_with_options(options.num_merge_threads(1).build())?;
        let mut policy = LogMergePolicy::default();
        policy.set_min_num_segments(SEGMENTS_MERGED);
        policy.set_max_docs_before_merge(MOST_PASSAGES_MERGED);
        writer.set_merge_policy(Box::new(policy));
        Ok(writer)
    }
}

impl Shelf {
    pub fn size_in_words(&self) -> String {
        let Size { tokens, prose, rows } = self.size;
        format!(
            "files in use: {}, with passages: {prose}, rows: {rows}, tokens: about {tokens}",
            self.files
        )
    }

    /// With its file and its place there, by which passages sort.
    pub(super) fn passage(&self, address: DocAddress) -> anyhow::Result<((String, u64), Passage)> {
        let document: TantivyDocument = self.searcher.doc(address)?;
        let text_in = |field| {
            document
                .get_first(field)
                .and_then(|value| value.as_str())
                .unwrap_or_default()
                .to_owned()
        };
        let number = document.get_first(self.fields.number).and_then(|value| value.as_u64());
        let table =
            document.get_first(self.fields.table).and_then(|value| value.as_i64()).unwrap_or(0);
        let [source, address, header, text] = self.fields.kept.map(text_in);
        Ok((
            (text_in(self.fields.file), number.unwrap_or(0)),
            Passage { source, address, header, text, table },
        ))
    }

    /// In the order of their files.
    pub(super) fn in_order(
        &self,
        addresses: impl IntoIterator<Item = DocAddress>,
    ) -> anyhow::Result<Vec<Passage>> {
        let placed: anyhow::Result<BTreeMap<_, _>> =
            addresses.into_iter().map(|address| self.passage(address)).collect();
        Ok(placed?.into_values().collect())
    }

    pub(super) fn keys(&self) -> anyhow::Result<Vec<PassageKey>> {
        let mut keys = Vec::new();
        for segment in self.searcher.segment_readers() {
            let column = segment.fast_fields().i64(KEY)?;
            keys.extend(
                segment.doc_ids_alive().filter_map(|passage| column.first(passage)).map(PassageKey),
            );
        }
        Ok(keys)
    }

    /// Passages that mean the same have one key, and this is any of them.
    pub(super) fn with_key(&self, key: PassageKey) -> anyhow::Result<Option<DocAddress>> {
        Ok(self.with_term(Term::from_field_i64(self.fields.key, key.0))?.into_iter().min())
    }

    pub(super) fn meaning_of(&self, key: PassageKey) -> anyhow::Result<String> {
        let address =
            self.with_key(key)?.ok_or_else(|| anyhow::anyhow!("a passage is not in its index"))?;
        Ok(self.passage(address)?.1.meaning())
    }

    /// Nothing if it has more than `most`.
    pub(super) fn rows_of(&self, table: i64, most: u64) -> anyhow::Result<Option<Vec<Passage>>> {
        let term = Term::from_field_i64(self.fields.table, table);
        let count = TermQuery::new(term.clone(), IndexRecordOption::Basic).count(&self.searcher)?;
        (count as u64 <= most).then(|| self.in_order(self.with_term(term)?)).transpose()
    }

    fn with_term(&self, term: Term) -> tantivy::Result<HashSet<DocAddress>> {
        self.searcher.search(&TermQuery::new(term, IndexRecordOption::Basic), &DocSetCollector)
    }
}
