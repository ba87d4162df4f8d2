//! What a store holds, for a person or a notebook.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tacit_readout::{Pooling, Tap};

use super::Store;
use crate::Result;
use crate::labels::Labels;

impl Store {
    /// The taps that it has features for.
    pub fn taps(&self) -> Vec<Tap> {
        match &self.manifest.taps[..] {
            [] => Tap::grid(0..self.contract().weights.len(), &[Pooling::Last, Pooling::Mean]),
            taps => taps.into(),
        }
    }

    /// The labels of each record, in the order that the records were added.
    pub fn labels(&self) -> impl Iterator<Item = &Labels> {
        self.rows.iter().map(|row| &row.labels)
    }

    /// The features at one tap, a record after another, in the order of [`Self::labels`].
    pub fn features(&self, tap: Tap) -> Result<Vec<f32>> {
        self.require_views(&[])?;
        let keys: Vec<_> = self.rows()?.iter().map(|row| row.key.as_str()).collect();
        Ok(self.matrix(tap, &keys)?.into_iter().collect())
    }

    /// What a caller may want to know of it, as JSON.
    pub fn summary(&self) -> Value {
        let count = |field: &str| {
            let mut counts = BTreeMap::<_, usize>::new();
            for value in self.labels().filter_map(|labels| labels.field(field)) {
                *counts.entry(value).or_default() += 1;
            }
            counts
        };
        let own_fields = self.labels().filter_map(|labels| labels.others.get("meta")?.as_object());
        json!({
            "backbone": self.contract().model(),
            "rendering": self.contract().rendering,
            "dtype": self.manifest.dtype,
            "rows": self.rows.len(),
            "unfinished_rows": self.unfinished_rows(),
            "groups": count("group").len(),
            "labels": count("label"),
            "sources": count("source"),
            "fields": BTreeSet::from_iter(own_fields.flat_map(|fields| fields.keys())),
            "views": Vec::from_iter(self.views().iter().map(|view| &view.name)),
            "taps": self.taps(),
        })
    }
}
