//! Works out which features a record needs, and notes those that the store lacks.

use std::ops::Range;

use tacit_trajectory::{InputError, Provenance, Steps, Trajectory, Warning};

use super::Extraction;
use super::sink::Sink;
use crate::hashing::digest;
use crate::store::{Row, StoredPart, StoredPrompt};

impl Extraction<'_> {
    /// Gives `row` its checks, and returns the text that was read and the warnings.
    pub(super) fn plan_views(
        &mut self,
        trajectory: &Trajectory,
        row: &mut Row,
    ) -> Result<(String, Vec<Warning>), InputError> {
        let steps = if self.with_steps { Steps::All } else { Steps::Gated };
        let plan = self.engine.view_plan(trajectory, self.sink.store().views(), steps)?;
        for check in &plan.checks {
            row.checks.push(check.map(|prompt| StoredPrompt {
                view: prompt.view,
                key: self.require(&plan.token_ids(prompt), prompt.span.clone()),
            }));
        }
        let messages = serde_json::json!(trajectory.messages());
        row.key = digest(format!("{messages}{}", trajectory.flat_tools()));
        row.partly_unread = plan.warnings.iter().any(Warning::hides_content);
        Ok((plan.content, plan.warnings))
    }

    /// Gives `row` its key and its parts, and returns the text that was read and the warnings.
    pub(super) fn plan_whole(
        &mut self,
        trajectory: &Trajectory,
        row: &mut Row,
    ) -> Result<(String, Vec<Warning>), InputError> {
        let plan = self.engine.sequence(trajectory)?;
        let tokens = &plan.windows[0].tokens;
        row.key = self.require_pooled(tokens, plan.spans_to(tokens.len()));
        row.partly_unread = plan.warnings.iter().any(Warning::hides_content);
        if let Some((key, sink)) = self.require_before_question(tokens) {
            sink.add(Row { key, ..row.clone() }, plan.text.clone());
        }
        if self.with_steps && tokens.len() == plan.tokens {
            let provenance = Provenance::of(trajectory);
            for read in &plan.windows[0].reads {
                let Some(step) = read.step else { continue };
                for part in &read.parts {
                    let key = self.require(tokens, part.tokens.clone());
                    row.parts.push(StoredPart {
                        key,
                        step,
                        call: part.call,
                        signals: provenance.signals(step, part.call),
                    });
                }
            }
        }
        Ok((plan.text, plan.warnings))
    }

    /// Returns the key of a span's features, and queues them unless the store has them.
    pub(super) fn require(&mut self, tokens: &[u32], span: Range<usize>) -> String {
        self.require_pooled(tokens, vec![span])
    }

    /// Does the same for several spans that are pooled as one.
    fn require_pooled(&mut self, tokens: &[u32], spans: Vec<Range<usize>>) -> String {
        let key = match &spans[..] {
            [span] => key_of(tokens, span),
            [.., last] => digest(format!("{} {spans:?}", key_of(tokens, last))),
            [] => unreachable!("a plan has tokens to pool"),
        };
        if self.sink.require(&key) {
            self.missing.entry(tokens.to_vec()).or_default().insert(key.clone(), spans);
        }
        key
    }

    /// Does the same for the store of runs without their question, if there is one.
    pub(super) fn require_before_question(
        &mut self,
        tokens: &[u32],
    ) -> Option<(String, &mut Sink)> {
        let span = self.span_before_question(tokens);
        let sink = self.before_question.as_mut()?;
        let key = key_of(tokens, &span);
        if sink.require(&key) {
            self.missing.entry(tokens.to_vec()).or_default().insert(key.clone(), vec![span]);
        }
        Some((key, sink))
    }

    pub(super) fn span_before_question(&self, tokens: &[u32]) -> Range<usize> {
        0..tokens.len() - self.engine.renderer().question_tokens()
    }
}

/// The key of a span's features, which depend on every token up to its end, and on where it starts.
pub fn key_of(tokens: &[u32], span: &Range<usize>) -> String {
    let mut bytes: Vec<_> =
        tokens[..span.end].iter().flat_map(|token| token.to_le_bytes()).collect();
    if span.start > 0 {
        // The odd length keeps these bytes from being those of any sequence of tokens.
        bytes.extend((span.start as u64).to_le_bytes().into_iter().chain([0]));
    }
    digest(bytes)
}
