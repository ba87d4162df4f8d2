//! Helpers for plain strings, which every stage uses.

pub mod hidden;

use regex::Regex;
use sha2::{Digest, Sha256};

/// The first 128 bits of the SHA-256 of `text`, in hex, as a probe's contract records them.
pub fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

/// The start of a user's text, quoted and escaped for use in an error or a warning.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Compiles a regular expression that is written in the source, and so known to be valid.
pub fn static_regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// The start of `text`, in at most `bytes` and in whole characters.
pub fn prefix(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Where to cut `text` so that its start has at most `bytes`. The cut is before a space, if there
/// is one in the last fifth.
pub fn cut_point(text: &str, bytes: usize) -> usize {
    if text.len() <= bytes {
        return text.len();
    }
    let end = text.floor_char_boundary(bytes);
    text[..end].rfind(' ').filter(|&space| space >= bytes * 4 / 5).unwrap_or(end)
}
