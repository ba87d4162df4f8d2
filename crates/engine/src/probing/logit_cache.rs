//! Remembers the logits of a guard's prompts across requests.
//!
//! A platform resends the whole trajectory at every call. The prefix cache cannot keep every
//! earlier check's pages, but a logit is small enough to keep.

use sha2::{Digest, Sha256};
use tacit_readout::Bundle;
use tacit_trajectory::ViewPrompt;

use crate::runner::cache::Tenant;

/// This many entries take about 50 MB.
const CAPACITY: u64 = 200_000;

pub struct LogitCache(moka::sync::Cache<[u8; 32], f32>);

impl LogitCache {
    pub fn new(is_enabled: bool) -> Self {
        Self(moka::sync::Cache::new(if is_enabled { CAPACITY } else { 0 }))
    }

    pub fn get(&self, tenant: Tenant, bundle: &Bundle, prompt: &ViewPrompt) -> Option<f32> {
        self.0.get(&key(tenant, bundle, prompt))
    }

    pub fn insert(&self, tenant: Tenant, bundle: &Bundle, prompt: &ViewPrompt, logit: f32) {
        self.0.insert(key(tenant, bundle, prompt), logit);
    }
}

/// The key includes the tenant, so that response times tell one tenant nothing about another.
fn key(tenant: Tenant, bundle: &Bundle, prompt: &ViewPrompt) -> [u8; 32] {
    let key = Sha256::new_with_prefix(tenant.digest()).chain_update(bundle.digest());
    key.chain_update(prompt.view.to_le_bytes()).chain_update(prompt.digest).finalize().into()
}
