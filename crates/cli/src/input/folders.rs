//! The files of data in a folder.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

const SPLITS: [&str; 3] = ["train", "validation", "test"];

/// A file's kind, from its name, without any `.gz`.
pub fn ending(file: &Path) -> String {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.trim_end_matches(".gz")
        .rsplit_once('.')
        .map(|(_, ending)| ending.into())
        .unwrap_or_default()
}

/// In order. Beside files of rows, a JSON file is taken for a description of them.
pub fn data_files(folder: &Path) -> walkdir::Result<Vec<PathBuf>> {
    let is_shown = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let entries: Vec<_> = entries.filter_entry(is_shown).collect::<Result<_, _>>()?;
    let with = |endings: &[&str]| -> Vec<_> {
        let files = entries.iter().filter(|entry| entry.file_type().is_file()).map(DirEntry::path);
        files.filter(|file| endings.contains(&ending(file).as_str())).map(PathBuf::from).collect()
    };
    let rows = with(&["csv", "tsv", "parquet", "jsonl", "ndjson"]);
    Ok(if rows.is_empty() { with(&["json"]) } else { rows })
}

/// As `datasets` names its files, such as `test-00000-of-00001.parquet`.
pub fn split_of(file: &Path) -> Option<&'static str> {
    let first_word = file.file_name()?.to_str()?.split(['-', '.']).next()?;
    SPLITS.into_iter().find(|&split| split == first_word)
}
