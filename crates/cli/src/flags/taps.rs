//! The flags that choose layers and poolings.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use tacit_lab::PoolingSet;
use tacit_readout::{Bundle, Pooling, Tap};

/// No backbone is this deep, and the bound keeps a mistyped range from being expanded.
const MAX_LAYER: usize = 1000;

#[derive(Clone, Default, clap::Args)]
pub struct TapFlags {
    /// Hidden states, such as 3,10-12, as transformers numbers them: 0 is the embedding [default: all]
    #[arg(long, value_delimiter = ',', value_parser = range)]
    pub layers: Vec<RangeInclusive<usize>>,
    /// Any of last, mean and max; both is last and mean [default: both, which a fit also tries apart]
    #[arg(long, value_delimiter = ',')]
    pub pooling: Vec<PoolingSet>,
}

impl TapFlags {
    /// The layers and poolings that were searched when `bundle` was fitted.
    pub fn searched_by(bundle: &Bundle) -> Self {
        let training = &bundle.description().training;
        Self {
            layers: training.layers.iter().map(|&layer| layer..=layer).collect(),
            pooling: training.poolings.iter().filter_map(|name| name.parse().ok()).collect(),
        }
    }

    /// Empty if none were named.
    pub fn layers(&self) -> Vec<usize> {
        Vec::from_iter(BTreeSet::from_iter(self.layers.iter().cloned().flatten()))
    }

    /// The chosen taps. Without `--layers`, they cover every layer down to `depth`.
    pub fn taps(&self, depth: usize) -> Vec<Tap> {
        let layers = if self.layers.is_empty() { (0..=depth).collect() } else { self.layers() };
        let chosen = if self.pooling.is_empty() { &[PoolingSet::BOTH] } else { &self.pooling[..] };
        let poolings: BTreeSet<Pooling> =
            chosen.iter().flat_map(|choice| choice.0).copied().collect();
        Tap::grid(layers, &Vec::from_iter(poolings))
    }

    /// The chosen taps and each of their layers' means, which out-of-distribution detection needs.
    pub fn taps_to_store(&self, depth: usize) -> Vec<Tap> {
        let with_mean = |tap: Tap| [tap, Tap { pooling: Pooling::Mean, ..tap }];
        Vec::from_iter(BTreeSet::from_iter(self.taps(depth).into_iter().flat_map(with_mean)))
    }
}

fn range(text: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let ends = first.trim().parse().ok().zip(last.trim().parse().ok());
    let range = ends.filter(|&(first, last)| first <= last && last <= MAX_LAYER);
    range.map(|(first, last)| first..=last).ok_or("use a layer or a range, such as 3 or 10-12")
}
