//! What all requests share.

use std::sync::{Arc, PoisonError, RwLock};

use axum::http::HeaderMap;
use serde_json::json;
use tacit_engine::{Rules, Runtime, Scorer, Tenant};
use tokio::sync::Semaphore;

use crate::backlog::Backlog;
use crate::metrics::Metrics;
use crate::quota::Quota;
use crate::refusal::Refusal;
use crate::{Config, Decisions, Histories, Keys, Level, Limits, Log, Traces};

const LARGE_AT_ONCE: usize = 2;

pub struct Service {
    pub limits: Limits,
    pub histories: Histories,
    pub log: Log,
    pub traces: Traces,
    pub decisions: Option<Arc<dyn Decisions>>,
    pub metrics: Arc<Metrics>,
    pub places: Arc<Quota>,
    pub queued_tokens: Arc<Quota>,
    pub body_bytes: Arc<Quota>,
    pub backlog: Backlog,
    /// Large requests take turns at being tokenised, which leaves threads free for small ones.
    pub large_turns: Arc<Semaphore>,
    keys: RwLock<Keys>,
    rules: RwLock<Arc<Rules>>,
    /// A request keeps the scorer that it began with, so a reload drops none.
    scorer: RwLock<Option<Arc<Scorer>>>,
}

/// Whose a request is, and how many keys share the service with it.
#[derive(Clone, Copy)]
pub struct Caller {
    pub tenant: Tenant,
    pub keys: usize,
}

impl Service {
    pub fn new(config: Config, keys: Keys) -> Self {
        let Config { limits, histories, log, traces, decisions } = config;
        Self {
            limits,
            histories,
            log,
            traces,
            decisions,
            metrics: Arc::new(Metrics::new()),
            places: Quota::new(limits.max_in_flight),
            queued_tokens: Quota::new(limits.max_queued_tokens),
            body_bytes: Quota::new(limits.max_body_bytes.saturating_mul(4).max(64 << 20)),
            backlog: Backlog::default(),
            large_turns: Arc::new(Semaphore::new(LARGE_AT_ONCE)),
            keys: RwLock::new(keys),
            rules: RwLock::default(),
            scorer: RwLock::default(),
        }
    }

    pub fn set_keys(&self, keys: Keys) {
        *self.keys.write().unwrap_or_else(PoisonError::into_inner) = keys;
    }

    pub fn rules(&self) -> Arc<Rules> {
        Arc::clone(&self.rules.read().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn set_rules(&self, rules: Rules) -> Result<(), String> {
        if let Ok(scorer) = self.scorer() {
            scorer.check_rules(&rules).map_err(|error| error.to_string())?;
        }
        *self.rules.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(rules);
        Ok(())
    }

    pub fn set_scorer(&self, scorer: Scorer) {
        let has_fallen_back = scorer.engines().any(|engine| engine.runtime().fallback.is_some());
        self.metrics.kernel_fallback.set(has_fallen_back.into());
        for engine in scorer.engines() {
            let metrics = Arc::clone(&self.metrics);
            engine.runner().observe(move |pass| metrics.count_pass(pass));
            let Runtime { depth, device, dtype, .. } = engine.runtime();
            let backbone = engine.contract().model();
            let message = format!("Loaded {depth} layers of {backbone} on {device}, in {dtype}");
            self.log.write(Level::Info, &message, json!(engine.runtime()));
        }
        *self.scorer.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(scorer));
    }

    pub fn note_reload(&self, what: &str, outcome: Result<(), String>) {
        let (name, level, message) = match outcome {
            Ok(()) => ("ok", Level::Info, format!("Reloaded the {what}")),
            Err(problem) => ("failed", Level::Error, format!("Kept the old {what}: {problem}")),
        };
        self.log.write(level, &message, json!({}));
        self.metrics
            .reloads
            .get_or_create(&vec![("what", what.into()), ("outcome", name.into())])
            .inc();
    }

    pub fn scorer(&self) -> Result<Arc<Scorer>, Refusal> {
        match &*self.scorer.read().unwrap_or_else(PoisonError::into_inner) {
            Some(scorer) if scorer.engines().all(|engine| engine.runner().is_running()) => {
                Ok(Arc::clone(scorer))
            }
            Some(_) => Err(Refusal::new("not_ready", "the engine has stopped; restart Tacit")),
            None => Err(Refusal::new("not_ready", "the backbone is still loading; try again soon")),
        }
    }

    pub fn has_stopped(&self) -> bool {
        let scorer = self.scorer.read().unwrap_or_else(PoisonError::into_inner);
        scorer.iter().flat_map(|own| own.engines()).any(|engine| !engine.runner().is_running())
    }

    /// Whether a platform is to be told that what was refused may go on. If so, that is recorded.
    pub fn overlooks(&self, request_id: &str, Refusal(failure): &Refusal) -> bool {
        let is_overlooked = failure.code != "unauthorized"
            && self.scorer().is_ok_and(|scorer| scorer.settings().policy.report_only);
        if is_overlooked {
            self.note_unjudged(request_id, failure.code, false);
        }
        is_overlooked
    }

    pub fn note_unjudged(&self, request_id: &str, code: &str, blocks: bool) {
        self.metrics.count_gate(true, blocks);
        let message = if blocks { "A reply could not be judged" } else { "Let through unjudged" };
        self.log.write(Level::Error, message, json!({"request_id": request_id, "code": code}));
    }

    pub fn key_name(&self, headers: &HeaderMap) -> Option<String> {
        self.keys.read().unwrap_or_else(PoisonError::into_inner).name(headers)
    }

    pub fn authorize(&self, headers: &HeaderMap) -> Result<Caller, Refusal> {
        let keys = self.keys.read().unwrap_or_else(PoisonError::into_inner);
        let refused = || {
            Refusal::new(
                "unauthorized",
                "send a valid key as Authorization: Bearer, or as x-api-key",
            )
        };
        Ok(Caller { tenant: keys.tenant(headers).ok_or_else(refused)?, keys: keys.count() })
    }
}
