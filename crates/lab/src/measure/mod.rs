//! Turns scored rows into figures with intervals. A fit's card and an evaluation both show them.

mod gate;
mod languages;
mod overlap;
mod predictions;
mod report;

pub(crate) use self::gate::GateRates;
pub(crate) use self::languages::{LanguageContrasts, Observation};
pub use self::predictions::Predictions;
pub use self::report::Report;
pub(crate) use self::report::Slices;
