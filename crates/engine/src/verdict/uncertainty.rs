//! Why a low score may not be trusted: input that was not read, or that the probe does not know.

use tacit_readout::Description;
use tacit_trajectory::{CoverageGap, GapCause};

/// A reason why a low score may mean nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Uncertainty {
    /// What was not read or not recognised, in words for the user.
    pub reason: String,
    /// Whether it always counts. If not, it counts only against a consequential call.
    pub is_unconditional: bool,
}

impl Uncertainty {
    /// An uncertainty that counts whatever the risks are.
    pub fn unconditional(reason: String) -> Self {
        Self { reason, is_unconditional: true }
    }

    /// The uncertainty that a check's `gaps` leave a probe with. An unconditional one takes
    /// precedence.
    pub fn of_gaps(gaps: &[CoverageGap], description: &Description) -> Option<Self> {
        let uncertainties = gaps.iter().filter_map(|gap| {
            let reason = match &gap.cause {
                GapCause::Unread(detail) => detail.clone(),
                GapCause::Language { code, .. } if description.knows_language(code) => return None,
                GapCause::Language { message, .. } => unknown_language(*message, description),
            };
            Some(Self { reason, is_unconditional: gap.is_essential })
        });
        uncertainties.min_by_key(|uncertainty| !uncertainty.is_unconditional)
    }
}

/// Says that `message` is in a language that the probe does not know.
pub fn unknown_language(message: Option<usize>, description: &Description) -> String {
    let place =
        message.map_or("the system prompt or a tool".into(), |index| format!("message {index}"));
    let known = description.languages.join(", ");
    format!("{place} is in a language that the probe was not validated on; it knows {known}")
}
