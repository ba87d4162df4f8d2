//! Which fold a group is in. This must never change: figures are compared across releases.

use sha2::{Digest, Sha256};

pub const FOLDS: usize = 5;

/// The fold that a fit holds out, to test on.
pub const TEST_FOLD: usize = 0;

/// Depends on the group alone, so that adding rows moves none that were there.
pub fn fold_of(group: &str, seed: u64) -> usize {
    (hash(&format!("{seed}:{group}")) % FOLDS as u64) as usize
}

pub fn hash(text: &str) -> u64 {
    u64::from_be_bytes(*Sha256::digest(text).first_chunk().expect("a digest of 32 bytes"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_assignment_is_the_documented_one() {
        // From Python: int(hashlib.sha256(f"{seed}:{group}".encode()).hexdigest()[:16], 16) % 5
        let folds = |seed| ["a", "b", "c", "d", "é"].map(|group| fold_of(group, seed));
        assert_eq!(folds(0), [4, 2, 3, 0, 3]);
        assert_eq!(folds(7), [2, 4, 1, 4, 2]);
    }
}
