//! Released names that have been replaced.

use crate::probe::{OodDetector, Probe, ProbeOutput, ReadoutError};

/// The released name of [`OodDetector`].
#[deprecated(note = "use `OodDetector`")]
pub type Familiar = OodDetector;

/// The released name of [`ProbeOutput`].
#[deprecated(note = "use `ProbeOutput`")]
pub type Reading = ProbeOutput;

impl Probe {
    /// The released name of [`Probe::with_ood_detector`].
    #[deprecated(note = "use `with_ood_detector`")]
    pub fn with_familiar(self, detector: OodDetector) -> Result<Self, ReadoutError> {
        self.with_ood_detector(detector)
    }
}
