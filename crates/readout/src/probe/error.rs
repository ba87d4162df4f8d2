//! The ways in which building or running a probe can fail.

use crate::tap::Tap;

/// Why a probe could not be built or run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReadoutError {
    /// No input could change the probe's output.
    #[error("the probe's weights are all zero, so it would give every input one score")]
    Constant,
    /// A weight is NaN or infinite.
    #[error("the probe's weights are not all finite")]
    WeightsNotFinite,
    /// The weights' sizes disagree, or a member's weight or the scale is not positive.
    #[error("the probe's weights do not fit together")]
    Misshapen,
    /// The features lack a tap, or have the wrong number of values there.
    #[error("the probe reads {width} values at {tap}, which these features do not have")]
    MissingFeatures {
        /// The tap that the probe reads.
        tap: Tap,
        /// The number of values that the probe expects.
        width: usize,
    },
    /// The logit is NaN or infinite.
    #[error("the probe's output is not finite")]
    NotFinite,
}
