//! Estimates how long a request will take, so that a service can refuse one that would be late.

use super::Scorer;
use crate::request::Request;
use crate::request::plan::ProbePlan;
use crate::runner::cache::Tenant;
use crate::runner::throughput::Estimate;

impl Scorer {
    /// How long the backbone will take over `request`. Tokens that `tenant` has had
    /// [scheduled](Self::note_scheduled) before are taken to be cached.
    pub fn estimate(&self, request: &Request, tenant: Tenant) -> Estimate {
        let estimate = |(probe, plan): (usize, &ProbePlan)| {
            let mut pieces = plan.pieces();
            pieces.sort_unstable();
            pieces.dedup();
            pieces.retain(|&(digest, _)| self.scheduled.get(&(tenant, probe, digest)).is_none());
            let new_tokens = pieces.iter().map(|&(_, tokens)| tokens).sum();
            self.engines[probe].runner().throughput.estimate(new_tokens)
        };
        request.plans_to_run().map(estimate).sum()
    }

    /// Notes that `request` is to be scored, so that later estimates leave out what it computes.
    pub fn note_scheduled(&self, request: &Request, tenant: Tenant) {
        for (probe, plan) in request.plans_to_run() {
            for (digest, _) in plan.pieces() {
                self.scheduled.get_with((tenant, probe, digest), || ());
            }
        }
    }
}
