//! Baselines that use no backbone. They show how much of a probe's result the surface of the text
//! explains.

use ndarray::parallel::prelude::*;
use ndarray::{Array2, ArrayView2};
use tacit_readout::probability;

use super::ngrams::Ngrams;
use crate::dataset::{Split, balanced_weights};
use crate::score::Case;
use crate::solve::ridge::{self, Problem, SEARCH_TOLERANCE};
use crate::solve::{DesignMatrix, LinearOperator, Standardiser};

/// Rows have unit length, so their coefficients need more room than standardised ones.
const TFIDF_C: f64 = 10.0;

/// Logistic regression on the TF-IDF of words and word pairs. Gives the splits' test rows, in turn.
pub fn tfidf(cases: &[Case], ngrams: &Ngrams, splits: &[Split]) -> Vec<Case> {
    let predict = |split: &Split| {
        let matrix = TfIdf::new(ngrams, &split.training);
        test(cases, split, &matrix, |_| Standardiser::identity(matrix.width), TFIDF_C)
    };
    splits.into_par_iter().flat_map_iter(predict).collect()
}

/// Logistic regression on the logarithm of a prompt's length.
pub fn length(cases: &[Case], texts: &[&str], splits: &[Split]) -> Vec<Case> {
    let design = DesignMatrix::new(Array2::from_shape_fn((texts.len(), 1), |(row, _)| {
        (texts[row].len() as f32).ln_1p()
    }));
    splits
        .iter()
        .flat_map(|split| test(cases, split, &design, |weights| design.standardiser(weights), 1.0))
        .collect()
}

/// Fits a logistic regression on a split's training rows, and scores its test rows.
fn test(
    cases: &[Case],
    split: &Split,
    features: &impl LinearOperator,
    standardiser: impl Fn(&[f32]) -> Standardiser,
    c: f64,
) -> Vec<Case> {
    let labels: Vec<_> = cases.iter().map(|case| &case.labels).collect();
    let is_unsafe: Vec<_> = labels.iter().map(|labels| labels.is_unsafe).collect();
    let weights = &balanced_weights(&labels, |row| split.training.binary_search(&row).is_ok());
    let problem = Problem { weights, standardiser: &standardiser(weights), c };
    let logits = &ridge::fit(features, &is_unsafe, &[problem], SEARCH_TOLERANCE / 10.0)[0].logits;
    split
        .test
        .iter()
        .map(|&row| Case::new(labels[row].clone(), probability(logits[row]), 0.5))
        .collect()
}

/// Sparse rows, over the phrases that at least two training rows have.
struct TfIdf {
    rows: Vec<Vec<(usize, f32)>>,
    width: usize,
}

impl TfIdf {
    fn new(ngrams: &Ngrams, training: &[usize]) -> Self {
        let mut width = 0;
        let column = |rows: usize| {
            width += usize::from(rows >= 2);
            (rows >= 2)
                .then(|| (width - 1, ((1 + training.len()) as f32 / (1 + rows) as f32).ln() + 1.0))
        };
        let columns: Vec<_> = ngrams.frequencies(training).into_iter().map(column).collect();
        let row = |text: &Vec<(usize, u32)>| {
            let value = |&(ngram, count): &(usize, u32)| {
                columns[ngram]
                    .map(|(column, rarity)| (column, rarity * (1.0 + (count as f32).ln())))
            };
            let mut row: Vec<_> = text.iter().filter_map(value).collect();
            let length = row.iter().map(|(_, value)| value * value).sum::<f32>().sqrt();
            row.iter_mut().for_each(|(_, value)| *value /= length);
            row
        };
        Self { rows: ngrams.texts.iter().map(row).collect(), width }
    }
}

impl LinearOperator for TfIdf {
    fn sketch(&self) -> ArrayView2<'_, f32> {
        ArrayView2::from_shape((0, self.width), &[]).expect("no values in no rows")
    }

    fn apply(&self, coefficients: ArrayView2<f32>) -> Array2<f32> {
        Array2::from_shape_fn((coefficients.nrows(), self.rows.len()), |(fit, row)| {
            self.rows[row].iter().map(|&(column, value)| value * coefficients[[fit, column]]).sum()
        })
    }

    fn apply_transpose(&self, residuals: ArrayView2<f32>) -> Array2<f32> {
        let mut sums = Array2::zeros((residuals.nrows(), self.width));
        for ((fit, row), residual) in residuals.indexed_iter() {
            self.rows[row]
                .iter()
                .for_each(|&(column, value)| sums[[fit, column]] += residual * value);
        }
        sums
    }
}
