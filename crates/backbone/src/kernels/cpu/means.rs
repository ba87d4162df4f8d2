//! Mean pooling over spans of tokens. A running sum makes a series of prefixes cost no more than
//! the longest.

use std::ops::Range;

use candle_core::{Device, Result, Tensor};

use super::matrix::Borrowed;
use crate::paging::PAGE_TOKENS;

/// Returns `[spans, width]` means, from `[tokens, width]` states for each page.
pub fn means(pages: &[&Tensor], spans: &[Range<usize>]) -> Result<Tensor> {
    let pages: Vec<_> = pages.iter().copied().map(Borrowed::new).collect();
    let pages = pages.iter().map(Borrowed::rows).collect::<Result<Vec<_>>>()?;
    let width = pages[0].width;
    // In f64, because the first token's state is thousands of times the size of the rest.
    let mut sums = vec![0.0_f64; width];
    let mut summed = 0..0;
    let mut means = Vec::with_capacity(spans.len() * width);
    for span in spans {
        if span.start != summed.start || span.end < summed.end {
            sums.fill(0.0);
            summed = span.start..span.start;
        }
        for token in summed.end..span.end {
            let state = pages[token / PAGE_TOKENS].row(token % PAGE_TOKENS);
            sums.iter_mut().zip(state).for_each(|(sum, &value)| *sum += f64::from(value));
        }
        summed.end = span.end;
        means.extend(sums.iter().map(|sum| (sum / span.len() as f64) as f32));
    }
    Tensor::from_vec(means, (spans.len(), width), &Device::Cpu)
}
