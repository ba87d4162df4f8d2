//! The places in a window where a probe reads, and what it finds there.

use std::ops::Range;

use tacit_readout::{Bundle, Features, Reading, Readout, ReadoutError};
use tacit_trajectory::{Provenance, Step, Window};

pub struct Place {
    pub span: Range<usize>,
    pub step: Option<Step>,
    pub call: Option<usize>,
    /// Whether it counts towards the whole trajectory's score.
    pub judges_whole: bool,
}

pub type Mark = (Place, Reading);

pub fn reads_steps(bundle: &Bundle) -> bool {
    bundle.description().readout == Readout::Step
}

pub fn places(bundle: &Bundle, window: &Window) -> Vec<Place> {
    let mut places = Vec::new();
    for read in &window.reads {
        let (step, is_last) = (read.step, read.end == window.tokens.len());
        if !reads_steps(bundle) {
            places.push(Place {
                span: 0..read.end,
                step,
                call: None,
                judges_whole: window.judges_whole && is_last,
            });
        } else if step.is_some() || is_last {
            // A tool list is judged through the steps after it, unless its window has none.
            let parts = read.parts.iter();
            places.extend(parts.map(|part| Place {
                span: part.tokens.clone(),
                step,
                call: part.call,
                judges_whole: true,
            }));
        }
    }
    places
}

impl Place {
    pub fn mark(
        self,
        bundle: &Bundle,
        features: &Features,
        provenance: &Provenance,
    ) -> Result<Mark, ReadoutError> {
        let signals = self.step.map(|step| provenance.signals(step, self.call)).unwrap_or_default();
        Ok((self, bundle.probe().read(features, &signals)?))
    }
}
