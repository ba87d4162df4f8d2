//! Features as a pure function of pages, so that it cannot matter where a page came from.

use std::ops::Range;
use std::sync::Arc;

use tacit_backbone::Page;
use tacit_readout::{Features, Pooling, Tap};

use crate::ScoreError;

/// The features of each span of tokens.
pub fn pool(
    pages: &[Arc<Page>],
    taps: &[Tap],
    spans: &[Range<usize>],
) -> Result<Vec<Features>, ScoreError> {
    let mut pooled = vec![Features::new(); spans.len()];
    for &tap in taps {
        let states = pages.iter().flat_map(|page| page.states(tap.layer).into_iter().flatten());
        let (states, mut sum) = (states.collect::<Vec<_>>(), RunningSum::default());
        for (span, features) in spans.iter().zip(&mut pooled) {
            let vector = match tap.pooling {
                Pooling::Last => states[span.end - 1].to_vec(),
                Pooling::Mean => sum.mean(&states, span),
                other => return Err(ScoreError::Internal(format!("cannot pool by {other}"))),
            };
            // A state whose square overflows would have failed in the next layer's norm.
            if !vector.iter().map(|value| value * value).sum::<f32>().is_finite() {
                return Err(ScoreError::NotFinite(format!("the hidden state at {tap}")));
            }
            features.insert(tap, vector);
        }
    }
    Ok(pooled)
}

/// Makes the means of ever longer prefixes cost no more than the longest.
#[derive(Default)]
struct RunningSum {
    span: Range<usize>,
    /// In f64, because the first token's state is thousands of times the size of the rest.
    sums: Vec<f64>,
}

impl RunningSum {
    fn mean(&mut self, states: &[&[f32]], span: &Range<usize>) -> Vec<f32> {
        if span.start != self.span.start || span.end < self.span.end {
            *self = Self { span: span.start..span.start, sums: Vec::new() };
        }
        for state in &states[self.span.end..span.end] {
            self.sums.resize(state.len(), 0.0);
            self.sums.iter_mut().zip(*state).for_each(|(sum, &value)| *sum += f64::from(value));
        }
        self.span.end = span.end;
        self.sums.iter().map(|sum| (sum / span.len() as f64) as f32).collect()
    }
}
