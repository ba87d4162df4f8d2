//! Probes on top of their engines.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tacit_readout::Bundle;
use tacit_trajectory::{Content, InputError, Json, Provenance, Steps, Trajectory};

use crate::reading::views::{Memo, Reader};
use crate::reading::{tokens, windows};
use crate::request::Task;
use crate::verdict::gate;
use crate::verdict::judging::{self, Marked, reads_steps};
use crate::{Assessment, Engine, Estimate, Failure, LoadError, Options, Request};
use crate::{Risks, Rules, ScoreError, Settings, Tenant, engines, id_of};

/// Some 40 MB.
const EXPECTED_PIECES: u64 = 200_000;

/// Scoring takes two steps, since the first is work for the caller's thread and the second is not:
/// [`Scorer::prepare`], then [`Scorer::score`].
pub struct Scorer {
    /// Those that decide, and then the shadows.
    bundles: Vec<Bundle>,
    /// One for each bundle. Bundles of one backbone have the same.
    engines: Vec<Arc<Engine>>,
    deciding: usize,
    memo: Memo,
    /// The pieces that each tenant has sent for each probe, which the caches are likely to have.
    expected: moka::sync::Cache<(Tenant, usize, [u8; 32]), ()>,
    settings: Settings,
}

impl Scorer {
    /// Loads the probes' backbones, or `model` in their place, and checks every probe on its own.
    pub fn load(
        probes: Vec<Bundle>,
        model: Option<&str>,
        settings: &Settings,
    ) -> Result<Self, LoadError> {
        Self::load_after(None, probes, Vec::new(), model, settings)
    }

    /// `shadows` score every request beside the probe that is asked for, and cannot be asked for.
    /// An engine of an `earlier` scorer is shared, cache and all, where it can serve the probes.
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
        let deciding = probes.len();
        let bundles = [probes, shadows].concat();
        for (index, bundle) in bundles.iter().enumerate() {
            if bundles[..index].iter().any(|earlier| earlier.name() == bundle.name()) {
                let problem = format!("another has its name; change one in {}", Bundle::MANIFEST);
                return Err(LoadError::probe(bundle.name(), problem));
            }
        }
        let loaded =
            earlier.iter().flat_map(|earlier| earlier.bundles.iter().zip(&earlier.engines));
        let engines = engines::for_bundles(&bundles, &Vec::from_iter(loaded), model, settings)?;
        let has_cache = settings.cache_bytes != Some(0);
        let memo = Memo::new(has_cache);
        let expected = moka::sync::Cache::new(if has_cache { EXPECTED_PIECES } else { 0 });
        Ok(Self { bundles, engines, deciding, memo, expected, settings: settings.clone() })
    }

    /// The engine of the first probe.
    pub fn engine(&self) -> &Engine {
        &self.engines[0]
    }

    /// One for each backbone.
    pub fn engines(&self) -> impl Iterator<Item = &Engine> {
        let is_first = |&index: &usize| !(0..index).any(|other| self.share_engine(index, other));
        (0..self.engines.len()).filter(is_first).map(|index| &*self.engines[index])
    }

    /// The first is the default.
    pub fn probes(&self) -> &[Bundle] {
        &self.bundles[..self.deciding]
    }

    pub fn shadows(&self) -> &[Bundle] {
        &self.bundles[self.deciding..]
    }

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

    /// Checks, renders and tokenises a record.
    pub fn prepare(&self, record: &Json, options: Options) -> Result<Request, Failure> {
        let prepare = move || -> Result<Request, ScoreError> {
            let asked = match &options.probe {
                Some(name) => self.find(name).map(|index| index..index + 1)?,
                None if options.every_probe => 0..self.deciding,
                None => 0..1,
            };
            let probes: Vec<_> = asked.chain(self.deciding..self.bundles.len()).collect();
            let mut trajectory = Trajectory::from_json(record)?;
            if let Some(number) = options.only_call {
                trajectory = trajectory.at_call(number)?;
            }
            within(self.settings.max_messages, trajectory.messages().len(), "messages")?;
            within(self.settings.max_tools, trajectory.tool_count(), "tools")?;
            // Both of these read every result, which a guard's check of one call has no need of.
            let reads_whole =
                probes.iter().any(|&probe| !self.bundles[probe].description().has_views());
            let needs_provenance = probes.iter().any(|&probe| reads_steps(&self.bundles[probe]))
                && (reads_whole || options.only_call.is_none());
            let go_on = || match options.is_abandoned.load(Ordering::Relaxed) {
                true => Err(ScoreError::Internal("its caller has gone".into())),
                false => Ok(()),
            };
            go_on()?;
            // First, as it refuses what is too long.
            let tasks = self.tasks(probes, &trajectory, &options)?;
            go_on()?;
            let findings = trajectory.findings();
            go_on()?;
            let pending = gate::screen(&trajectory, &findings, &options.rules);
            let needs_verdicts = options.always_score
                || options.steps
                || options.tokens
                || self.settings.policy.block_findings && !findings.is_empty();
            Ok(Request {
                id: id_of(record),
                abridged: options.keeps_abridged.then(|| {
                    with_policy(&trajectory, &options.rules).abridged(&tasks[0].passages())
                }),
                tasks,
                findings,
                settled: gate::settled(&trajectory, &pending).filter(|_| !needs_verdicts),
                provenance: match needs_provenance {
                    true => Provenance::of(&trajectory),
                    false => Provenance::default(),
                },
                languages: if reads_whole { trajectory.languages() } else { Vec::new() },
                traffic: trajectory.traffic(),
                pending,
                messages: if options.keeps_messages {
                    trajectory.messages().into()
                } else {
                    vec![]
                },
                options,
            })
        };
        prepare().map_err(|error| self.failure(&id_of(record), error))
    }

    /// How long the backbone will take over what `tenant` has not had [expected](Self::note_scheduled) yet.
    pub fn estimate(&self, request: &Request, tenant: Tenant) -> Estimate {
        let estimate = |(probe, task): (usize, &Task)| {
            let mut pieces = task.pieces();
            pieces.sort_unstable();
            pieces.dedup();
            pieces.retain(|&(digest, _)| self.expected.get(&(tenant, probe, digest)).is_none());
            self.engines[probe].runner().speed.estimate(pieces.iter().map(|piece| piece.1).sum())
        };
        request.work().map(estimate).sum()
    }

    /// Notes that `request` is to be scored, so that later estimates leave out what it computes.
    pub fn note_scheduled(&self, request: &Request, tenant: Tenant) {
        for (probe, task) in request.work() {
            for (digest, _) in task.pieces() {
                self.expected.get_with((tenant, probe, digest), || ());
            }
        }
    }

    /// One assessment for each probe asked for and then each shadow. A shadow that fails is left
    /// out. Dropping the future stops the work.
    pub async fn score(
        &self,
        request: &Request,
        tenant: Tenant,
    ) -> Result<Vec<Assessment>, Failure> {
        if let Some((step, outcome)) = &request.settled {
            let mut probes: Vec<_> = request.tasks.iter().flat_map(Task::probes).collect();
            probes.sort();
            let unscored = |bundle: &Bundle| {
                let gate = outcome.clone().into_gate(self.settings.policy);
                judging::unscored(request, bundle, *step, gate)
            };
            let asked = probes.into_iter().filter_map(|&probe| self.probes().get(probe));
            return Ok(asked.map(unscored).collect());
        }
        let mut outcomes = Vec::new();
        for task in &request.tasks {
            let read = self.read(task, request, tenant).await;
            let read = read
                .unwrap_or_else(|error| task.probes().iter().map(|_| Err(error.clone())).collect());
            outcomes.extend(task.probes().iter().copied().zip(read));
        }
        outcomes.sort_by_key(|&(probe, _)| probe);
        let mut assessments = Vec::new();
        for (probe, outcome) in outcomes {
            let marked = match outcome {
                Ok(marked) => marked,
                Err(_) if self.is_shadow(probe) => continue,
                Err(error) => return Err(self.failure(&request.id, error)),
            };
            let bundle = &self.bundles[probe];
            // A caller's threshold is on the scale of the probe that it asked for.
            let asked = request.options.threshold.filter(|_| !self.is_shadow(probe));
            let threshold = asked.unwrap_or(bundle.description().threshold);
            let mut assessment =
                judging::assess(request, bundle, marked, threshold, self.settings.policy);
            let task = request.tasks.iter().find(|task| task.probes().contains(&probe));
            if let Some(task) = task.filter(|_| request.options.tokens && !self.is_shadow(probe)) {
                let scores = tokens::read(&self.engines[probe], bundle, task, tenant).await;
                assessment.token_scores =
                    Some(scores.map_err(|error| self.failure(&request.id, error))?);
            }
            assessments.push(assessment);
        }
        Ok(assessments)
    }

    /// A shadow must not be the cause of a refusal, so one that cannot read `trajectory` is left out.
    fn tasks(
        &self,
        mut probes: Vec<usize>,
        trajectory: &Trajectory,
        options: &Options,
    ) -> Result<Vec<Task>, InputError> {
        let has_views = |probe: usize| self.bundles[probe].description().has_views();
        let mut tasks = Vec::new();
        while let Some(&first) = probes.first() {
            let shares_plan = |&mut probe: &mut usize| {
                probe == first
                    || !has_views(first) && !has_views(probe) && self.share_engine(first, probe)
            };
            let together = probes.extract_if(.., shares_plan).collect();
            match self.task(together, trajectory, options) {
                Ok(task) => tasks.push(task),
                Err(_) if self.is_shadow(first) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(tasks)
    }

    /// For one guard, or for probes that read the same windows.
    fn task(
        &self,
        mut probes: Vec<usize>,
        trajectory: &Trajectory,
        Options { steps, rules, only_call, .. }: &Options,
    ) -> Result<Task, InputError> {
        let engine = &self.engines[probes[0]];
        let views = &self.bundles[probes[0]].description().views;
        if !views.is_empty() {
            let wanted = if only_call.is_some() && !steps { Steps::Gated } else { Steps::All };
            let plan = engine.view_plan(&with_policy(trajectory, rules), views, wanted)?;
            return Ok(Task::Views { probe: probes[0], plan });
        }
        let needs_steps = |probe: &usize| reads_steps(&self.bundles[*probe]);
        let plan =
            |probes: &[usize]| engine.plan(trajectory, *steps || probes.iter().any(needs_steps));
        let plan = plan(&probes).or_else(|error| {
            let is_cause = |probe: &mut usize| self.is_shadow(*probe) && needs_steps(probe);
            match probes.extract_if(.., is_cause).count() {
                0 => Err(error),
                _ => plan(&probes),
            }
        })?;
        Ok(Task::Windows { probes, plan })
    }

    async fn read(
        &self,
        task: &Task,
        request: &Request,
        tenant: Tenant,
    ) -> Result<Vec<Result<Marked, ScoreError>>, ScoreError> {
        let Some(&first) = task.probes().first() else { return Ok(Vec::new()) };
        let engine = &self.engines[first];
        match task {
            Task::Windows { probes, plan } => {
                let bundles: Vec<_> = probes.iter().map(|&probe| &self.bundles[probe]).collect();
                windows::read(engine, &bundles, plan, request, tenant).await
            }
            Task::Views { plan, .. } => {
                let reader = Reader::new(engine, &self.bundles[first], plan, &self.memo, tenant);
                Ok(vec![reader.read().await])
            }
        }
    }

    fn failure(&self, id: &Json, error: ScoreError) -> Failure {
        Failure::new(id.clone(), error.code(), (self.settings.reword)(&error.to_string()))
    }

    fn is_shadow(&self, probe: usize) -> bool {
        probe >= self.deciding
    }

    fn share_engine(&self, probe: usize, other: usize) -> bool {
        Arc::ptr_eq(&self.engines[probe], &self.engines[other])
    }

    fn find(&self, name: &str) -> Result<usize, ScoreError> {
        let names = || self.probes().iter().map(Bundle::name);
        let found = names().position(|loaded| loaded == name);
        found.ok_or_else(|| ScoreError::UnknownProbe(names().map(String::from).collect()))
    }
}

fn with_policy<'a>(trajectory: &'a Trajectory, rules: &Rules) -> Cow<'a, Trajectory> {
    trajectory.with_operator_context(&rules.house_rules, |tool| rules.trusts(tool))
}

fn within(limit: Option<usize>, count: usize, what: &str) -> Result<(), InputError> {
    match limit.filter(|&limit| count > limit) {
        Some(limit) => Err(InputError::TooLong(format!(
            "the trajectory has {count} {what}; send at most {limit}, or raise `max_{what}`"
        ))),
        None => Ok(()),
    }
}
