//! What all requests share.

use std::sync::{Arc, OnceLock};

use axum::http::HeaderMap;
use serde::Serialize;
use tacit_engine::{Scorer, Tenant};
use tokio::sync::Semaphore;

use crate::Keys;
use crate::refusal::Refusal;

const LARGE_AT_ONCE: usize = 2;

#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Limits {
    pub max_body_bytes: usize,
    pub max_batch: usize,
    /// Scoring requests being read, queued or run. A batch counts as one.
    pub max_in_flight: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_body_bytes: 32 << 20, max_batch: 256, max_in_flight: 128 }
    }
}

pub struct Service {
    pub limits: Limits,
    keys: Keys,
    pub places: Arc<Semaphore>,
    /// Large requests take turns at being tokenised, which leaves threads free for small ones.
    pub large_turns: Arc<Semaphore>,
    scorer: OnceLock<Arc<Scorer>>,
}

impl Service {
    pub fn new(keys: Keys, limits: Limits) -> Self {
        let places = Arc::new(Semaphore::new(limits.max_in_flight.min(Semaphore::MAX_PERMITS)));
        let large_turns = Arc::new(Semaphore::new(LARGE_AT_ONCE));
        Self { limits, keys, places, large_turns, scorer: OnceLock::new() }
    }

    pub fn start(&self, scorer: Scorer) {
        self.scorer.get_or_init(|| Arc::new(scorer));
    }

    pub fn scorer(&self) -> Result<&Arc<Scorer>, Refusal> {
        match self.scorer.get() {
            Some(scorer) if scorer.engine().runner().is_running() => Ok(scorer),
            Some(_) => Err(Refusal::new("not_ready", "the engine has stopped; restart Tacit")),
            None => Err(Refusal::new("not_ready", "the backbone is still loading; try again soon")),
        }
    }

    pub fn authorize(&self, headers: &HeaderMap) -> Result<Tenant, Refusal> {
        self.keys.tenant(headers).ok_or_else(|| {
            Refusal::new(
                "unauthorized",
                "send a valid key as Authorization: Bearer, or as x-api-key",
            )
        })
    }
}
