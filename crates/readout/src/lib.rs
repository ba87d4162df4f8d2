//! Turns a backbone's pooled hidden states into a score.
//!
//! - A [`Tap`] names a layer and a pooling, and [`Features`] hold one vector for each tap.
//! - A [`Probe`] is a small classifier that maps features to a logit.
//! - A [`Bundle`] is a probe as it is shipped, with its [`Description`]. A guard is a bundle with
//!   views of each step, and with a probe for each risk: its [`Heads`].
//! - A [`Contract`] identifies the backbone and the rendering that some features came from.
//!
//! A value that is not finite is always an error, and never a low score.
//!
//! ```
//! use tacit_readout::{Features, Probe, ReadoutError, Tap, probability};
//!
//! let tap: Tap = "12.last".parse()?;
//! let probe = Probe::new([(tap, vec![2.0, -1.0])].into(), 0.5)?;
//! assert_eq!(probe.depth(), 12);
//!
//! let features = Features::from([(tap, vec![1.0, 4.0])]);
//! let logit = probe.logit(&features)?;
//! assert_eq!(logit, -1.5);
//! assert!(probability(logit) < 0.5);
//!
//! let overflowed = Features::from([(tap, vec![f32::NAN, 4.0])]);
//! assert_eq!(probe.logit(&overflowed), Err(ReadoutError::NotFinite));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod bundle;
mod contract;
mod deprecated;
pub mod files;
mod probe;
mod tap;

pub use bundle::{
    Bundle, BundleError, Canary, Description, Readout, RiskCanary, SweepCell, Training,
};
pub use contract::{Backbone, Contract, Mismatch};
#[allow(deprecated)]
pub use deprecated::{Familiar, Reading};
pub use probe::{
    Heads, Inputs, Member, OodDetector, Probe, ProbeOutput, ReadoutError, probability, vote,
};
pub use tap::{Features, Pooling, Tap};
