//! Fits one of a guard's heads: an L2 logistic regression, whose penalty and calibration are chosen
//! out of fold.

use ndarray::Array1;
use rayon::prelude::*;
use tacit_readout::{Probe, Tap};

use super::prompts::TrainingPrompts;
use crate::Result;
use crate::fit::training::{by_tap, calibration};
use crate::render::percent;
use crate::solve::DesignMatrix;
use crate::solve::ridge::{self, FINAL_TOLERANCE, LinearModel, Problem, SEARCH_TOLERANCE};
use crate::stats::{argmax, auroc};
use crate::store::Store;

const C_VALUES: [f64; 3] = [0.0003, 0.002, 0.01];

pub struct Head {
    pub probe: Probe,
    /// The logit of each prompt, from the fit that held it out.
    pub logits: Vec<f32>,
    pub summary: String,
}

impl Head {
    pub fn fit(store: &Store, prompts: &TrainingPrompts, taps: &[Tap]) -> Result<Self> {
        let design = DesignMatrix::new(store.joined_matrix(taps, &prompts.keys)?);
        let fit_all = |weights: &[f32], c, tolerance| {
            let problem = Problem { weights, standardiser: &design.standardiser(weights), c };
            ridge::fit(&design, &prompts.is_risky, &[problem], tolerance).remove(0)
        };

        // Multiple-instance learning: fit on whole bags, then keep each bag's riskiest prompt.
        let first = fit_all(&prompts.weights(&prompts.bags, None), C_VALUES[0], SEARCH_TOLERANCE);
        let riskiest = |bag: &Vec<usize>| {
            vec![bag[argmax(bag.iter().map(|&prompt| f64::from(first.logits[prompt]))).0]]
        };
        let bags: Vec<_> = prompts.bags.iter().map(riskiest).collect();
        let weights = prompts.weights(&bags, None);

        let mut candidates = out_of_fold(&design, prompts, &bags);
        let measure = |logits: &Vec<f32>| auroc(logits, &prompts.is_risky, &weights).unwrap_or(0.0);
        let (best, area) = argmax(candidates.iter().map(measure));
        let logits = candidates.swap_remove(best);
        let scale = calibration::scale(&logits, &prompts.is_risky, &weights);

        let LinearModel { coefficients, bias, .. } =
            fit_all(&weights, C_VALUES[best], FINAL_TOLERANCE);
        let bias = scale * design.uncentred_bias(&coefficients, bias);
        let coefficients: Array1<f32> = coefficients * scale;
        let summary = format!(
            "C = {}, on {} records with the risk and {} prompts without; AUROC {} with each {} held out",
            C_VALUES[best],
            bags.len(),
            (0..weights.len()).filter(|&at| weights[at] > 0.0 && !prompts.is_risky[at]).count(),
            percent(Some(area), None),
            if prompts.is_folded_by_source { "source" } else { "grouped fold" },
        );
        let logits = logits.into_iter().map(|logit| scale * logit).collect();
        Ok(Self { probe: Probe::new(by_tap(taps, &coefficients), bias)?, logits, summary })
    }
}

/// For each of [`C_VALUES`], every prompt's logit from the fit that held it out.
fn out_of_fold(
    design: &DesignMatrix,
    prompts: &TrainingPrompts,
    bags: &[Vec<usize>],
) -> Vec<Vec<f32>> {
    let fold = |fold| {
        let weights = prompts.weights(bags, Some(fold));
        (design.standardiser(&weights), weights)
    };
    let folds: Vec<_> = (0..prompts.fold_count()).into_par_iter().map(fold).collect();
    let problems = C_VALUES.into_iter().flat_map(|c| {
        folds.iter().map(move |(standardiser, weights)| Problem { weights, standardiser, c })
    });
    let models = ridge::fit(design, &prompts.is_risky, &Vec::from_iter(problems), SEARCH_TOLERANCE);
    let held_out = |models: &[LinearModel]| {
        prompts
            .folds
            .iter()
            .enumerate()
            .map(|(prompt, &fold)| models[fold].logits[prompt])
            .collect()
    };
    models.chunks(folds.len()).map(held_out).collect()
}
