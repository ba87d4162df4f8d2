//! Adds to a store so that, whenever it is stopped, the store is whole.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::path::Path;

use serde::Serialize;
use tacit_readout::Features;
use tacit_readout::files::Draft;

use super::tensor_file::TensorFile;
use super::{MANIFEST, Manifest, RECORDS, Row, SHARDS, Store, StoredText, TEXTS};
use crate::Result;
use crate::error::in_file;
use crate::paths::is_hidden;

const LOCK: &str = ".lock";
const DRAFT: &str = ".partial";

pub struct Writer {
    pub store: Store,
    /// The system releases it when the process ends, however that happens.
    _lock: File,
}

impl Writer {
    /// Makes a store at `folder`, or opens the one there if it holds the same kind of features.
    pub fn open(folder: &Path, manifest: &Manifest) -> Result<Self> {
        let is_new = !Store::is_at(folder);
        if is_new && holds_other_files(folder) {
            return Err(in_file(folder)("it is not a store, and not empty; choose another folder"));
        }
        fs::create_dir_all(folder.join(SHARDS)).map_err(in_file(folder))?;
        let lock = File::create(folder.join(LOCK)).map_err(in_file(folder))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => in_file(folder)("another extraction is writing to it"),
            TryLockError::Error(error) => in_file(folder)(error),
        })?;
        if is_new {
            let json = serde_json::to_string_pretty(manifest).map_err(in_file(folder))? + "\n";
            replace(folder, &folder.join(MANIFEST), json.as_bytes())?;
        }
        let store = Store::open(folder)?;
        if let Some(problem) = store.manifest.conflict(manifest) {
            return Err(in_file(folder)(format!(
                "{problem}; match that, or extract to another folder"
            )));
        }
        Ok(Self { store, _lock: lock })
    }

    /// Adds `rows`. One with the tokens, source and id of an earlier row relabels it.
    pub fn add_rows(
        &mut self,
        mut rows: Vec<Row>,
        mut texts: BTreeMap<String, String>,
    ) -> Result<()> {
        texts.append(&mut self.store.texts()?);
        self.write_lines(TEXTS, texts.into_iter().map(|(key, text)| StoredText { key, text }))?;
        // Relabelling without steps must not lose the steps that a row has.
        let stored: HashMap<_, _> =
            self.store.rows.iter().map(|row| (row.identity(), &row.parts)).collect();
        for row in rows.iter_mut().filter(|row| row.parts.is_empty()) {
            row.parts = stored.get(&row.identity()).map(|&parts| parts.clone()).unwrap_or_default();
        }
        let replaced: HashSet<_> = rows.iter().map(Row::identity).collect();
        self.store.rows.retain(|row| !replaced.contains(&row.identity()));
        self.store.rows.extend(rows);
        self.write_lines(RECORDS, &self.store.rows)
    }

    /// How many of `rows` are new, and yet have the source and id of a stored row.
    pub fn edited_rows(&self, rows: &[Row]) -> usize {
        let mut stored = HashMap::<_, Vec<_>>::new();
        for row in self.store.rows.iter().filter(|row| row.has_id()) {
            stored.entry(row.name()).or_default().push(&row.key);
        }
        rows.iter()
            .filter(|row| stored.get(&row.name()).is_some_and(|keys| !keys.contains(&&row.key)))
            .count()
    }

    /// How many stored rows are none of `rows`. With `prune`, they are taken out at the next write.
    pub fn other_rows(&mut self, rows: &[Row], prune: bool) -> usize {
        let given: HashSet<_> = rows.iter().map(Row::identity).collect();
        let count = self.store.rows.iter().filter(|row| !given.contains(&row.identity())).count();
        self.store.rows.retain(|row| !prune || given.contains(&row.identity()));
        count
    }

    pub fn remove_rows(&mut self, key: &str) -> Result<()> {
        self.store.rows.retain(|row| row.keys().all(|own| own != key));
        self.write_lines(RECORDS, &self.store.rows)
    }

    pub fn add_features(&mut self, rows: &[(String, Features)]) -> Result<()> {
        let Some((first, _)) = rows.first() else { return Ok(()) };
        // A key is stored once, so a file's first names it uniquely.
        let path = self.folder().join(SHARDS).join(format!("{first}.safetensors"));
        replace(self.folder(), &path, &TensorFile::encode(rows))?;
        self.store.add(TensorFile::open(&path)?);
        Ok(())
    }

    fn write_lines(
        &self,
        file: &str,
        lines: impl IntoIterator<Item = impl Serialize>,
    ) -> Result<()> {
        let path = self.folder().join(file);
        let mut text = String::new();
        for line in lines {
            text += &(serde_json::to_string(&line).map_err(in_file(&path))? + "\n");
        }
        replace(self.folder(), &path, text.as_bytes())
    }

    fn folder(&self) -> &Path {
        &self.store.folders[0]
    }
}

fn holds_other_files(folder: &Path) -> bool {
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|entry| {
        let name = entry.file_name();
        name != SHARDS && name != "lost+found" && !is_hidden(&entry.path())
    })
}

/// Write, sync, rename: a reader sees the old file or the new, never a part of one.
fn replace(folder: &Path, path: &Path, bytes: &[u8]) -> Result<()> {
    let written = Draft::write(&folder.join(DRAFT), bytes).and_then(|draft| draft.rename_to(path));
    written.map_err(|error| {
        in_file(path)(format!(
            "{error}; what was stored is whole, so mend that and run extract again"
        ))
    })
}
