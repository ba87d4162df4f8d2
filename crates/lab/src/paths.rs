//! What counts as a user's file when a folder is read.

use std::path::Path;

/// Archivers and editors leave hidden files beside the real ones.
pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
