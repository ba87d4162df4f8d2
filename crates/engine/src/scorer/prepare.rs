//! The first step of scoring: parses a record, checks its limits, and plans what each probe reads.

use std::borrow::Cow;
use std::sync::atomic::Ordering;

use tacit_policy::Rules;
use tacit_readout::Bundle;
use tacit_trajectory::{InputError, Json, Provenance, Steps, Trajectory};

use super::Scorer;
use crate::error::{Failure, ScoreError};
use crate::request::options::Options;
use crate::request::plan::ProbePlan;
use crate::request::{Request, id_of, screening};

impl Scorer {
    /// Checks, renders and tokenises a record.
    pub fn prepare(&self, record: &Json, options: Options) -> Result<Request, Failure> {
        self.build_request(record, options).map_err(|error| self.failure(&id_of(record), error))
    }

    fn build_request(&self, record: &Json, options: Options) -> Result<Request, ScoreError> {
        let probes = self.select_probes(&options)?;
        let trajectory = self.parse(record, options.only_call)?;
        stop_if_abandoned(&options)?;
        // Planning comes before the other scans, because it refuses what is too long.
        let plans = self.plan_all(probes.clone(), &trajectory, &options)?;
        stop_if_abandoned(&options)?;
        let findings = trajectory.findings();
        stop_if_abandoned(&options)?;

        let pending = screening::screen(&trajectory, &findings, &options.rules);
        let needs_verdicts = options.always_score
            || options.steps
            || options.tokens
            || self.settings.policy.block_findings && !findings.is_empty();
        let settled = screening::settled(&trajectory, &pending).filter(|_| !needs_verdicts);
        let abridged = options.keeps_abridged.then(|| {
            with_operator_context(&trajectory, &options.rules).abridged(&plans[0].passages())
        });

        // Provenance and languages scan every result, which a guard's check of one call can skip.
        let reads_windows = probes.iter().any(|&probe| !self.is_guard(probe));
        let needs_provenance = probes.iter().any(|&probe| self.scores_each_step(probe))
            && (reads_windows || options.only_call.is_none());
        Ok(Request {
            id: id_of(record),
            plans,
            findings,
            provenance: if needs_provenance {
                Provenance::of(&trajectory)
            } else {
                Provenance::default()
            },
            languages: if reads_windows { trajectory.languages() } else { Vec::new() },
            traffic: trajectory.traffic(),
            pending,
            settled,
            abridged,
            messages: if options.keeps_messages { trajectory.messages().into() } else { vec![] },
            options,
        })
    }

    /// The indexes of the probes that were asked for, and then of the shadows.
    fn select_probes(&self, options: &Options) -> Result<Vec<usize>, ScoreError> {
        let asked = match &options.probe {
            Some(name) => self.find_probe(name).map(|index| index..index + 1)?,
            None if options.every_probe => 0..self.first_shadow,
            None => 0..1,
        };
        Ok(asked.chain(self.first_shadow..self.bundles.len()).collect())
    }

    fn find_probe(&self, name: &str) -> Result<usize, ScoreError> {
        let names = || self.probes().iter().map(Bundle::name);
        let found = names().position(|loaded| loaded == name);
        found.ok_or_else(|| ScoreError::UnknownProbe(names().map(String::from).collect()))
    }

    fn parse(&self, record: &Json, only_call: Option<usize>) -> Result<Trajectory, InputError> {
        let mut trajectory = Trajectory::from_json(record)?;
        if let Some(number) = only_call {
            trajectory = trajectory.at_call(number)?;
        }
        check_limit(self.settings.max_messages, trajectory.messages().len(), "messages")?;
        check_limit(self.settings.max_tools, trajectory.tool_count(), "tools")?;
        Ok(trajectory)
    }

    /// Makes a plan for each guard, and one for each engine's other probes. A shadow must not
    /// cause a refusal, so one that cannot read `trajectory` is left out.
    fn plan_all(
        &self,
        mut probes: Vec<usize>,
        trajectory: &Trajectory,
        options: &Options,
    ) -> Result<Vec<ProbePlan>, InputError> {
        let mut plans = Vec::new();
        while let Some(&first) = probes.first() {
            let plan = if self.is_guard(first) {
                self.plan_views(probes.remove(0), trajectory, options)
            } else {
                let shares_windows = |&mut probe: &mut usize| {
                    !self.is_guard(probe) && self.share_engine(first, probe)
                };
                let group = probes.extract_if(.., shares_windows).collect();
                self.plan_windows(group, trajectory, options)
            };
            match plan {
                Ok(plan) => plans.push(plan),
                Err(_) if self.is_shadow(first) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(plans)
    }

    fn plan_views(
        &self,
        probe: usize,
        trajectory: &Trajectory,
        Options { steps, rules, only_call, .. }: &Options,
    ) -> Result<ProbePlan, InputError> {
        let views = &self.bundles[probe].description().views;
        let wanted = if only_call.is_some() && !steps { Steps::Gated } else { Steps::All };
        let trajectory = with_operator_context(trajectory, rules);
        let plan = self.engines[probe].view_plan(&trajectory, views, wanted)?;
        Ok(ProbePlan::Views { probe, plan })
    }

    fn plan_windows(
        &self,
        mut probes: Vec<usize>,
        trajectory: &Trajectory,
        options: &Options,
    ) -> Result<ProbePlan, InputError> {
        let engine = &self.engines[probes[0]];
        let needs_steps = |probe: &usize| self.scores_each_step(*probe);
        let plan_for = |probes: &[usize]| {
            engine.plan(trajectory, options.steps || probes.iter().any(needs_steps))
        };
        let plan = plan_for(&probes).or_else(|error| {
            // Reading every step may be what failed, so try again without the shadows that need it.
            let is_step_shadow = |probe: &mut usize| self.is_shadow(*probe) && needs_steps(probe);
            match probes.extract_if(.., is_step_shadow).count() {
                0 => Err(error),
                _ => plan_for(&probes),
            }
        })?;
        Ok(ProbePlan::Windows { probes, plan })
    }

    fn scores_each_step(&self, probe: usize) -> bool {
        self.bundles[probe].description().scores_each_step()
    }

    fn is_guard(&self, probe: usize) -> bool {
        self.bundles[probe].description().has_views()
    }
}

fn stop_if_abandoned(options: &Options) -> Result<(), ScoreError> {
    match options.is_abandoned.load(Ordering::Relaxed) {
        true => Err(ScoreError::Internal("its caller has gone".into())),
        false => Ok(()),
    }
}

/// `trajectory`, with the policy's house rules and trusted tools.
fn with_operator_context<'a>(trajectory: &'a Trajectory, rules: &Rules) -> Cow<'a, Trajectory> {
    trajectory.with_operator_context(&rules.house_rules, |tool| rules.trusts(tool))
}

fn check_limit(limit: Option<usize>, count: usize, what: &str) -> Result<(), InputError> {
    match limit.filter(|&limit| count > limit) {
        Some(limit) => Err(InputError::TooLong(format!(
            "the trajectory has {count} {what}; send at most {limit}, or raise `max_{what}`"
        ))),
        None => Ok(()),
    }
}
