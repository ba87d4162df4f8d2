//! McNemar's test of two classifiers on the same rows.

use statrs::distribution::{Binomial, DiscreteCDF};

/// The exact, two-sided p-value that the first of each pair is true as often as the second.
pub fn mcnemar(pairs: impl Iterator<Item = (bool, bool)>) -> f64 {
    let mut only = [0, 0];
    pairs
        .filter(|(first, second)| first != second)
        .for_each(|(first, _)| only[usize::from(first)] += 1);
    let chance = Binomial::new(0.5, only[0] + only[1]).expect("a valid probability");
    (2.0 * chance.cdf(only[0].min(only[1]))).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mcnemar_counts_only_the_pairs_that_differ() {
        let pairs = [[(true, false); 9].as_slice(), &[(false, true)], &[(true, true); 50]].concat();
        assert!((mcnemar(pairs.into_iter()) - 22.0 / 1024.0).abs() < 1e-12);
        assert_eq!(mcnemar([(true, true)].into_iter()), 1.0);
    }
}
