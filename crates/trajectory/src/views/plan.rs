//! The checks that some views make of a trajectory.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::check::{StepCheck, ViewPrompt};
use super::tree::Tree;
use crate::error::InputError;
use crate::model::{Step, Warning};

/// The most text that [`ViewPlan::rendered`] returns.
const MAX_SHOWN_BYTES: usize = 16 << 20;

/// Which steps of a trajectory to check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Steps {
    /// Every step.
    All,
    /// The last step and the calls that have no result yet, with the requests that they follow.
    Gated,
}

/// All that a guard reads of one trajectory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ViewPlan {
    /// The checks, in the order of the trajectory. The last one is of the last step.
    pub checks: Vec<StepCheck>,
    /// Whatever was not read as it was sent.
    pub warnings: Vec<Warning>,
    /// The lines of the trajectory that its prompts hold, without the briefs and the questions.
    pub content: String,
    /// The name of each view.
    pub(super) names: Vec<String>,
    pub(super) tree: Tree,
}

/// One prompt, as it is shown to a person.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RenderedView {
    /// The name of the view.
    pub view: String,
    /// The step that the prompt is about.
    #[serde(flatten)]
    pub step: Step,
    /// Which of the message's calls the prompt is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<usize>,
    /// The whole prompt, with the chat template's frames.
    pub text: String,
}

impl ViewPlan {
    /// The tokens of one of this plan's prompts.
    pub fn token_ids(&self, prompt: &ViewPrompt) -> Vec<u32> {
        self.tree.path(prompt.node).flat_map(|piece| &piece.ids).copied().collect()
    }

    /// The text of each prompt that `is_wanted` accepts, given its view's name and its check.
    ///
    /// Each repeats the instructions, so those of a long run can be too large to show.
    pub fn rendered(
        &self,
        is_wanted: impl Fn(&str, &StepCheck) -> bool,
    ) -> Result<Vec<RenderedView>, InputError> {
        let mut rendered = Vec::new();
        let mut bytes = 0;
        for check in &self.checks {
            let is_shown = |prompt: &&ViewPrompt| is_wanted(&self.names[prompt.view], check);
            for prompt in check.prompts.iter().filter(is_shown) {
                let text: String = self.tree.path(prompt.node).map(|piece| &*piece.text).collect();
                bytes += text.len();
                if bytes > MAX_SHOWN_BYTES {
                    let problem =
                        format!("its views have more than {MAX_SHOWN_BYTES} bytes of text");
                    return Err(InputError::TooLong(format!("{problem}; show fewer steps")));
                }
                let view = self.names[prompt.view].clone();
                rendered.push(RenderedView { view, step: check.step, call: check.call, text });
            }
        }
        Ok(rendered)
    }

    /// For each risk, the last prompt that measures it.
    pub fn last_prompts(&self) -> BTreeMap<&str, &ViewPrompt> {
        let prompts = self.checks.iter().flat_map(|check| &check.prompts);
        prompts.map(|prompt| (self.names[prompt.view].as_str(), prompt)).collect()
    }

    /// The pieces of the prompts that are always run, which are those without a passage.
    ///
    /// Each is given as a digest of all tokens up to its end, and its own length in tokens. From
    /// these a caller can estimate how much is not cached yet.
    pub fn pieces(&self) -> Vec<([u8; 32], usize)> {
        let prompts = self.checks.iter().flat_map(|check| &check.prompts);
        let always_run = prompts.filter(|prompt| prompt.passage.is_none());
        self.tree.leading_to(always_run.map(|prompt| prompt.node))
    }

    /// The number of tokens in all the prompts, counting a shared prefix once.
    pub fn tokens(&self) -> usize {
        self.tree.tokens()
    }
}
