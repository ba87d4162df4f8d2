//! TACIT's Multi-layer readout: heads on the salient dimensions of all layers together.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use ndarray::Array1;
use tacit_readout::{Features, Inputs, Member};

use super::salience::{self, Pick, Salience, Salient};
use super::sample::Sample;
use super::selection::{Candidate, MAX_MEMBERS, Selected, greedy};
use crate::Result;
use crate::folds::hash;
use crate::solve::ridge::{self, SEARCH_TOLERANCE};
use crate::solve::{Design, network};

const LINES: [Head; 3] = [Head::Line { c: 0.003 }, Head::Line { c: 0.03 }, Head::Line { c: 0.3 }];
const NETWORKS: [Head; 2] = [Head::Network { units: 64 }, Head::Network { units: 256 }];

/// A network costs as much as all the lines, so only the picks whose lines did best get one.
const PICKS_FOR_NETWORKS: usize = 2;

/// One group in this many tells a network when to stop.
const WATCHED: u64 = 8;

#[derive(Clone, Copy)]
enum Head {
    Line { c: f64 },
    Network { units: usize },
}

#[derive(Clone, Copy)]
struct Recipe {
    pick: Pick,
    head: Head,
}

struct Search<'a> {
    sample: &'a Sample<'a>,
    salience: Salience,
}

/// `progress` gets the share that is done.
pub fn search(sample: &Sample, progress: &dyn Fn(f64)) -> Result<Selected> {
    let search = Search { sample, salience: Salience::find(sample, |done| progress(0.4 * done))? };
    let by_f1 = |a: &Candidate<_>, b: &Candidate<_>| b.f1.total_cmp(&a.f1);
    let mut candidates =
        search.validate(&Pick::all(sample.depth), &LINES, |done| progress(0.4 + 0.3 * done))?;
    candidates.sort_by(by_f1);
    let mut picks = Vec::new();
    for candidate in &candidates {
        if picks.len() < PICKS_FOR_NETWORKS && !picks.contains(&candidate.recipe.pick) {
            picks.push(candidate.recipe.pick);
        }
    }
    picks.sort_by_key(|pick| pick.sparsity);
    candidates.extend(search.validate(&picks, &NETWORKS, |done| progress(0.7 + 0.25 * done))?);
    candidates.sort_by(by_f1);

    let (mut chosen, logits) = greedy(sample, &candidates, MAX_MEMBERS);
    chosen.sort_by_key(|(_, recipe)| recipe.pick.sparsity);
    let (votes, recipes): (Vec<_>, Vec<_>) = chosen.into_iter().unzip();
    let members = search.fit(sample.whole(), &recipes, |member, _| member)?;
    let summary = recipes.iter().map(ToString::to_string).collect();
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
        picks: &[Pick],
        heads: &[Head],
        progress: impl Fn(f64),
    ) -> Result<Vec<Candidate<Recipe>>> {
        let recipes =
            picks.iter().flat_map(|&pick| heads.iter().map(move |&head| Recipe { pick, head }));
        let (recipes, mut folds) = (recipes.collect::<Vec<_>>(), Vec::new());
        for fold in 0..self.sample.whole() {
            folds.push(self.fit(fold, &recipes, |_, logits| logits)?);
            progress(folds.len() as f64 / self.sample.whole() as f64);
        }
        let candidate = |(index, recipe): (usize, Recipe)| {
            Candidate::new(
                self.sample,
                recipe,
                self.sample.out_of_fold(|fold, row| folds[fold][index][row]),
            )
        };
        Ok(recipes.into_iter().enumerate().map(candidate).collect())
    }

    /// What `keep` wants of each recipe's model and logits. Neighbours of one sparsity share a matrix,
    /// and only one matrix is held at a time.
    fn fit<T>(
        &self,
        weighting: usize,
        recipes: &[Recipe],
        keep: impl Fn(Member, Array1<f32>) -> T,
    ) -> Result<Vec<T>> {
        let Sample { is_unsafe, weightings, .. } = self.sample;
        let (weights, mut kept) = (&weightings[weighting], Vec::new());
        for recipes in recipes.chunk_by(|a, b| a.pick.sparsity == b.pick.sparsity) {
            let picks: Vec<_> = recipes.iter().map(|recipe| recipe.pick).collect();
            let (columns, design) = self.salience.gather(self.sample, weighting, &picks)?;
            let standardiser = design.standardiser(weights);
            let narrowed = |recipe: &Recipe| {
                let Head::Line { c } = recipe.head else { return None };
                let mut standardiser = standardiser.clone();
                let scales = standardiser.scales.iter_mut().zip(&columns);
                scales.for_each(|(scale, salient)| *scale *= f32::from(recipe.pick.takes(salient)));
                Some((standardiser, c))
            };
            let narrowed: Vec<_> = recipes.iter().filter_map(narrowed).collect();
            let tasks: Vec<_> = narrowed
                .iter()
                .map(|(standardiser, c)| ridge::Task { weights, standardiser, c: *c })
                .collect();
            let mut lines = ridge::fit(&design, is_unsafe, &tasks, SEARCH_TOLERANCE).into_iter();
            for Recipe { pick, head } in recipes {
                let (member, logits) = match *head {
                    Head::Line { .. } => {
                        let line = lines.next().expect("a fit for each task");
                        (self.linear_member(&columns, &design, &line), line.logits)
                    }
                    Head::Network { units } => {
                        self.fit_network(&columns, &design, weights, *pick, units)
                    }
                };
                kept.push(keep(member, logits));
            }
        }
        Ok(kept)
    }

    fn linear_member(&self, columns: &[Salient], design: &Design, line: &ridge::Line) -> Member {
        let mut weights = Features::new();
        for (salient, &slope) in
            columns.iter().zip(&line.slopes).filter(|(_, slope)| **slope != 0.0)
        {
            weights.entry(salient.tap).or_insert_with(|| vec![0.0; self.salience.width])
                [salient.dimension] = slope;
        }
        Member::Linear { weights, bias: design.uncentred_bias(&line.slopes, line.bias) }
    }

    fn fit_network(
        &self,
        salient: &[Salient],
        design: &Design,
        weights: &[f32],
        pick: Pick,
        units: usize,
    ) -> (Member, Array1<f32>) {
        let Sample { is_unsafe, groups, seed, .. } = self.sample;
        let columns: Vec<_> =
            (0..salient.len()).filter(|&column| pick.takes(&salient[column])).collect();
        let is_watched: Vec<_> = groups
            .iter()
            .map(|group| hash(&format!("{seed}:watch:{group}")).is_multiple_of(WATCHED))
            .collect();
        let task = network::Task {
            columns: &columns,
            weights,
            is_watched: &is_watched,
            units,
            seed: *seed,
        };
        let (network, logits) = network::fit(design, is_unsafe, &task);
        let mut inputs = BTreeMap::new();
        for (&column, weights) in columns.iter().zip(network.inputs.rows()) {
            let empty =
                || Inputs { is_read: vec![false; self.salience.width], weights: Vec::new() };
            let inputs = inputs.entry(salient[column].tap).or_insert_with(empty);
            inputs.is_read[salient[column].dimension] = true;
            inputs.weights.extend(weights);
        }
        let (hidden_bias, output) = (network.hidden_bias.to_vec(), network.output.to_vec());
        (Member::Network { inputs, hidden_bias, output, bias: network.bias[0] }, logits)
    }
}

impl Display for Recipe {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self.head {
            Head::Line { c } => write!(out, "logistic regression, C = {c},"),
            Head::Network { units } => write!(out, "a network of {units} units"),
        }?;
        let Pick { sparsity, share, first_layer } = self.pick;
        let c = salience::C_VALUES[sparsity];
        write!(out, " on {share} of the L1 weight (C = {c}) from layer {first_layer} on")
    }
}
