//! The fast Walsh-Hadamard transform, which spreads an outlier over all the values of its block.

/// Writes `values` times a Hadamard matrix to `rotated`, using `values` as scratch space.
///
/// Applied to two vectors, it multiplies their dot product by `N`, a power of two from 8 up.
#[inline(always)]
pub fn transform<const N: usize>(values: &mut [f32; N], rotated: &mut [f32; N]) {
    // Spelled out, so that each stage is compiled for its own distance.
    butterflies::<N, 128>(values);
    butterflies::<N, 64>(values);
    butterflies::<N, 32>(values);
    butterflies::<N, 16>(values);
    butterflies::<N, 8>(values);
    // The last three stages would pair values inside one vector. Pairing neighbours three times
    // does the same work with whole-vector shuffles, and only reorders the matrix's rows.
    pair_neighbours(values, rotated);
    pair_neighbours(rotated, values);
    pair_neighbours(values, rotated);
}

#[inline(always)]
fn butterflies<const N: usize, const DISTANCE: usize>(values: &mut [f32; N]) {
    for [low, high] in values.as_chunks_mut::<DISTANCE>().0.as_chunks_mut::<2>().0 {
        for (a, b) in low.iter_mut().zip(high) {
            (*a, *b) = (*a + *b, *a - *b);
        }
    }
}

/// The sums of neighbours, and then their differences.
#[inline(always)]
fn pair_neighbours<const N: usize>(values: &[f32; N], paired: &mut [f32; N]) {
    let (sums, differences) = paired.split_at_mut(N / 2);
    for ((sum, difference), [a, b]) in sums.iter_mut().zip(differences).zip(values.as_chunks().0) {
        (*sum, *difference) = (a + b, a - b);
    }
}

#[cfg(test)]
mod tests {
    use std::array;

    use super::*;

    fn assert_hadamard<const N: usize>() {
        let rows: [[f32; N]; N] = array::from_fn(|row| {
            let mut rotated = [0.0; N];
            transform(&mut array::from_fn(|column| f32::from(row == column)), &mut rotated);
            rotated
        });
        for (i, a) in rows.iter().enumerate() {
            assert!(a.iter().all(|value| value.abs() == 1.0));
            for (j, b) in rows.iter().enumerate() {
                let dot: f32 = a.iter().zip(b).map(|(a, b)| a * b).sum();
                assert_eq!(dot, if i == j { N as f32 } else { 0.0 });
            }
        }
    }

    #[test]
    fn its_matrix_is_orthogonal_and_holds_only_ones_and_minus_ones() {
        assert_hadamard::<32>();
        assert_hadamard::<64>();
        assert_hadamard::<128>();
        assert_hadamard::<256>();
    }
}
