//! The choices that a caller makes about a fit.

use tacit_readout::{Bundle, Description, Readout};

use super::PoolingSet;

/// How to fit a probe. The default searches every stored layer, and holds one fold out to test on.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FitOptions {
    /// The name that results will carry.
    pub name: String,
    /// The kind of model.
    pub readout: Readout,
    /// Decides which fold each group is in, and how a network starts.
    pub seed: u64,
    /// The deepest layer that the probe may read, so that scoring can stop there.
    pub max_layer: Option<usize>,
    /// The layers that a probe or an ensemble searches. If it is empty, those are all that the
    /// store has.
    pub layers: Vec<usize>,
    /// The sets of poolings to search, with the same default.
    pub poolings: Vec<PoolingSet>,
    /// Set the threshold to flag this share of safe runs, in place of one half.
    pub false_alarm_rate: Option<f64>,
    /// Test the whole search on each fold in turn and then fit on every row, in place of holding
    /// one fold out.
    pub cross_validate: bool,
}

impl FitOptions {
    /// The options that `bundle` was made with.
    pub(crate) fn of(bundle: &Bundle) -> Self {
        let Description { readout, training, .. } = bundle.description();
        let seed = training.seed;
        let max_layer = training.max_layer;
        let false_alarm_rate = training.false_alarm_rate;
        let layers = training.layers.clone();
        let poolings = training.poolings.iter().filter_map(|name| name.parse().ok()).collect();
        Self {
            readout: *readout,
            seed,
            max_layer,
            layers,
            poolings,
            false_alarm_rate,
            ..Self::default()
        }
    }
}
