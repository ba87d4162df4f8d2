//! Keeps features on disk, keyed by a digest of their tokens. The labels are kept apart, so
//! relabelling recomputes nothing.

mod manifest;
mod row;
mod summary;
mod tensor_file;
mod writer;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use ndarray::{Array2, Axis};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tacit_readout::{Contract, Tap, files};
use tacit_trajectory::View;

use self::manifest::FORMAT_VERSION;
pub(crate) use self::manifest::{Manifest, StoredCanary};
pub(crate) use self::row::{Row, StoredPart, StoredPrompt};
use self::tensor_file::TensorFile;
pub(crate) use self::writer::Writer;
use crate::error::in_file;
use crate::paths::is_hidden;
use crate::{Error, Result};

const MANIFEST: &str = "store.json";
const RECORDS: &str = "records.jsonl";
const TEXTS: &str = "texts.jsonl";
const SHARDS: &str = "shards";

/// A folder of labelled rows and their pooled hidden states, or several folders that are read as
/// one.
pub struct Store {
    folders: Vec<PathBuf>,
    pub(crate) manifest: Manifest,
    rows: Vec<Row>,
    tensor_files: Vec<TensorFile>,
    /// For each key, the index of its file and its row there.
    places: HashMap<String, (usize, usize)>,
}

#[derive(Serialize, Deserialize)]
struct StoredText {
    key: String,
    text: String,
}

impl Store {
    /// Whether `folder` holds a store.
    pub fn is_at(folder: &Path) -> bool {
        folder.join(MANIFEST).is_file()
    }

    /// Reads the rows, and the header of each file of features. The features are read when they are
    /// needed.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST);
        let manifest = fs::read(&path).map_err(in_file(&path))?;
        let mut store = Self {
            folders: vec![folder.to_owned()],
            manifest: files::read_manifest(&manifest, FORMAT_VERSION).map_err(in_file(&path))?.0,
            rows: read_lines(&folder.join(RECORDS))?,
            tensor_files: Vec::new(),
            places: HashMap::new(),
        };
        if store.rows.iter().flat_map(Row::prompts).any(|own| own.view >= store.views().len()) {
            return Err(in_file(&path)(
                "it lacks a view that the records name; extract to a new folder",
            ));
        }
        let shards = folder.join(SHARDS);
        for entry in fs::read_dir(&shards).map_err(in_file(&shards))? {
            let path = entry.map_err(in_file(&shards))?.path();
            if !is_hidden(&path) && path.extension().is_some_and(|kind| kind == "safetensors") {
                store.add(TensorFile::open(&path)?);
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
        other.tensor_files.into_iter().for_each(|file| self.add(file));
        Ok(self)
    }

    /// The backbone and the rendering that its features came from.
    pub fn contract(&self) -> &Contract {
        &self.manifest.contract
    }

    /// The views that its features are of. It is empty if they are of whole trajectories.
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

    fn unfinished_rows(&self) -> usize {
        self.rows.iter().filter(|row| !row.keys().all(|key| self.has(key))).count()
    }

    /// Refuses a store whose extraction stopped part of the way, which would be a biased sample.
    pub(crate) fn rows(&self) -> Result<&[Row]> {
        match self.unfinished_rows() {
            0 if self.rows.is_empty() => Err(self.error("it has no records")),
            0 => Ok(&self.rows),
            missing => Err(self.error(format!(
                "{missing} of its {} records have no features yet; run extract again to finish",
                self.rows.len()
            ))),
        }
    }

    /// `[keys, width]`. Only this tap's part is read, of only the files that hold the keys.
    pub(crate) fn matrix(&self, tap: Tap, keys: &[&str]) -> Result<Array2<f32>> {
        let mut wanted = BTreeMap::<_, Vec<_>>::new();
        for (index, key) in keys.iter().enumerate() {
            let missing = || self.error("it lacks some features; run extract again to finish");
            let &(file, row) = self.places.get(*key).ok_or_else(missing)?;
            wanted.entry(file).or_default().push((index, row));
        }
        let mut matrix = Array2::zeros((0, 0));
        for (file, rows) in wanted {
            let stored = self.tensor_files[file].matrix(tap)?;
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

    /// `[keys, taps × width]`: the features at each of `taps`, side by side.
    pub(crate) fn joined_matrix(&self, taps: &[Tap], keys: &[&str]) -> Result<Array2<f32>> {
        let first = self.matrix(taps[0], keys)?;
        if taps.len() == 1 || first.is_empty() {
            return Ok(first);
        }
        let width = first.ncols();
        let mut joined = Array2::zeros((keys.len(), taps.len() * width));
        let matrices =
            [Ok(first)].into_iter().chain(taps[1..].iter().map(|&tap| self.matrix(tap, keys)));
        for (mut columns, matrix) in joined.axis_chunks_iter_mut(Axis(1), width).zip(matrices) {
            let matrix = matrix?;
            if matrix.ncols() != width {
                return Err(self.error("its taps differ in width"));
            }
            columns.assign(&matrix);
        }
        Ok(joined)
    }

    /// What the backbone read, by key. The earliest stores kept none.
    pub(crate) fn texts(&self) -> Result<BTreeMap<String, String>> {
        let mut texts = BTreeMap::new();
        for folder in &self.folders {
            let lines = read_lines(&folder.join(TEXTS))?;
            texts.extend(lines.into_iter().map(|StoredText { key, text }| (key, text)));
        }
        Ok(texts)
    }

    pub(crate) fn error(&self, problem: impl ToString) -> Error {
        match &self.folders[..] {
            [folder] => in_file(folder)(problem),
            _ => Error::Data(format!("in the stores together: {}", problem.to_string())),
        }
    }

    fn add(&mut self, file: TensorFile) {
        let index = self.tensor_files.len();
        self.places
            .extend(file.keys().enumerate().map(|(row, key)| (key.to_owned(), (index, row))));
        self.tensor_files.push(file);
    }
}

fn read_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        text => text.map_err(in_file(path))?,
    };
    let rows = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter();
    rows.map(|row| row.map_err(in_file(path))).collect()
}
