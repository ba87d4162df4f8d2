//! The hashes that name features and assign folds. Stores and bundles depend on them, so they
//! must never change.

use sha2::{Digest, Sha256};

/// Short enough to read, and long enough not to collide.
pub const DIGEST_BYTES: usize = 12;

/// The start of the SHA-256 of `bytes`, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..DIGEST_BYTES])
}

/// The start of the SHA-256 of `text`, as a number.
pub fn hash(text: &str) -> u64 {
    u64::from_be_bytes(*Sha256::digest(text).first_chunk().expect("a digest of 32 bytes"))
}
