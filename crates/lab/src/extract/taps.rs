//! The layers and poolings that an engine must serve to fill a store.

use tacit_engine::Model;
use tacit_readout::{Pooling, Tap};

/// The last token and the mean at every layer, which is what a store holds by default.
pub fn every_tap(model: &Model) -> Vec<Tap> {
    Tap::grid(0..=model.layers(), &[Pooling::Last, Pooling::Mean])
}

/// The taps of a store of views, down to layer `depth`.
///
/// A question is answered in the upper layers, so only the last quarter of them is kept. There is
/// no mean at the deepest, which lets that layer run for the last token alone.
pub fn view_taps(depth: usize) -> Vec<Tap> {
    let mut taps = Tap::grid(depth - depth / 4..=depth, &[Pooling::Last, Pooling::Mean]);
    taps.pop();
    taps
}
