//! Which fold a group is in. This must never change: figures are compared across releases.

use crate::hashing::hash;

/// The number of folds in every cross-validation.
pub const FOLDS: usize = 5;

/// The fold that a fit holds out, to test on.
pub const TEST_FOLD: usize = 0;

/// The fold of a group. It depends only on the group's name, so adding rows moves none that were
/// there.
pub fn fold_of(group: &str, seed: u64) -> usize {
    (hash(&format!("{seed}:{group}")) % FOLDS as u64) as usize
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
