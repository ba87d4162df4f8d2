//! A probe's scores for labelled records, from stores or from the backbone.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use tacit_engine::{Failure, Options, Scorer, Verdict};
use tacit_lab::{Case, Labels, PendingCall, score_store};
use tacit_readout::Bundle;
use tacit_trajectory::Stage;

use super::stores::{check_model, store_among};
use crate::flags::RunFlags;
use crate::input::{self, DataFlags, Input};
use crate::output::{self, Progress};

pub struct Scoring<'a> {
    pub model: Option<&'a str>,
    /// Whether to judge each pending call, whatever the readout.
    pub steps: bool,
    /// If not, a record with no label counts as safe.
    pub needs_labels: bool,
    pub data: &'a DataFlags,
    pub run: &'a RunFlags,
}

impl Scoring<'_> {
    /// Also returns how many records failed.
    pub fn cases(&self, paths: &[PathBuf], bundle: &Bundle) -> Result<(Vec<Case>, usize)> {
        let description = bundle.description();
        let reads_steps = description.scores_each_step();
        if let Some(store) = store_among(paths)? {
            ensure!(
                reads_steps || !self.steps,
                "this probe's steps are not in a store; give the records"
            );
            self.data.refuse_for_store()?;
            check_model(&store, self.model)?;
            let (cases, stepless) = score_store(&store, bundle)?;
            if stepless > 0 {
                output::warning(format!(
                    "{stepless} records have no features for their steps, and are left out"
                ));
            }
            return Ok((cases, stepless));
        }
        let mut inputs = self.data.read(paths);
        if self.needs_labels || self.data.names_classes() {
            self.data.classify(&mut inputs, Some(bundle))?;
        }
        let scorer = Scorer::load(vec![bundle.clone()], self.model, &self.run.settings())?;
        let mut options = Options::default();
        options.steps = self.steps || reads_steps;
        let progress = Progress::new("Scoring", inputs.len());
        let outcomes =
            input::in_order(inputs.iter().map(|input| self.case(&scorer, &options, input)));
        let cases = outcomes.filter_map(|outcome| {
            progress.advance(1);
            outcome.map_err(|failure| progress.suspend(|| output::error(failure.message))).ok()
        });
        let cases: Vec<_> = cases.collect();
        let failures = inputs.len() - cases.len();
        Ok((cases, failures))
    }

    async fn case(
        &self,
        scorer: &Scorer,
        options: &Options,
        input: &Input,
    ) -> Result<Case, Failure> {
        let mut labels =
            input.read(if self.needs_labels { Labels::of } else { Labels::or_safe })?;
        let request = input.prepare(scorer, options)?;
        let found = input.assess(scorer, &request).await?.remove(0);
        labels.set_stage(found.stage);
        let mut case = Case::new(labels, found.judgement.score, found.threshold);
        case.is_unsure = found.judgement.verdict == Verdict::Unsure;
        let last = found.last_step.judgement;
        case.gate = last.risks.is_some().then_some((last.score, last.verdict));
        case.risks = last.risks;
        case.calls = found.steps.map(|steps| {
            let calls = steps.iter().filter(|scored| scored.step.stage == Stage::Action);
            calls
                .map(|call| {
                    PendingCall::new(call.step.message, call.judgement.score, found.threshold)
                        .doubted(call.judgement.verdict == Verdict::Unsure)
                })
                .collect()
        });
        case.text = Some(request.text().into());
        Ok(case)
    }
}
