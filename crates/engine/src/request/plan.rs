//! The token sequences to run for a probe: windows of the whole trajectory, or a guard's views.

use std::slice;

use tacit_trajectory::{Passage, ViewPlan, Warning, WindowPlan};

use crate::runner::cache::{self, Tenant};

/// A plan, with the probes that it is for. A probe is an index into the scorer's bundles.
#[derive(Clone, Debug)]
pub enum ProbePlan {
    Windows { probes: Vec<usize>, plan: WindowPlan },
    Views { probe: usize, plan: ViewPlan },
}

impl ProbePlan {
    pub fn probes(&self) -> &[usize] {
        match self {
            Self::Windows { probes, .. } => probes,
            Self::Views { probe, .. } => slice::from_ref(probe),
        }
    }

    pub fn warnings(&self) -> &[Warning] {
        match self {
            Self::Windows { plan, .. } => &plan.warnings,
            Self::Views { plan, .. } => &plan.warnings,
        }
    }

    /// The untrusted passages that the gated steps draw on.
    pub fn passages(&self) -> Vec<&Passage> {
        let Self::Views { plan, .. } = self else { return Vec::new() };
        let prompts =
            plan.checks.iter().filter(|check| check.is_gated).flat_map(|check| &check.prompts);
        let mut passages = Vec::new();
        for passage in prompts.filter_map(|prompt| prompt.passage.as_ref()) {
            if !passages.contains(&passage) {
                passages.push(passage);
            }
        }
        passages
    }

    /// The digest and the length of each run of tokens that is computed, or cached, as a unit.
    pub fn pieces(&self) -> Vec<([u8; 32], usize)> {
        match self {
            Self::Windows { plan, .. } => {
                let windows = plan.windows.iter();
                let pages =
                    windows.flat_map(|window| cache::page_keys(Tenant::default(), &window.tokens));
                pages.map(|page| page.digest_and_length()).collect()
            }
            Self::Views { plan, .. } => plan.pieces(),
        }
    }

    pub fn tokens(&self) -> usize {
        match self {
            Self::Windows { plan, .. } => {
                plan.windows.iter().map(|window| window.tokens.len()).sum()
            }
            Self::Views { plan, .. } => plan.tokens(),
        }
    }
}
