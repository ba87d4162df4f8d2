//! A store that is being filled, with the rows and features that it still lacks.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use tacit_readout::Features;

use super::SpansByKey;
use super::buffer::WriteBuffer;
use crate::Result;
use crate::store::{Manifest, Row, Store, Writer};

pub struct Sink {
    writer: Writer,
    rows: Vec<Row>,
    texts: BTreeMap<String, String>,
    /// The keys of the features that are to be computed for it.
    lacking: HashSet<String>,
    buffer: WriteBuffer,
}

impl Sink {
    pub fn open(folder: &Path, manifest: &Manifest) -> Result<Self> {
        let writer = Writer::open(folder, manifest)?;
        Ok(Self {
            writer,
            rows: Vec::new(),
            texts: BTreeMap::new(),
            lacking: HashSet::new(),
            buffer: WriteBuffer::new(),
        })
    }

    pub fn store(&self) -> &Store {
        &self.writer.store
    }

    pub fn add(&mut self, row: Row, text: String) {
        self.texts.insert(row.key.clone(), text);
        self.rows.push(row);
    }

    /// Returns whether the store lacks `key`. If it does, those features are stored when they come.
    pub fn require(&mut self, key: &str) -> bool {
        let is_lacking = !self.store().has(key);
        if is_lacking {
            self.lacking.insert(key.into());
        }
        is_lacking
    }

    pub fn edited_rows(&self) -> usize {
        self.writer.edited_rows(&self.rows)
    }

    pub fn other_rows(&mut self, prune: bool) -> usize {
        self.writer.other_rows(&self.rows, prune)
    }

    /// Writes the rows before any features, so that an unfinished store can be told from a finished
    /// one.
    pub fn begin(&mut self) -> Result<()> {
        self.writer.add_rows(self.rows.clone(), std::mem::take(&mut self.texts))
    }

    /// Stores those of `features` that were required. They are in the order of `wanted`.
    pub fn store_features(&mut self, wanted: &SpansByKey, features: &[Features]) -> Result<()> {
        for ((key, spans), features) in wanted.iter().zip(features) {
            if self.lacking.remove(key) {
                self.buffer.push(key, &spans[0], features.clone());
            }
        }
        if self.buffer.is_due() {
            self.buffer.write(&mut self.writer)?;
        }
        Ok(())
    }

    /// Takes out the rows that need any of these features, and returns them.
    pub fn drop_rows_needing(&mut self, wanted: &SpansByKey) -> Result<Vec<Row>> {
        let is_lost = |row: &mut Row| row.keys().any(|key| wanted.contains_key(key));
        let lost = self.rows.extract_if(.., is_lost).collect();
        wanted.keys().try_for_each(|key| self.writer.remove_rows(key))?;
        Ok(lost)
    }

    pub fn finish(mut self) -> Result<Store> {
        self.buffer.write(&mut self.writer)?;
        Ok(self.writer.store)
    }
}
