//! The files of data in a folder.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

const SPLITS: [&str; 5] = ["train", "validation", "valid", "val", "test"];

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

/// Whether `save_to_disk` of `datasets` wrote this folder, whose rows are in Arrow files.
pub fn is_saved_dataset(folder: &Path) -> bool {
    let has = |file| folder.join(file).is_file();
    has("dataset_dict.json") || has("dataset_info.json") && has("state.json")
}

/// The split that a file's name begins or ends with, or else that its folder is named for, as in
/// `test_sft-00000-of-00001.parquet`, `imdb_test.csv` and `test/0000.parquet`.
pub fn split_of(file: &Path) -> Option<&'static str> {
    let stem = file.file_name()?.to_str()?.split('.').next()?;
    let words = stem.split(|c: char| !c.is_alphabetic()).filter(|word| !["", "of"].contains(word));
    let words = Vec::from_iter(words);
    let folder = file.parent().and_then(Path::file_name).and_then(OsStr::to_str);
    let mut names = [words.first().copied(), words.last().copied(), folder].into_iter().flatten();
    names.find_map(|name| SPLITS.into_iter().find(|split| split.eq_ignore_ascii_case(name)))
}
