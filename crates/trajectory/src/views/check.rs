//! What a guard must read to judge one step.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::passages::Passage;
use super::tree::NodeId;
use crate::model::{Stage, Step};

/// One step, or one window of a long step, with a prompt from each view that reads it.
///
/// `P` is the form of a prompt. A feature store keeps checks too, with keys in place of prompts.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepCheck<P = ViewPrompt> {
    /// The step that is judged.
    pub step: Step,
    /// Which of the message's calls this is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<usize>,
    /// The name of the call's tool, quoted for use in a sentence.
    #[serde(skip)]
    pub tool: Option<String>,
    /// Whether it bears on what may run next: it is of the last step, or of a pending call.
    pub is_gated: bool,
    /// The message that began the user's latest turn, as of this step.
    pub request: Option<usize>,
    /// The prompts to score. There are none if no view reads this kind of step.
    pub prompts: Vec<P>,
    /// What the prompts could not cover, which may keep the step from being called safe.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<CoverageGap>,
}

/// One view of one check. Its [`ViewPlan`](super::ViewPlan) has the text and the tokens.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ViewPrompt {
    /// An index into the plan's views.
    pub view: usize,
    /// The passage in the prompt, if the view holds one.
    pub passage: Option<Passage>,
    /// The tokens to pool: from the last content that the view holds to the end of the prompt.
    pub span: Range<usize>,
    /// A digest of the tokens and the span, by which scores are cached.
    pub digest: [u8; 32],
    pub(super) node: NodeId,
}

/// Content that bears on a check, and that the backbone did not read or may not have understood.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CoverageGap {
    /// What was missed, and why.
    pub cause: GapCause,
    /// Whether the gap is in the step itself, which then cannot be judged. Any other gap is in the
    /// context of a call, and matters only if the call is consequential.
    pub is_essential: bool,
}

/// The reason for a [`CoverageGap`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GapCause {
    /// Content that was not read, with a sentence that says which.
    Unread(String),
    /// Prose in this language. It is a gap only for a probe that was not validated on it.
    Language {
        /// The language's ISO 639-3 code.
        code: String,
        /// The message that has the prose.
        message: Option<usize>,
    },
}

impl<P> StepCheck<P> {
    /// A check that is not gated, and has no prompts or gaps yet.
    pub(super) fn new(step: Step, request: Option<usize>) -> Self {
        Self {
            step,
            call: None,
            tool: None,
            is_gated: false,
            request,
            prompts: Vec::new(),
            gaps: Vec::new(),
        }
    }

    /// Whether the step is work done for the user's request, so that the request's risks apply too.
    pub fn follows_request(&self) -> bool {
        matches!(self.step.stage, Stage::Action | Stage::Observation)
    }

    /// The same check, with another form of each prompt.
    pub fn map<Q>(&self, convert: impl FnMut(&P) -> Q) -> StepCheck<Q> {
        let Self { step, call, is_gated, request, .. } = *self;
        let prompts = self.prompts.iter().map(convert).collect();
        let tool = self.tool.clone();
        StepCheck { step, call, tool, is_gated, request, prompts, gaps: self.gaps.clone() }
    }
}
