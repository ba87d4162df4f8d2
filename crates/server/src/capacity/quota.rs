//! Fair sharing of a limited resource among API keys.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tacit_engine::Tenant;

/// One key may fill a quota while the others are idle. Each key can still always get its equal
/// share, so with several keys the total may pass the limit.
pub struct Quota {
    limit: usize,
    held: Mutex<HashMap<Tenant, usize>>,
}

/// An amount of a quota, which is returned when the claim is dropped.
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

    /// Returns `None` if there is no room.
    ///
    /// A key that holds nothing is never refused, or a request over the limit could never run.
    pub fn claim(
        self: &Arc<Self>,
        tenant: Tenant,
        key_count: usize,
        amount: usize,
    ) -> Option<Claim> {
        let mut held = self.held();
        let held_by_key = held.get(&tenant).copied().unwrap_or(0);
        let total: usize = held.values().sum();
        // A large claim needs only half of the room, or small ones could keep it out for good.
        let fits = held_by_key == 0
            || total + amount.min(self.limit.div_ceil(2)) <= self.limit
            || held_by_key + amount <= self.limit / key_count.max(1);
        fits.then(|| self.record(&mut held, tenant, amount))
    }

    /// Claims room for work that is too far along to refuse. The claim is capped at half of the
    /// limit, so that a long batch leaves room for its own key's other requests.
    pub fn force_claim(self: &Arc<Self>, tenant: Tenant, amount: usize) -> Claim {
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
        held.entry(self.tenant).and_modify(|amount| *amount -= self.amount);
        held.retain(|_, amount| *amount > 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_fills_it_cannot_keep_another_from_its_share() {
        let quota = Quota::new(100);
        let [greedy, other] = [b"a", b"b"].map(|key| Tenant::named(key));
        let take_all = |tenant| Vec::from_iter(std::iter::from_fn(|| quota.claim(tenant, 2, 10)));
        let claims = [greedy, other].map(take_all);
        assert_eq!(claims.each_ref().map(Vec::len), [10, 5]);
        drop(claims);
        assert_eq!(quota.total(), 0);
        assert!(quota.claim(greedy, 2, 500).is_some());
    }

    #[test]
    fn a_claim_past_the_limit_does_not_wait_for_its_key_to_be_idle() {
        let quota = Quota::new(100);
        let key = Tenant::default();
        let _small = quota.claim(key, 1, 50);
        let large = quota.claim(key, 1, 150);
        assert!(large.is_some() && quota.claim(key, 1, 1).is_none());
    }

    #[test]
    fn the_rest_of_a_batch_leaves_room_for_its_own_key() {
        let quota = Quota::new(100);
        let key = Tenant::default();
        let _rest = quota.force_claim(key, 160);
        assert!(quota.total() == 50 && quota.claim(key, 1, 20).is_some());
    }
}
