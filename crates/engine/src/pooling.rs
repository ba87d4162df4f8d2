//! Features as a pure function of pages, so that it cannot matter where a page came from.

use std::ops::Range;
use std::sync::Arc;

use tacit_backbone::{Decoder, Error, Page, Spans};
use tacit_readout::{Features, Pooling, Tap};

use crate::ScoreError;

/// The tokens to pool for each tap. The last token's state is the mean of a span of one.
pub fn wanted<'a>(pages: &'a [Arc<Page>], taps: &[Tap], spans: &[Range<usize>]) -> Vec<Spans<'a>> {
    let of_tap = |tap: &Tap| {
        let pooled = |span: &Range<usize>| match tap.pooling {
            Pooling::Last => span.end - 1..span.end,
            _ => span.clone(),
        };
        Spans { pages, layer: tap.layer, spans: spans.iter().map(pooled).collect() }
    };
    taps.iter().map(of_tap).collect()
}

/// A vector for each span of `wanted`, which goes through `taps` once for each sequence.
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

/// The features of each span, from the vectors that were [`wanted`].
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

/// The features of some `spans` as if they were one. It takes those of each from `features`.
pub fn joined(spans: &[Range<usize>], features: impl Iterator<Item = Features>) -> Features {
    let mut whole = Features::new();
    let mut tokens = 0;
    for (span, own) in spans.iter().zip(features) {
        tokens += span.len();
        let share = span.len() as f32 / tokens as f32;
        for (tap, values) in own {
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
