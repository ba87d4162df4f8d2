//! The second step of scoring: runs a request's plans, and assesses each probe's predictions.

use super::Scorer;
use crate::error::{Failure, ScoreError};
use crate::probing::views::GuardRun;
use crate::probing::{tokens, windows};
use crate::request::Request;
use crate::request::plan::ProbePlan;
use crate::request::screening::Settled;
use crate::runner::cache::Tenant;
use crate::verdict::assess;
use crate::verdict::assessment::Assessment;
use crate::verdict::prediction::Predictions;

impl Scorer {
    /// One assessment for each probe asked for and then each shadow. A shadow that fails is left
    /// out. Dropping the future stops the work.
    pub async fn score(
        &self,
        request: &Request,
        tenant: Tenant,
    ) -> Result<Vec<Assessment>, Failure> {
        if let Some(settled) = &request.settled {
            return Ok(self.assess_by_rules(request, settled));
        }
        let mut results = Vec::new();
        for plan in &request.plans {
            let outputs = self.predict(plan, request, tenant).await;
            results.extend(
                plan.probes().iter().zip(outputs).map(|(&probe, output)| (probe, plan, output)),
            );
        }
        results.sort_by_key(|&(probe, ..)| probe);

        let failure = |error| self.failure(&request.id, error);
        let mut assessments = Vec::new();
        for (probe, plan, output) in results {
            let is_shadow = self.is_shadow(probe);
            if is_shadow && output.is_err() {
                continue;
            }
            let output = output.map_err(failure)?;
            let bundle = &self.bundles[probe];
            // A caller's threshold is on the scale of the probe that it asked for.
            let asked = request.options.threshold.filter(|_| !is_shadow);
            let threshold = asked.unwrap_or(bundle.description().threshold);
            let mut assessment =
                assess::scored(request, bundle, output, threshold, self.settings.policy);
            if request.options.tokens && !is_shadow {
                let scores = tokens::score(&self.engines[probe], bundle, plan, tenant).await;
                assessment.token_scores = Some(scores.map_err(failure)?);
            }
            assessments.push(assessment);
        }
        Ok(assessments)
    }

    /// Answers for each probe asked for. Shadows have no score to add, so they are left out.
    fn assess_by_rules(&self, request: &Request, settled: &Settled) -> Vec<Assessment> {
        let mut probes: Vec<_> = request.plans.iter().flat_map(ProbePlan::probes).collect();
        probes.sort();
        let asked = probes.into_iter().filter_map(|&probe| self.probes().get(probe));
        asked
            .map(|bundle| assess::unscored(request, bundle, settled, self.settings.policy))
            .collect()
    }

    /// One result for each of the plan's probes.
    async fn predict(
        &self,
        plan: &ProbePlan,
        request: &Request,
        tenant: Tenant,
    ) -> Vec<Result<Predictions, ScoreError>> {
        let Some(&first) = plan.probes().first() else { return Vec::new() };
        let engine = &self.engines[first];
        match plan {
            ProbePlan::Windows { probes, plan } => {
                let bundles: Vec<_> = probes.iter().map(|&probe| &self.bundles[probe]).collect();
                let results = windows::predict(engine, &bundles, plan, request, tenant).await;
                results.unwrap_or_else(|error| probes.iter().map(|_| Err(error.clone())).collect())
            }
            ProbePlan::Views { plan, .. } => {
                let run = GuardRun::new(engine, &self.bundles[first], plan, &self.logits, tenant);
                vec![run.predict().await]
            }
        }
    }
}
