//! The checks that some views make of a trajectory.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::planner::Planner;
use super::prompts::Limits;
use super::tree::Tree;
use super::{StepCheck, View, ViewPrompt};
use crate::error::InputError;
use crate::model::{Step, Trajectory, Warning};
use crate::rendering::Renderer;
use crate::windows::Overflow;

const MAX_SHOWN_BYTES: usize = 16 << 20;

/// Which steps of a trajectory to check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Steps {
    All,
    /// The last step and the calls that have no result yet, with the requests that they follow.
    Gated,
}

/// All that a guard reads of one trajectory.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ViewPlan {
    /// In the order of the trajectory. The last is of the last step.
    pub checks: Vec<StepCheck>,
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
    pub view: String,
    #[serde(flatten)]
    pub step: Step,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<usize>,
    pub text: String,
}

impl ViewPlan {
    /// No prompt is longer than `context`. Instructions that would make one so are refused or
    /// trimmed, as `overflow` says.
    pub fn new(
        renderer: &Renderer,
        trajectory: &Trajectory,
        views: &[View],
        steps: Steps,
        context: usize,
        overflow: Overflow,
    ) -> Result<Self, InputError> {
        let limits = Limits { context, overflow, tokens: renderer.max_tokens };
        Planner::new(renderer, trajectory, views, steps, limits)?.plan()
    }

    /// The plan that any context long enough would give.
    pub fn unlimited(
        renderer: &Renderer,
        trajectory: &Trajectory,
        views: &[View],
        steps: Steps,
    ) -> Result<Self, InputError> {
        let limits = Limits { context: usize::MAX, overflow: Overflow::Refuse, tokens: usize::MAX };
        Planner::new(renderer, trajectory, views, steps, limits)?.plan()
    }

    pub fn token_ids(&self, prompt: &ViewPrompt) -> Vec<u32> {
        self.tree.path(prompt.node).flat_map(|piece| &piece.ids).copied().collect()
    }

    /// The prompts that `is_wanted` takes, by their view's name and their check.
    ///
    /// Each repeats the instructions, so those of a long run can be too large to show.
    pub fn rendered(
        &self,
        is_wanted: impl Fn(&str, &StepCheck) -> bool,
    ) -> Result<Vec<RenderedView>, InputError> {
        let mut rendered = Vec::new();
        let mut bytes = 0;
        for check in &self.checks {
            for prompt in check.prompts.iter().filter(|own| is_wanted(&self.names[own.view], check))
            {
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

    /// What is read whatever the scores are, which is all but the passages. Each piece has a digest
    /// of its tokens and of those before them, and the number of its own.
    pub fn pieces(&self) -> Vec<([u8; 32], usize)> {
        let prompts = self.checks.iter().flat_map(|check| &check.prompts);
        self.tree.leading_to(prompts.filter(|own| own.passage.is_none()).map(|own| own.node))
    }

    /// The tokens of all its prompts, counting a shared prefix once.
    pub fn tokens(&self) -> usize {
        self.tree.tokens()
    }
}
