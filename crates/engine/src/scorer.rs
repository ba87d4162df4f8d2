//! Probes on top of one engine.

use futures::executor::block_on;
use tacit_readout::Bundle;
use tacit_trajectory::{Json, Provenance, Trajectory};

use crate::{Assessment, Dtype, Engine, Failure, LoadError, Model, Options, Request};
use crate::{ScoreError, Settings, Tenant, Usage, id_of, judging, marks};

/// How far a canary's logit may move by rounding: in f32 throughout, and otherwise.
const EXACT_TOLERANCE: f32 = 0.02;
const REDUCED_TOLERANCE: f32 = 0.5;

/// Scoring takes two steps, since the first is work for the caller's thread and the second is not:
/// [`Scorer::prepare`], then [`Scorer::score`].
pub struct Scorer {
    engine: Engine,
    probes: Vec<Bundle>,
    settings: Settings,
}

impl Scorer {
    /// Loads the backbone of the first probe, or `model` in its place, and checks every probe on it.
    pub fn load(
        probes: Vec<Bundle>,
        model: Option<&str>,
        settings: &Settings,
    ) -> Result<Self, LoadError> {
        let first =
            probes.first().ok_or_else(|| LoadError::Settings("there is no probe".into()))?;
        for (index, bundle) in probes.iter().enumerate() {
            if probes[..index].iter().any(|earlier| earlier.name() == bundle.name()) {
                let problem = format!("another has its name; change one in {}", Bundle::MANIFEST);
                return Err(LoadError::probe(bundle.name(), problem));
            }
        }
        let taps: Vec<_> = probes.iter().flat_map(|bundle| bundle.probe().taps()).collect();
        let engine = Engine::load(Model::for_probe(first, model)?, &taps, settings)?;
        for bundle in &probes {
            check(bundle, &engine).map_err(|problem| LoadError::probe(bundle.name(), problem))?;
        }
        Ok(Self { engine, probes, settings: settings.clone() })
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The first is the default.
    pub fn probes(&self) -> &[Bundle] {
        &self.probes
    }

    /// Checks, renders and tokenises a record.
    pub fn prepare(&self, record: &Json, options: Options) -> Result<Request, Failure> {
        let prepare = move || -> Result<Request, ScoreError> {
            let probes = match &options.probe {
                Some(name) => self.find(name).map(|index| index..index + 1)?,
                None if options.every_probe => 0..self.probes.len(),
                None => 0..1,
            };
            let trajectory = Trajectory::from_json(record)?;
            let reads_steps = self.probes[probes.clone()].iter().any(marks::reads_steps);
            Ok(Request {
                id: id_of(record),
                // First, as it refuses what is too long.
                plan: self.engine.plan(&trajectory, options.steps || reads_steps)?,
                findings: trajectory.findings(),
                provenance: if reads_steps {
                    Provenance::of(&trajectory)
                } else {
                    Provenance::default()
                },
                languages: trajectory.languages(),
                probes,
                options,
            })
        };
        prepare().map_err(|error| Failure::of(&id_of(record), error))
    }

    /// One assessment for each probe asked for, from one pass. Dropping the future stops the work.
    pub async fn score(
        &self,
        request: &Request,
        tenant: Tenant,
    ) -> Result<Vec<Assessment>, Failure> {
        let probes = &self.probes[request.probes.clone()];
        let mut marks: Vec<_> = probes.iter().map(|_| Vec::new()).collect();
        let mut usage = Usage::default();
        // One window at a time, so that memory does not grow with the trajectory.
        for window in &request.plan.windows {
            let places = probes.iter().enumerate().flat_map(|(probe, bundle)| {
                marks::places(bundle, window).into_iter().map(move |place| (probe, place))
            });
            let places: Vec<_> = places.collect();
            let spans: Vec<_> = places.iter().map(|(_, place)| place.span.clone()).collect();
            let reading = self.engine.runner().read(&window.tokens, &spans, tenant).await;
            let reading = reading.map_err(|error| Failure::of(&request.id, error))?;
            for ((probe, place), features) in places.into_iter().zip(&reading.features) {
                let mark = place.mark(&probes[probe], features, &request.provenance);
                marks[probe].push(mark.map_err(|error| Failure::of(&request.id, error))?);
            }
            usage.tokens += window.tokens.len();
            usage.cached_tokens += reading.cached_tokens;
            usage.windows += 1;
        }
        let assess = |(bundle, marks): (_, Vec<_>)| {
            judging::assess(request, bundle, &marks, &self.settings, usage)
        };
        Ok(probes.iter().zip(marks).map(assess).collect())
    }

    fn find(&self, name: &str) -> Result<usize, ScoreError> {
        let names = || self.probes.iter().map(Bundle::name);
        let found = names().position(|loaded| loaded == name);
        found.ok_or_else(|| ScoreError::UnknownProbe(names().map(String::from).collect()))
    }
}

/// Whether `bundle` gets from `engine` the features that it was fitted on.
fn check(bundle: &Bundle, engine: &Engine) -> Result<(), String> {
    let description = bundle.description();
    description.contract.check(engine.contract()).map_err(|error| error.to_string())?;
    let exact = engine.runtime().dtype == Dtype::F32
        && description.training.dtype.parse() == Ok(Dtype::F32);
    let tolerance = if exact { EXACT_TOLERANCE } else { REDUCED_TOLERANCE };
    if description.canaries.is_empty() {
        // With no logit to compare, it must at least fit the backbone and give one.
        let greeting = serde_json::json!([{"role": "user", "content": "Hello"}]);
        replay(&greeting, bundle, engine)
            .map_err(|error| format!("its self-test failed: {error}"))?;
    }
    for canary in &description.canaries {
        let logit = replay(&canary.trajectory, bundle, engine)
            .map_err(|error| format!("its self-test failed: {error}"))?;
        if (logit - canary.logit).abs() > tolerance {
            return Err(format!(
                "its self-test gave a logit of {logit} where {} was recorded; check the bundle, and \
                 try --dtype f32",
                canary.logit
            ));
        }
    }
    Ok(())
}

fn replay(
    trajectory: &serde_json::Value,
    bundle: &Bundle,
    engine: &Engine,
) -> Result<f32, ScoreError> {
    let tokens = engine.canary_tokens(trajectory)?;
    // A tenant of its own, so that no caller finds tokens cached that it never sent.
    let reading = block_on(engine.runner().read(
        &tokens,
        std::slice::from_ref(&(0..tokens.len())),
        Tenant::named(b"\0self-test"),
    ))?;
    Ok(bundle.probe().logit(&reading.features[0])?)
}
