//! A probe's scores for labelled records, from stores or from the backbone.

use std::path::PathBuf;

use anyhow::Result;
use tacit_engine::{Failure, Options, Scorer};
use tacit_lab::{Case, Labels, score_store};
use tacit_readout::Bundle;

use crate::features::store_among;
use crate::flags::RunFlags;
use crate::input::{self, Input};
use crate::progress::Progress;

/// Also returns how many records failed.
pub fn score(
    paths: &[PathBuf],
    bundle: &Bundle,
    model: Option<&str>,
    run: &RunFlags,
) -> Result<(Vec<Case>, usize)> {
    if let Some(store) = store_among(paths)? {
        return Ok((score_store(&store, bundle)?, 0));
    }
    let inputs = input::read_all(paths);
    let scorer = Scorer::load(vec![bundle.clone()], model, &run.settings())?;
    let progress = Progress::new("Scoring", inputs.len());
    let outcomes = input::in_order(inputs.iter().map(|input| score_one(&scorer, input)));
    let cases = outcomes.filter_map(|outcome| {
        progress.advance(1);
        outcome.map_err(|failure| progress.complain(failure.message)).ok()
    });
    let cases: Vec<_> = cases.collect();
    let failures = inputs.len() - cases.len();
    Ok((cases, failures))
}

async fn score_one(scorer: &Scorer, input: &Input) -> Result<Case, Failure> {
    let mut labels = input.read(Labels::of)?;
    let request = input.prepare(scorer, &Options::default())?;
    let assessment = input.assess(scorer, &request).await?.remove(0);
    labels.set_stage(assessment.stage);
    let mut case = Case::new(labels, assessment.judgement.score, assessment.threshold);
    case.text = Some(request.text().into());
    Ok(case)
}
