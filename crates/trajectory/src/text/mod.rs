//! Helpers for plain strings, which every stage uses.

pub mod hidden;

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
