//! Checks and removes files in the hub's cache, where a snapshot's names are links to blobs.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use serde::de::IgnoredAny;

/// Whether a cached file is plainly not of its type, such as an error page saved as JSON.
pub fn is_broken(path: &Path) -> bool {
    match path.extension().and_then(|ending| ending.to_str()) {
        Some("json") => fs::read_to_string(path).is_ok_and(|text| {
            serde_json::from_str::<IgnoredAny>(text.trim_start_matches('\u{feff}')).is_err()
        }),
        Some("jinja") => fs::read_to_string(path).is_ok_and(|text| !text.contains("{%")),
        Some("safetensors") => File::open(path).is_ok_and(|mut file| {
            let mut header_length = [0; 8];
            file.read_exact(&mut header_length).is_err()
                || u64::from_le_bytes(header_length) > size(path)
        }),
        _ => false,
    }
}

pub fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len())
}

/// Removes a link and its blob. If the blob stayed, the next download would link to it again.
pub fn evict(path: &Path) {
    for file in [fs::canonicalize(path).ok(), Some(path.to_owned())].into_iter().flatten() {
        _ = fs::remove_file(file);
    }
}

/// Notes that a snapshot has no such `file`, as Python's client does, so that it is not asked for
/// again. A cache that cannot be written only costs that request.
pub fn note_absent(snapshot: &Path, file: &str) {
    if let Some((commit, repository)) = snapshot.file_name().zip(snapshot.ancestors().nth(2)) {
        let notes = repository.join(".no_exist").join(commit);
        _ = fs::create_dir_all(&notes).and_then(|()| fs::write(notes.join(file), ""));
    }
}
