//! From pooled hidden states to a score.
//!
//! A [`Probe`] reads the [`Features`] of some [`Tap`]s. A [`Bundle`] is a probe as it is shipped,
//! with the [`Contract`] that says which features it was fitted on. A guard is a bundle with
//! views, and a probe for each risk that they measure: its [`Heads`].
//!
//! All arithmetic is plain, and a value that is not finite is an error, never a low score.

mod bundle;
mod contract;
mod description;
mod familiar;
pub mod files;
mod member;
mod probe;
mod shift;
mod siren;
mod tap;
mod weights;

pub use bundle::{Bundle, BundleError, Heads};
pub use contract::{Backbone, Contract, Mismatch};
pub use description::{Canary, Description, Readout, RiskCanary, SweepCell, Training};
pub use familiar::Familiar;
pub use member::{Inputs, Member};
pub use probe::{Probe, Reading, ReadoutError, probability, vote};
pub use tap::{Features, Pooling, Tap};
