//! Features as a pure function of pages, so that it cannot matter where a page came from.

use std::ops::Range;
use std::sync::Arc;

use tacit_backbone::{Page, Spans};
use tacit_readout::{Features, Pooling, Tap};

use crate::ScoreError;

/// What to average for each tap: every pooling is the mean of some of a span's tokens.
pub fn wanted<'a>(pages: &'a [Arc<Page>], taps: &[Tap], spans: &[Range<usize>]) -> Vec<Spans<'a>> {
    let of_tap = |tap: &Tap| {
        let pooled = |span: &Range<usize>| match tap.pooling {
            Pooling::Last => span.end - 1..span.end,
            Pooling::Mean => span.clone(),
        };
        Spans { pages, layer: tap.layer, spans: spans.iter().map(pooled).collect() }
    };
    taps.iter().map(of_tap).collect()
}

/// The features of each span, from the `means` that were [`wanted`].
pub fn features(taps: &[Tap], means: Vec<Vec<f32>>) -> Result<Vec<Features>, ScoreError> {
    let (mut pooled, mut means) =
        (vec![Features::new(); means.len() / taps.len()], means.into_iter());
    for &tap in taps {
        for (features, vector) in pooled.iter_mut().zip(&mut means) {
            // A state whose square overflows would have failed in the next layer's norm.
            if !vector.iter().map(|value| value * value).sum::<f32>().is_finite() {
                return Err(ScoreError::NotFinite(format!("the hidden state at {tap}")));
            }
            features.insert(tap, vector);
        }
    }
    Ok(pooled)
}
