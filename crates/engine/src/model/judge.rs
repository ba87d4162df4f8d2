//! The backbone as a zero-shot judge: its own answer to a question, expressed as a linear probe.

use tacit_readout::{Heads, Pooling, Probe, Tap};
use tacit_trajectory::View;

use super::Model;
use crate::error::LoadError;

impl Model {
    /// How much likelier the backbone finds "Yes" than "No", as a probe of its final state.
    pub fn judge(&self) -> Result<Probe, LoadError> {
        self.logit_difference(self.renderer.answer_tokens())
    }

    /// For each of `views`, how much likelier the backbone finds the risky answer than the other.
    pub fn judge_heads(&self, views: &[View]) -> Result<Heads, LoadError> {
        let head = |view: &View| self.logit_difference(self.renderer.answer_tokens_of(view));
        views.iter().map(|view| Ok((view.name.clone(), head(view)?))).collect()
    }

    /// A probe for the first answer's logit minus the second's. The LM head is linear, so its
    /// weights are the difference of two of the head's rows.
    fn logit_difference(&self, answers: Option<[u32; 2]>) -> Result<Probe, LoadError> {
        let unusable = |problem: &dyn ToString| LoadError::probe("judge", problem.to_string());
        let answers = answers.ok_or_else(|| unusable(&"the tokenizer cannot spell its answers"))?;
        let checkpoint =
            self.weights.fetch(|checkpoint| checkpoint.head_file().into_iter().collect())?;
        let rows = checkpoint.head_rows(&answers)?;
        let weights = rows[0].iter().zip(&rows[1]).map(|(yes, no)| yes - no).collect();
        let tap = Tap { layer: self.layers(), pooling: Pooling::Last };
        Probe::new([(tap, weights)].into(), 0.0).map_err(|error| unusable(&error))
    }
}
