//! Reports how each layer and pooling did in a search.

use std::collections::BTreeSet;

use tacit_readout::SweepCell;

use super::layers::LayerConfig;
use super::selection::Candidate;
use crate::fit::training::{PoolingSet, TrainingSet};
use crate::render::{Table, percent};
use crate::stats::{Bootstrap, auroc_of_sorted, interval};

/// The figures of each layer and pooling, from its best candidate's out-of-fold logits.
pub fn sweep(set: &TrainingSet, best: &[Candidate<LayerConfig>]) -> Vec<SweepCell> {
    let ranked = |candidate: &Candidate<LayerConfig>| {
        let mut rows: Vec<_> = (0..set.rows.len()).collect();
        rows.sort_by(|&a, &b| candidate.logits[a].total_cmp(&candidate.logits[b]));
        rows
    };
    let rankings: Vec<_> = best.iter().map(ranked).collect();
    let aurocs = |weights: &[f64]| -> Vec<_> {
        let of = |(candidate, rows): (&Candidate<LayerConfig>, &Vec<usize>)| {
            auroc_of_sorted(rows, &candidate.logits, &set.is_unsafe, weights)
        };
        best.iter().zip(&rankings).map(of).collect()
    };
    let resamples = Bootstrap::new(set.groups.iter().copied()).map(aurocs);
    let found = aurocs(&vec![1.0; set.rows.len()]);
    let cell = |(index, Candidate { config, f1, .. }): (usize, &Candidate<LayerConfig>)| {
        let mut cell = SweepCell::default();
        cell.layer = config.layer;
        cell.pooling = PoolingSet(config.poolings).to_string();
        cell.c = config.c;
        cell.macro_f1 = *f1;
        cell.auroc = found[index].unwrap_or(0.5);
        cell.auroc_interval = interval(resamples.iter().filter_map(|own| own[index]).collect());
        cell
    };
    best.iter().enumerate().map(cell).collect()
}

/// A row for each layer, and two columns for each pooling.
pub fn sweep_table(sweep: &[SweepCell]) -> Table {
    let layers: BTreeSet<_> = sweep.iter().map(|cell| cell.layer).collect();
    let at_layer = |layer| sweep.iter().filter(move |cell| Some(&cell.layer) == layer);
    let headings = at_layer(layers.first()).flat_map(|cell| {
        [format!("AUROC, {}", cell.pooling), format!("Macro-F1, {}", cell.pooling)]
    });
    let mut table = Table::new("Layer", headings);
    for layer in &layers {
        let figures = at_layer(Some(layer)).flat_map(|cell| {
            [percent(Some(cell.auroc), cell.auroc_interval), percent(Some(cell.macro_f1), None)]
        });
        table.push(&layer.to_string(), figures);
    }
    table
}
