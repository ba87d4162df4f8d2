//! Probes on top of their engines, which take a record all the way to its assessments.
//!
//! [`backbones`] gives each probe its engine. Then a record goes through [`prepare`] and [`score`].
//! Between the two, a service may ask for an [`estimate`] of the time.

mod backbones;
mod estimate;
mod prepare;
mod score;

use std::sync::Arc;

use tacit_policy::Rules;
use tacit_readout::Bundle;
use tacit_trajectory::{Content, Json};

use crate::engine::Engine;
use crate::error::{Failure, LoadError, ScoreError};
use crate::probing::logit_cache::LogitCache;
use crate::runner::cache::Tenant;
use crate::settings::Settings;
use crate::verdict::risks::Risks;

/// This many entries take about 40 MB.
const SCHEDULED_CAPACITY: u64 = 200_000;

/// Scores trajectories with one or more probes.
///
/// Scoring takes two steps. [`Scorer::prepare`] tokenises on the caller's thread, and
/// [`Scorer::score`] waits for the backbone, which has threads of its own.
pub struct Scorer {
    /// The probes that a caller can ask for, and then the shadows.
    bundles: Vec<Bundle>,
    /// The engine of each bundle. Bundles of one backbone share an engine.
    engines: Vec<Arc<Engine>>,
    /// The index of the first shadow in `bundles`.
    first_shadow: usize,
    logits: LogitCache,
    /// The digests of the pieces that each tenant has sent to each probe, which are likely cached.
    scheduled: moka::sync::Cache<(Tenant, usize, [u8; 32]), ()>,
    settings: Settings,
}

impl Scorer {
    /// Loads the probes' backbones, or `model` in their place, and runs each probe's self-test.
    pub fn load(
        probes: Vec<Bundle>,
        model: Option<&str>,
        settings: &Settings,
    ) -> Result<Self, LoadError> {
        Self::load_after(None, probes, Vec::new(), model, settings)
    }

    /// As [`Self::load`], with shadows and with an `earlier` scorer to take engines from. A shadow
    /// scores every request beside the probe that is asked for, and cannot be asked for itself. An
    /// earlier engine is reused, with its cache, if it can serve the new probes.
    pub fn load_after(
        earlier: Option<&Self>,
        probes: Vec<Bundle>,
        shadows: Vec<Bundle>,
        model: Option<&str>,
        settings: &Settings,
    ) -> Result<Self, LoadError> {
        if probes.is_empty() {
            return Err(LoadError::Settings("there is no probe".into()));
        }
        let first_shadow = probes.len();
        let bundles = [probes, shadows].concat();
        for (index, bundle) in bundles.iter().enumerate() {
            if bundles[..index].iter().any(|other| other.name() == bundle.name()) {
                let problem = format!("another has its name; change one in {}", Bundle::MANIFEST);
                return Err(LoadError::probe(bundle.name(), problem));
            }
        }
        let running: Vec<_> = earlier
            .iter()
            .flat_map(|earlier| earlier.bundles.iter().zip(&earlier.engines))
            .collect();
        let engines = backbones::assign_engines(&bundles, &running, model, settings)?;
        let has_cache = settings.cache_bytes != Some(0);
        Ok(Self {
            bundles,
            engines,
            first_shadow,
            logits: LogitCache::new(has_cache),
            scheduled: moka::sync::Cache::new(if has_cache { SCHEDULED_CAPACITY } else { 0 }),
            settings: settings.clone(),
        })
    }

    /// The engine of the first probe.
    pub fn engine(&self) -> &Engine {
        &self.engines[0]
    }

    /// Each distinct engine. There is one for each backbone.
    pub fn engines(&self) -> impl Iterator<Item = &Engine> {
        let is_first = |&index: &usize| !(0..index).any(|other| self.share_engine(index, other));
        (0..self.engines.len()).filter(is_first).map(|index| &*self.engines[index])
    }

    /// The probes that a caller can ask for. The first is the default.
    pub fn probes(&self) -> &[Bundle] {
        &self.bundles[..self.first_shadow]
    }

    /// The probes that score every request without being asked for.
    pub fn shadows(&self) -> &[Bundle] {
        &self.bundles[self.first_shadow..]
    }

    /// The settings that the scorer was loaded with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Refuses house rules that some probe would not read.
    pub fn check_rules(&self, rules: &Rules) -> Result<(), LoadError> {
        let reads_rules = |probe: &&Bundle| {
            let mut views = probe.description().views.iter();
            views.any(|view| {
                view.name == Risks::UNASKED && view.holds.contains(&Content::Instructions)
            })
        };
        match self.probes().iter().find(|probe| !reads_rules(probe)) {
            Some(probe) if !rules.house_rules.is_empty() => Err(LoadError::probe(
                probe.name(),
                "the policy has house_rules, which only a guard with an unasked view reads",
            )),
            _ => Ok(()),
        }
    }

    fn failure(&self, id: &Json, error: ScoreError) -> Failure {
        Failure::new(id.clone(), error.code(), (self.settings.reword)(&error.to_string()))
    }

    fn is_shadow(&self, probe: usize) -> bool {
        probe >= self.first_shadow
    }

    fn share_engine(&self, probe: usize, other: usize) -> bool {
        Arc::ptr_eq(&self.engines[probe], &self.engines[other])
    }
}
