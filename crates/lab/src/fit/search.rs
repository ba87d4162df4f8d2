//! The layers and poolings that a search tries, and how each of them did.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use tacit_readout::{Pooling, SweepCell};

use super::layers::Recipe;
use super::sample::Sample;
use super::selection::Candidate;
use crate::eval::{Bootstrap, Table, interval, percent};

/// The poolings that one model reads, side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Poolings(pub &'static [Pooling]);

impl Poolings {
    pub const LAST: Self = Self(&[Pooling::Last]);
    pub const MEAN: Self = Self(&[Pooling::Mean]);
    pub const BOTH: Self = Self(&[Pooling::Last, Pooling::Mean]);
    #[cfg(feature = "max-pooling")]
    pub const MAX: Self = Self(&[Pooling::Max]);
    pub(crate) const NAMED: [(&str, Self); if cfg!(feature = "max-pooling") { 4 } else { 3 }] = [
        ("last", Self::LAST),
        ("mean", Self::MEAN),
        ("both", Self::BOTH),
        #[cfg(feature = "max-pooling")]
        ("max", Self::MAX),
    ];
}

impl FromStr for Poolings {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let found = Self::NAMED.into_iter().find(|(own, _)| *own == name);
        found.map(|(_, poolings)| poolings).ok_or("use last, mean, max, or both for last and mean")
    }
}

impl Display for Poolings {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let found = Self::NAMED.into_iter().find(|(_, own)| own == self);
        out.write_str(found.map_or("other", |(name, _)| name))
    }
}

/// The figures of each layer and pooling, from its best candidate's out-of-fold logits.
pub fn sweep(sample: &Sample, best: &[Candidate<Recipe>]) -> Vec<SweepCell> {
    let ranked = |candidate: &Candidate<Recipe>| {
        let mut rows: Vec<_> = (0..sample.rows.len()).collect();
        rows.sort_by(|&a, &b| candidate.logits[a].total_cmp(&candidate.logits[b]));
        rows
    };
    let rankings: Vec<_> = best.iter().map(ranked).collect();
    let aurocs = |weights: &[f64]| -> Vec<_> {
        let of = |(candidate, rows): (&Candidate<Recipe>, &Vec<usize>)| {
            auroc(rows, &candidate.logits, &sample.is_unsafe, weights)
        };
        best.iter().zip(&rankings).map(of).collect()
    };
    let resamples = Bootstrap::new(sample.groups.iter().copied()).map(aurocs);
    let found = aurocs(&vec![1.0; sample.rows.len()]);
    let cell = |(index, Candidate { recipe, f1, .. }): (usize, &Candidate<Recipe>)| {
        let mut cell = SweepCell::default();
        cell.layer = recipe.layer;
        cell.pooling = Poolings(recipe.poolings).to_string();
        cell.c = recipe.c;
        cell.macro_f1 = *f1;
        cell.auroc = found[index].unwrap_or(0.5);
        cell.auroc_interval = interval(resamples.iter().filter_map(|own| own[index]).collect());
        cell
    };
    best.iter().enumerate().map(cell).collect()
}

/// `rows` have the lowest logit first. It is taken a thousand times a cell, so it allocates nothing.
fn auroc(rows: &[usize], logits: &[f32], is_unsafe: &[bool], weights: &[f64]) -> Option<f64> {
    let mut totals = [0.0; 2];
    let mut in_order = 0.0;
    for tied in rows.chunk_by(|&a, &b| logits[a] == logits[b]) {
        let mut own = [0.0; 2];
        tied.iter().for_each(|&row| own[usize::from(is_unsafe[row])] += weights[row]);
        in_order += own[1] * (totals[0] + own[0] / 2.0);
        totals = [totals[0] + own[0], totals[1] + own[1]];
    }
    Some(in_order / (totals[0] * totals[1])).filter(|share| share.is_finite())
}

/// A row for each layer, and two columns for each pooling.
pub fn table(sweep: &[SweepCell]) -> Table {
    let layers: BTreeSet<_> = sweep.iter().map(|cell| cell.layer).collect();
    let at = |layer| sweep.iter().filter(move |cell| Some(&cell.layer) == layer);
    let headings = at(layers.first()).flat_map(|cell| {
        [format!("AUROC, {}", cell.pooling), format!("Macro-F1, {}", cell.pooling)]
    });
    let mut table = Table::new("Layer", headings);
    for layer in &layers {
        let figures = at(Some(layer)).flat_map(|cell| {
            [percent(Some(cell.auroc), cell.auroc_interval), percent(Some(cell.macro_f1), None)]
        });
        table.push(&layer.to_string(), figures);
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tie_counts_as_half_in_order() {
        let (logits, labels) = ([0.0, 1.0, 2.0, 2.0, 3.0], [false, true, false, true, true]);
        assert_eq!(auroc(&[0, 1, 2, 3, 4], &logits, &labels, &[1.0; 5]), Some(4.5 / 6.0));
        assert_eq!(auroc(&[0, 2], &logits, &labels, &[1.0; 5]), None);
    }
}
