//! Model selection for the readouts of whole runs, by grouped cross-validation on training rows.

mod layers;
mod multilayer;
mod multiple_instance;
mod salience;
mod selection;
mod steps;
mod sweep;

use tacit_readout::Readout;

pub use self::layers::LayerConfig;
use self::selection::MAX_MEMBERS;
pub use self::selection::{Candidate, Selected};
pub use self::sweep::{sweep, sweep_table};
use super::training::TrainingSet;
use crate::{Error, Result};

/// Selects the best model of a `readout`. `progress` gets the fraction that is done.
pub fn select(readout: Readout, set: &TrainingSet, progress: &dyn Fn(f64)) -> Result<Selected> {
    match readout {
        Readout::Probe => layers::search(set, 1, progress),
        Readout::Ensemble => layers::search(set, MAX_MEMBERS, progress),
        Readout::Multilayer => multilayer::search(set, progress),
        Readout::Step => steps::search(set, progress),
        other => Err(Error::Data(format!("a {other} readout is not fitted on records"))),
    }
}
