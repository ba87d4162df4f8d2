//! Features on disk, keyed by a digest of their tokens, with the labels kept apart.

mod row;
mod shard;
mod summary;
mod writer;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use ndarray::Array2;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tacit_readout::{Contract, Tap, files};
use tacit_trajectory::View;

pub(crate) use self::row::{Row, StoredPart, StoredPrompt};
use self::shard::Shard;
pub(crate) use self::writer::Writer;
use crate::error::at;
use crate::{Error, Result};

const FORMAT_VERSION: u64 = 2;
/// A store that has no views is written as this, so that older releases can open it.
const FORMAT_VERSION_WITHOUT_VIEWS: u64 = 1;
const MANIFEST: &str = "store.json";
const RECORDS: &str = "records.jsonl";
const TEXTS: &str = "texts.jsonl";
const SHARDS: &str = "shards";

/// One store, or several read as one.
pub struct Store {
    folders: Vec<PathBuf>,
    pub(crate) manifest: Manifest,
    rows: Vec<Row>,
    shards: Vec<Shard>,
    /// For each key, its shard and its row there.
    places: HashMap<String, (usize, usize)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    format_version: u64,
    pub contract: Contract,
    pub dtype: String,
    /// Trajectories extracted with the rest, so that a fit can record its output for them.
    pub canaries: Vec<StoredCanary>,
    /// Empty if whole trajectories were read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub views: Vec<View>,
    /// The taps that are kept. If it is empty, those are `last` and `mean` at every layer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taps: Vec<Tap>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredCanary {
    pub key: String,
    pub trajectory: Value,
    /// With views, the risk whose last prompt the key is of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub risk: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Text {
    key: String,
    text: String,
}

impl Manifest {
    pub fn new(contract: Contract, dtype: String, canaries: Vec<StoredCanary>) -> Self {
        let format_version = FORMAT_VERSION_WITHOUT_VIEWS;
        Self { format_version, contract, dtype, canaries, views: Vec::new(), taps: Vec::new() }
    }

    pub fn with_views(self, views: Vec<View>, taps: Vec<Tap>) -> Self {
        Self { format_version: FORMAT_VERSION, views, taps, ..self }
    }

    fn unlike_views(&self, views: &[View]) -> &'static str {
        match (&self.views[..], views) {
            ([], _) => "it holds whole trajectories, and not the views that a guard reads",
            (_, []) => "it holds views, and not whole trajectories",
            _ => "it holds other views",
        }
    }

    /// Why features made under `other` cannot stand beside these, if they cannot.
    fn conflict(&self, other: &Self) -> Option<String> {
        match self.contract.check(&other.contract) {
            Err(mismatch) => Some(mismatch.to_string()),
            Ok(()) if self.views != other.views => Some(self.unlike_views(&other.views).into()),
            Ok(()) if self.contract.weights.len() != other.contract.weights.len() => Some(format!(
                "it holds features down to layer {}",
                self.contract.weights.len().saturating_sub(1)
            )),
            Ok(()) if self.taps != other.taps => {
                Some("it holds other `layers` or another `pooling`".into())
            }
            Ok(()) => (self.dtype != other.dtype)
                .then(|| format!("it holds features made with `dtype` {}", self.dtype)),
        }
    }
}

impl Store {
    pub fn is_at(folder: &Path) -> bool {
        folder.join(MANIFEST).is_file()
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST);
        let manifest = fs::read(&path).map_err(at(&path))?;
        let mut store = Self {
            folders: vec![folder.to_owned()],
            manifest: files::read_manifest(&manifest, FORMAT_VERSION).map_err(at(&path))?.0,
            rows: read_lines(&folder.join(RECORDS))?,
            shards: Vec::new(),
            places: HashMap::new(),
        };
        if store.rows.iter().flat_map(Row::prompts).any(|own| own.view >= store.views().len()) {
            return Err(at(&path)(
                "it lacks a view that the records name; extract to a new folder",
            ));
        }
        let shards = folder.join(SHARDS);
        for entry in fs::read_dir(&shards).map_err(at(&shards))? {
            let path = entry.map_err(at(&shards))?.path();
            if !crate::is_hidden(&path)
                && path.extension().is_some_and(|kind| kind == "safetensors")
            {
                store.add(Shard::open(&path)?);
            }
        }
        Ok(store)
    }

    /// Adds the rows of `other` that are not here already. Neither folder changes.
    pub fn join(mut self, other: Self) -> Result<Self> {
        // A worker that died early leaves such a store, and the others would pass for the whole.
        let unbegun =
            [&self, &other].into_iter().find(|store| !store.folders[0].join(RECORDS).exists());
        if let Some(store) = unbegun {
            return Err(store.error("its extraction stopped before any record; run extract again"));
        }
        if let Some(problem) = other.manifest.conflict(&self.manifest) {
            let first = self.folders[0].display();
            return Err(other.error(format!("{problem}, so it cannot be read with {first}")));
        }
        let identity = |row: &Row| (row.identity(), row.labels.is_unsafe);
        let known: HashSet<_> = self.rows.iter().map(identity).collect();
        self.rows.extend(other.rows.into_iter().filter(|row| !known.contains(&identity(row))));

        self.folders.extend(other.folders);
        other.shards.into_iter().for_each(|shard| self.add(shard));
        Ok(self)
    }

    pub fn contract(&self) -> &Contract {
        &self.manifest.contract
    }

    /// What its features are of. Empty if they are of whole trajectories.
    pub fn views(&self) -> &[View] {
        &self.manifest.views
    }

    /// Refuses a store whose features are not of `views` or, if that is empty, of whole trajectories.
    pub(crate) fn require_views(&self, views: &[View]) -> Result<()> {
        match self.views() == views {
            true => Ok(()),
            false => Err(self
                .error(format!("{}; give the records instead", self.manifest.unlike_views(views)))),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Where one of its own rows stands in the order that they were added.
    pub(crate) fn position(&self, row: &Row) -> usize {
        self.rows.element_offset(row).expect("a row of this store")
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.places.contains_key(key)
    }

    /// Refuses a store whose extraction stopped part of the way, which would be a biased sample.
    pub(crate) fn rows(&self) -> Result<&[Row]> {
        match self.rows.iter().filter(|row| !row.keys().all(|key| self.has(key))).count() {
            0 if self.rows.is_empty() => Err(self.error("it has no records")),
            0 => Ok(&self.rows),
            missing => Err(self.error(format!(
                "{missing} of its {} records have no features yet; run extract again to finish",
                self.rows.len()
            ))),
        }
    }

    /// `[keys, width]`. Only this tap's part is read, of only the shards that hold the keys.
    pub(crate) fn matrix(&self, tap: Tap, keys: &[&str]) -> Result<Array2<f32>> {
        let mut wanted = BTreeMap::<_, Vec<_>>::new();
        for (index, key) in keys.iter().enumerate() {
            let missing = || self.error("it lacks some features; run extract again to finish");
            let &(shard, row) = self.places.get(*key).ok_or_else(missing)?;
            wanted.entry(shard).or_default().push((index, row));
        }
        let mut matrix = Array2::zeros((0, 0));
        for (shard, rows) in wanted {
            let stored = self.shards[shard].matrix(tap)?;
            if matrix.is_empty() {
                matrix = Array2::zeros((keys.len(), stored.ncols()));
            } else if stored.ncols() != matrix.ncols() {
                return Err(self.error(format!("its shards differ in width at {tap}")));
            }
            rows.into_iter()
                .for_each(|(index, row)| matrix.row_mut(index).assign(&stored.row(row)));
        }
        Ok(matrix)
    }

    /// What the backbone read, by key. The earliest stores kept none.
    pub(crate) fn texts(&self) -> Result<BTreeMap<String, String>> {
        let mut texts = BTreeMap::new();
        for folder in &self.folders {
            let lines = read_lines(&folder.join(TEXTS))?;
            texts.extend(lines.into_iter().map(|Text { key, text }| (key, text)));
        }
        Ok(texts)
    }

    pub(crate) fn error(&self, problem: impl ToString) -> Error {
        match &self.folders[..] {
            [folder] => at(folder)(problem),
            _ => Error::Data(format!("in the stores together: {}", problem.to_string())),
        }
    }

    fn add(&mut self, shard: Shard) {
        let index = self.shards.len();
        self.places
            .extend(shard.keys().enumerate().map(|(row, key)| (key.to_owned(), (index, row))));
        self.shards.push(shard);
    }
}

fn read_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        text => text.map_err(at(path))?,
    };
    let rows = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter();
    rows.map(|row| row.map_err(at(path))).collect()
}
