//! Which engine serves which probe: one for each backbone, loaded or taken over.

use std::sync::Arc;

use tacit_readout::Bundle;

use crate::{Device, Dtype, Engine, LoadError, Model, Settings};

/// The engine of each of `bundles`. `loaded` has the bundles and engines that are running already.
/// If there is a `model`, it stands in for the backbone of every bundle.
pub fn for_bundles(
    bundles: &[Bundle],
    loaded: &[(&Bundle, &Arc<Engine>)],
    model: Option<&str>,
    settings: &Settings,
) -> Result<Vec<Arc<Engine>>, LoadError> {
    // Digests decide, so a copy of a backbone in another place is the same backbone.
    let is_alike = |a: &Bundle, b: &Bundle| {
        let [a, b] = [a, b].map(|bundle| &bundle.description().contract);
        (model.is_some() || a.backbone == b.backbone) && a.adapter == b.adapter
            || a.check(b).is_ok()
    };
    let mut engines = vec![None; bundles.len()];
    while let Some(first) = engines.iter().position(Option::is_none) {
        let is_own = |&index: &usize| {
            index == first || engines[index].is_none() && is_alike(&bundles[first], &bundles[index])
        };
        let own: Vec<_> = (first..bundles.len()).filter(is_own).collect();
        let served: Vec<_> = own.iter().map(|&index| bundles[index].clone()).collect();
        let engine = for_backbone(&served, loaded, model, settings)?;
        own.into_iter().for_each(|index| engines[index] = Some(Arc::clone(&engine)));
    }
    Ok(engines.into_iter().flatten().collect())
}

fn for_backbone(
    bundles: &[Bundle],
    loaded: &[(&Bundle, &Arc<Engine>)],
    model: Option<&str>,
    settings: &Settings,
) -> Result<Arc<Engine>, LoadError> {
    let contract = &bundles[0].description().contract;
    let can_serve = |(earlier, engine): &&(&Bundle, &Arc<Engine>)| {
        earlier.description().contract.backbone == contract.backbone
            && contract.check(engine.contract()).is_ok()
            && bundles.iter().all(|bundle| bundle.taps().is_subset(&engine.runner().taps))
    };
    match loaded.iter().find(can_serve).map(|(_, engine)| (engine, engine.check(bundles))) {
        Some((engine, Ok(()))) => Ok(Arc::clone(engine)),
        // Where `auto` has a choice of types, another may suit the new probes.
        Some((engine, Err(error)))
            if settings.dtype != Dtype::Auto || engine.runtime().device != Device::Cpu =>
        {
            Err(error)
        }
        _ => {
            let model = Model::for_probe_under(&bundles[0], model, settings.adapter.as_deref())?;
            Ok(Arc::new(Engine::for_probes(model, bundles, settings)?))
        }
    }
}
