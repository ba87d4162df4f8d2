//! Gives each probe an engine: one for each backbone, which is loaded or reused.

use std::sync::Arc;

use tacit_backbone::{Device, Dtype};
use tacit_readout::Bundle;

use crate::engine::{Engine, self_test};
use crate::error::LoadError;
use crate::model::Model;
use crate::settings::Settings;

/// The engine of each of `bundles`. `running` has the engines that may be reused, each with a
/// bundle that it serves. If there is a `model`, it stands in for the backbone of every bundle.
pub fn assign_engines(
    bundles: &[Bundle],
    running: &[(&Bundle, &Arc<Engine>)],
    model: Option<&str>,
    settings: &Settings,
) -> Result<Vec<Arc<Engine>>, LoadError> {
    let share_backbone = |a: &Bundle, b: &Bundle| {
        let [a, b] = [a, b].map(|bundle| &bundle.description().contract);
        let same_names = (model.is_some() || a.backbone == b.backbone) && a.adapter == b.adapter;
        // The digests also match for a copy of the backbone under another name.
        same_names || a.check(b).is_ok()
    };
    let mut engines = vec![None; bundles.len()];
    while let Some(first) = engines.iter().position(Option::is_none) {
        let is_in_group = |&index: &usize| {
            index == first
                || engines[index].is_none() && share_backbone(&bundles[first], &bundles[index])
        };
        let indexes: Vec<_> = (first..bundles.len()).filter(is_in_group).collect();
        let group: Vec<_> = indexes.iter().map(|&index| bundles[index].clone()).collect();
        let engine = reuse_or_load(&group, running, model, settings)?;
        for index in indexes {
            engines[index] = Some(Arc::clone(&engine));
        }
    }
    Ok(engines.into_iter().flatten().collect())
}

/// An engine for `bundles`, which share a backbone.
fn reuse_or_load(
    bundles: &[Bundle],
    running: &[(&Bundle, &Arc<Engine>)],
    model: Option<&str>,
    settings: &Settings,
) -> Result<Arc<Engine>, LoadError> {
    let contract = &bundles[0].description().contract;
    let can_serve = |(earlier, engine): &&(&Bundle, &Arc<Engine>)| {
        earlier.description().contract.backbone == contract.backbone
            && contract.check(engine.contract()).is_ok()
            && bundles.iter().all(|bundle| bundle.taps().is_subset(&engine.runner().taps))
    };
    if let Some((_, engine)) = running.iter().find(can_serve) {
        // On a CPU, `auto` has a choice of dtypes, and another may suit the new probes.
        let has_other_dtypes =
            settings.dtype == Dtype::Auto && engine.runtime().device == Device::Cpu;
        match self_test::check_all(bundles, engine) {
            Ok(()) => return Ok(Arc::clone(engine)),
            Err(error) if !has_other_dtypes => return Err(error),
            Err(_) => {}
        }
    }
    let model = Model::for_probe_with_adapter(&bundles[0], model, settings.adapter.as_deref())?;
    Ok(Arc::new(Engine::for_probes(model, bundles, settings)?))
}
