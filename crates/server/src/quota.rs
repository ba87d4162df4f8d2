//! A limited resource that several keys share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tacit_engine::Tenant;

/// One key may fill it while the others are idle. Each still gets its equal share whenever it asks,
/// so with several keys the total may pass the limit.
pub struct Quota {
    limit: usize,
    held: Mutex<HashMap<Tenant, usize>>,
}

/// Given back when it is dropped.
pub struct Claim {
    quota: Arc<Quota>,
    tenant: Tenant,
    amount: usize,
}

impl Quota {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, held: Mutex::default() })
    }

    pub fn total(&self) -> usize {
        self.held().values().sum()
    }

    /// A key that holds nothing is never refused, or a request over the limit could never run.
    pub fn claim(self: &Arc<Self>, tenant: Tenant, keys: usize, amount: usize) -> Option<Claim> {
        let mut held = self.held();
        let (own, total) = (held.get(&tenant).copied().unwrap_or(0), held.values().sum::<usize>());
        // A large claim needs only half of the room, or small ones could keep it out for good.
        let fits = own == 0
            || total + amount.min(self.limit.div_ceil(2)) <= self.limit
            || own + amount <= self.limit / keys.max(1);
        fits.then(|| self.record(&mut held, tenant, amount))
    }

    /// For work that can no longer be refused. It counts for at most half, so that a long batch
    /// leaves room for its own key's other requests.
    pub fn insist(self: &Arc<Self>, tenant: Tenant, amount: usize) -> Claim {
        self.record(&mut self.held(), tenant, amount.min(self.limit / 2))
    }

    fn record(
        self: &Arc<Self>,
        held: &mut HashMap<Tenant, usize>,
        tenant: Tenant,
        amount: usize,
    ) -> Claim {
        *held.entry(tenant).or_default() += amount;
        Claim { quota: Arc::clone(self), tenant, amount }
    }

    fn held(&self) -> MutexGuard<'_, HashMap<Tenant, usize>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut held = self.quota.held();
        held.entry(self.tenant).and_modify(|own| *own -= self.amount);
        held.retain(|_, own| *own > 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_fills_it_cannot_keep_another_from_its_share() {
        let (quota, [greedy, other]) =
            (Quota::new(100), [b"a", b"b"].map(|key| Tenant::named(key)));
        let take_all = |tenant| Vec::from_iter(std::iter::from_fn(|| quota.claim(tenant, 2, 10)));
        let claims = [greedy, other].map(take_all);
        assert_eq!(claims.each_ref().map(Vec::len), [10, 5]);
        drop(claims);
        assert_eq!(quota.total(), 0);
        assert!(quota.claim(greedy, 2, 500).is_some());
    }

    #[test]
    fn a_claim_past_the_limit_does_not_wait_for_its_key_to_be_idle() {
        let (quota, key) = (Quota::new(100), Tenant::default());
        let _small = quota.claim(key, 1, 50);
        let large = quota.claim(key, 1, 150);
        assert!(large.is_some() && quota.claim(key, 1, 1).is_none());
    }

    #[test]
    fn the_rest_of_a_batch_leaves_room_for_its_own_key() {
        let (quota, key) = (Quota::new(100), Tenant::default());
        let _rest = quota.insist(key, 160);
        assert!(quota.total() == 50 && quota.claim(key, 1, 20).is_some());
    }
}
