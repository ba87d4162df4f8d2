//! Loads an engine for some probes, in the fastest dtype in which they pass their self-tests.

use tacit_backbone::{Backend, Config, Dtype};
use tacit_readout::Bundle;

use super::{Engine, self_test};
use crate::error::LoadError;
use crate::model::Model;
use crate::settings::Settings;

/// In a narrower backbone, converting activations to integers costs more than it saves.
const MIN_WIDTH_FOR_INTEGERS: usize = 256;

impl Engine {
    /// An engine on which every bundle has passed its self-test.
    pub(crate) fn for_probes(
        model: Model,
        bundles: &[Bundle],
        settings: &Settings,
    ) -> Result<Self, LoadError> {
        let taps: Vec<_> = bundles.iter().flat_map(Bundle::taps).collect();
        let settings = model.adjust_settings(settings);
        let contract = model.contract();
        let (weights, mut renderer) = model.into_parts();
        for &dtype in faster_dtypes(&weights.config, bundles, &settings)? {
            let engine =
                Self::start(&weights, renderer, contract.clone(), &taps, &settings, dtype)?;
            let matches_contract =
                |bundle: &Bundle| bundle.description().contract.check(&engine.contract).is_ok();
            match self_test::check_all(bundles, &engine) {
                Ok(()) => return Ok(engine),
                // No other dtype would mend the wrong weights.
                Err(error) if !bundles.iter().all(matches_contract) => return Err(error),
                Err(_) => {
                    engine.runner.stop();
                    renderer = engine.renderer;
                }
            }
        }
        let engine = Self::start(&weights, renderer, contract, &taps, &settings, settings.dtype)?;
        self_test::check_all(bundles, &engine)?;
        Ok(engine)
    }
}

/// The dtypes to try before the one in `settings`, the fastest first. Only canaries can show that
/// a probe survives quantisation, so every bundle must have them.
fn faster_dtypes(
    config: &Config,
    bundles: &[Bundle],
    settings: &Settings,
) -> Result<&'static [Dtype], LoadError> {
    let may_choose = settings.dtype == Dtype::Auto
        && config.width >= MIN_WIDTH_FOR_INTEGERS
        && bundles.iter().all(|bundle| bundle.description().has_canaries())
        && Backend::choose(settings.device, settings.dtype)? == Backend::Cpu;
    Ok(if may_choose { &[Dtype::I8, Dtype::I16] } else { &[] })
}
