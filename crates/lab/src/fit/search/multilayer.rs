//! TACIT's Multi-layer readout: an ensemble of models on the salient dimensions of all layers
//! together.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use ndarray::Array1;
use tacit_readout::{Features, Inputs, Member};

use super::salience::{self, FeatureSubset, Salience, SalientDimension};
use super::selection::{Candidate, MAX_MEMBERS, Selected, greedy_ensemble};
use crate::Result;
use crate::fit::training::TrainingSet;
use crate::hashing::hash;
use crate::solve::ridge::{self, SEARCH_TOLERANCE};
use crate::solve::{DesignMatrix, network};

const LINEAR_MODELS: [ModelKind; 3] =
    [ModelKind::Linear { c: 0.003 }, ModelKind::Linear { c: 0.03 }, ModelKind::Linear { c: 0.3 }];
const NETWORKS: [ModelKind; 2] =
    [ModelKind::Network { units: 64 }, ModelKind::Network { units: 256 }];

/// A network costs as much as all the linear models, so only the subsets on which those did best
/// get one.
const SUBSETS_FOR_NETWORKS: usize = 2;

/// One group in this many is held out for a network's early stopping.
const VALIDATION_ONE_IN: u64 = 8;

#[derive(Clone, Copy)]
enum ModelKind {
    Linear { c: f64 },
    Network { units: usize },
}

#[derive(Clone, Copy)]
struct MemberConfig {
    subset: FeatureSubset,
    kind: ModelKind,
}

struct Search<'a> {
    set: &'a TrainingSet<'a>,
    salience: Salience,
}

/// `progress` gets the fraction that is done.
pub fn search(set: &TrainingSet, progress: &dyn Fn(f64)) -> Result<Selected> {
    let search = Search { set, salience: Salience::find(set, |done| progress(0.4 * done))? };
    let by_f1 = |a: &Candidate<_>, b: &Candidate<_>| b.f1.total_cmp(&a.f1);
    let mut candidates =
        search.validate(&FeatureSubset::all(set.depth), &LINEAR_MODELS, |done| {
            progress(0.4 + 0.3 * done)
        })?;
    candidates.sort_by(by_f1);
    let mut subsets = Vec::new();
    for candidate in &candidates {
        if subsets.len() < SUBSETS_FOR_NETWORKS && !subsets.contains(&candidate.config.subset) {
            subsets.push(candidate.config.subset);
        }
    }
    subsets.sort_by_key(|subset| subset.sparsity);
    candidates.extend(search.validate(&subsets, &NETWORKS, |done| progress(0.7 + 0.25 * done))?);
    candidates.sort_by(by_f1);

    let (mut chosen, logits) = greedy_ensemble(set, &candidates, MAX_MEMBERS);
    chosen.sort_by_key(|(_, config)| config.subset.sparsity);
    let (votes, configs): (Vec<_>, Vec<_>) = chosen.into_iter().unzip();
    let members = search.fit(set.fold_count(), &configs, |member, _| member)?;
    let summary = configs.iter().map(ToString::to_string).collect();
    let f1_by_layer = search.salience.f1_by_layer;
    Ok(Selected {
        members: votes.into_iter().zip(members).collect(),
        signals: Vec::new(),
        summary,
        logits,
        f1_by_layer,
        sweep: Vec::new(),
    })
}

impl Search<'_> {
    fn validate(
        &self,
        subsets: &[FeatureSubset],
        kinds: &[ModelKind],
        progress: impl Fn(f64),
    ) -> Result<Vec<Candidate<MemberConfig>>> {
        let configs = subsets
            .iter()
            .flat_map(|&subset| kinds.iter().map(move |&kind| MemberConfig { subset, kind }));
        let configs = configs.collect::<Vec<_>>();
        let mut folds = Vec::new();
        for fold in 0..self.set.fold_count() {
            folds.push(self.fit(fold, &configs, |_, logits| logits)?);
            progress(folds.len() as f64 / self.set.fold_count() as f64);
        }
        let candidate = |(index, config): (usize, MemberConfig)| {
            Candidate::new(
                self.set,
                config,
                self.set.out_of_fold(|fold, row| folds[fold][index][row]),
            )
        };
        Ok(configs.into_iter().enumerate().map(candidate).collect())
    }

    /// Fits each of `configs` under one weighting, and returns what `keep` takes of its model and
    /// logits. Neighbours with the same sparsity share a matrix, and only one matrix is held at a
    /// time.
    fn fit<T>(
        &self,
        weighting: usize,
        configs: &[MemberConfig],
        keep: impl Fn(Member, Array1<f32>) -> T,
    ) -> Result<Vec<T>> {
        let TrainingSet { is_unsafe, weightings, .. } = self.set;
        let weights = &weightings[weighting];
        let mut kept = Vec::new();
        for configs in configs.chunk_by(|a, b| a.subset.sparsity == b.subset.sparsity) {
            let subsets: Vec<_> = configs.iter().map(|config| config.subset).collect();
            let (columns, design) = self.salience.gather(self.set, weighting, &subsets)?;
            let standardiser = design.standardiser(weights);
            let narrowed = |config: &MemberConfig| {
                let ModelKind::Linear { c } = config.kind else { return None };
                let mut standardiser = standardiser.clone();
                let scales = standardiser.scales.iter_mut().zip(&columns);
                scales.for_each(|(scale, salient)| {
                    *scale *= f32::from(config.subset.contains(salient))
                });
                Some((standardiser, c))
            };
            let narrowed: Vec<_> = configs.iter().filter_map(narrowed).collect();
            let problems: Vec<_> = narrowed
                .iter()
                .map(|(standardiser, c)| ridge::Problem { weights, standardiser, c: *c })
                .collect();
            let mut models =
                ridge::fit(&design, is_unsafe, &problems, SEARCH_TOLERANCE).into_iter();
            for MemberConfig { subset, kind } in configs {
                let (member, logits) = match *kind {
                    ModelKind::Linear { .. } => {
                        let model = models.next().expect("a fit for each task");
                        (self.linear_member(&columns, &design, &model), model.logits)
                    }
                    ModelKind::Network { units } => {
                        self.fit_network(&columns, &design, weights, *subset, units)
                    }
                };
                kept.push(keep(member, logits));
            }
        }
        Ok(kept)
    }

    fn linear_member(
        &self,
        columns: &[SalientDimension],
        design: &DesignMatrix,
        model: &ridge::LinearModel,
    ) -> Member {
        let mut weights = Features::new();
        for (salient, &coefficient) in
            columns.iter().zip(&model.coefficients).filter(|(_, coefficient)| **coefficient != 0.0)
        {
            weights.entry(salient.tap).or_insert_with(|| vec![0.0; self.salience.width])
                [salient.dimension] = coefficient;
        }
        Member::Linear { weights, bias: design.uncentred_bias(&model.coefficients, model.bias) }
    }

    fn fit_network(
        &self,
        salient: &[SalientDimension],
        design: &DesignMatrix,
        weights: &[f32],
        subset: FeatureSubset,
        units: usize,
    ) -> (Member, Array1<f32>) {
        let TrainingSet { is_unsafe, groups, seed, .. } = self.set;
        let columns: Vec<_> =
            (0..salient.len()).filter(|&column| subset.contains(&salient[column])).collect();
        let is_validation: Vec<_> = groups
            .iter()
            .map(|group| hash(&format!("{seed}:watch:{group}")).is_multiple_of(VALIDATION_ONE_IN))
            .collect();
        let problem = network::Problem {
            columns: &columns,
            weights,
            is_validation: &is_validation,
            units,
            seed: *seed,
        };
        let (network, logits) = network::fit(design, is_unsafe, &problem);
        let mut inputs = BTreeMap::new();
        for (&column, weights) in columns.iter().zip(network.inputs.rows()) {
            let empty =
                || Inputs { is_read: vec![false; self.salience.width], weights: Vec::new() };
            let inputs = inputs.entry(salient[column].tap).or_insert_with(empty);
            inputs.is_read[salient[column].dimension] = true;
            inputs.weights.extend(weights);
        }
        let hidden_bias = network.hidden_bias.to_vec();
        let output = network.output.to_vec();
        (Member::Network { inputs, hidden_bias, output, bias: network.bias[0] }, logits)
    }
}

impl Display for MemberConfig {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self.kind {
            ModelKind::Linear { c } => write!(out, "logistic regression, C = {c},"),
            ModelKind::Network { units } => write!(out, "a network of {units} units"),
        }?;
        let FeatureSubset { sparsity, weight_share, first_layer } = self.subset;
        let c = salience::C_VALUES[sparsity];
        write!(out, " on {weight_share} of the L1 weight (C = {c}) from layer {first_layer} on")
    }
}
