//! Pools hidden states into features. Pooling depends only on pages, so it gives the same result
//! whether a page was cached or computed.

use std::ops::Range;
use std::sync::Arc;

use tacit_backbone::{Decoder, Error, Page, Spans};
use tacit_readout::{Features, Pooling, Tap};

use crate::error::ScoreError;

/// The tokens to pool for each tap. The last token's state is the mean of a span of one.
pub fn spans_by_tap<'a>(
    pages: &'a [Arc<Page>],
    taps: &[Tap],
    spans: &[Range<usize>],
) -> Vec<Spans<'a>> {
    let of_tap = |tap: &Tap| {
        let pooled = |span: &Range<usize>| match tap.pooling {
            Pooling::Last => span.end - 1..span.end,
            _ => span.clone(),
        };
        Spans { pages, layer: tap.layer, spans: spans.iter().map(pooled).collect() }
    };
    taps.iter().map(of_tap).collect()
}

/// Pools every span of `wanted`, in order. `wanted` has an entry for each tap of each sequence.
pub fn pool(decoder: &Decoder, taps: &[Tap], wanted: Vec<Spans>) -> Result<Vec<Vec<f32>>, Error> {
    let mut maxima = Vec::new();
    let mut averaged = Vec::new();
    let mut order = Vec::new();
    for (spans, tap) in wanted.into_iter().zip(taps.iter().cycle()) {
        let is_max = tap.pooling.is_max();
        order.extend(spans.spans.iter().map(|_| is_max));
        match is_max {
            true => maxima.extend(decoder.maxima(&spans)?),
            false => averaged.push(spans),
        }
    }
    let mut pooled = [decoder.means(&averaged)?.into_iter(), maxima.into_iter()];
    Ok(order.into_iter().filter_map(|is_max| pooled[usize::from(is_max)].next()).collect())
}

/// Regroups one sequence's pooled `vectors`, which are ordered by tap and then by span, into the
/// features of each span.
pub fn features(taps: &[Tap], vectors: Vec<Vec<f32>>) -> Result<Vec<Features>, ScoreError> {
    let mut pooled = vec![Features::new(); vectors.len() / taps.len()];
    let mut vectors = vectors.into_iter();
    for &tap in taps {
        for (features, vector) in pooled.iter_mut().zip(&mut vectors) {
            // A state whose square overflows would have failed in the next layer's norm.
            if !vector.iter().map(|value| value * value).sum::<f32>().is_finite() {
                return Err(ScoreError::NotFinite(format!("the hidden state at {tap}")));
            }
            features.insert(tap, vector);
        }
    }
    Ok(pooled)
}

/// Merges the features of `spans` as if the spans had been pooled as one. It takes one item from
/// `features` for each span.
pub fn merge(spans: &[Range<usize>], features: impl Iterator<Item = Features>) -> Features {
    let mut whole = Features::new();
    let mut tokens = 0;
    for (span, span_features) in spans.iter().zip(features) {
        tokens += span.len();
        let share = span.len() as f32 / tokens as f32;
        for (tap, values) in span_features {
            let Some(so_far) = whole.get_mut(&tap).filter(|_| tap.pooling != Pooling::Last) else {
                whole.insert(tap, values);
                continue;
            };
            for (pooled, value) in so_far.iter_mut().zip(values) {
                *pooled = match tap.pooling.is_max() {
                    true => pooled.max(value),
                    false => *pooled + share * (value - *pooled),
                };
            }
        }
    }
    whole
}
