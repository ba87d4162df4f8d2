//! The state that all requests share.

use std::sync::{Arc, PoisonError, RwLock};

use axum::http::HeaderMap;
use serde_json::json;
use tacit_engine::{Rules, Runtime, Scorer};
use tokio::sync::Semaphore;

use super::config::{Config, DecisionSink};
use super::histories::Histories;
use super::keys::{Caller, Keys};
use crate::capacity::{Backlog, Limits, Quota};
use crate::refusal::{Code, Refusal};
use crate::telemetry::{Level, Log, Metrics, Traces};

/// How many large requests may be parsed or tokenised at once, which leaves threads for small ones.
const MAX_LARGE_REQUESTS: usize = 2;

pub struct Service {
    pub limits: Limits,
    pub histories: Histories,
    pub log: Log,
    pub traces: Traces,
    pub decision_sink: Option<Arc<dyn DecisionSink>>,
    pub metrics: Arc<Metrics>,
    /// The number of scoring requests in progress.
    pub in_flight: Arc<Quota>,
    pub queued_tokens: Arc<Quota>,
    /// The memory that large bodies hold.
    pub body_bytes: Arc<Quota>,
    pub backlog: Backlog,
    pub large_request_permits: Arc<Semaphore>,
    keys: RwLock<Keys>,
    rules: RwLock<Arc<Rules>>,
    /// A request keeps the scorer that it began with, so a reload fails no request.
    scorer: RwLock<Option<Arc<Scorer>>>,
}

impl Service {
    pub fn new(config: Config, keys: Keys) -> Self {
        let Config { limits, histories, log, traces, decision_sink } = config;
        Self {
            limits,
            histories,
            log,
            traces,
            decision_sink,
            metrics: Arc::new(Metrics::new()),
            in_flight: Quota::new(limits.max_in_flight),
            queued_tokens: Quota::new(limits.max_queued_tokens),
            body_bytes: Quota::new(limits.max_body_bytes.saturating_mul(4).max(64 << 20)),
            backlog: Backlog::default(),
            large_request_permits: Arc::new(Semaphore::new(MAX_LARGE_REQUESTS)),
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

    /// Keeps the old rules if the loaded scorer cannot apply the new ones.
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

    pub fn record_reload(&self, what: &str, outcome: Result<(), String>) {
        let (label, level, message) = match outcome {
            Ok(()) => ("ok", Level::Info, format!("Reloaded the {what}")),
            Err(problem) => ("failed", Level::Error, format!("Kept the old {what}: {problem}")),
        };
        self.log.write(level, &message, json!({}));
        self.metrics.count_reload(what, label);
    }

    /// The scorer, if it has loaded and its engines are running.
    pub fn scorer(&self) -> Result<Arc<Scorer>, Refusal> {
        match &*self.scorer.read().unwrap_or_else(PoisonError::into_inner) {
            Some(scorer) if scorer.engines().all(|engine| engine.runner().is_running()) => {
                Ok(Arc::clone(scorer))
            }
            Some(_) => Err(Refusal::new(Code::NotReady, "the engine has stopped; restart Tacit")),
            None => {
                Err(Refusal::new(Code::NotReady, "the backbone is still loading; try again soon"))
            }
        }
    }

    pub fn engine_has_stopped(&self) -> bool {
        let scorer = self.scorer.read().unwrap_or_else(PoisonError::into_inner);
        scorer
            .iter()
            .flat_map(|scorer| scorer.engines())
            .any(|engine| !engine.runner().is_running())
    }

    /// Whether report-only mode turns this refusal into a pass, which is then logged and counted.
    pub fn passes_in_report_only(&self, request_id: &str, refusal: &Refusal) -> bool {
        let passes = refusal.code() != Code::Unauthorized
            && self.scorer().is_ok_and(|scorer| scorer.settings().policy.report_only);
        if passes {
            self.record_unjudged(request_id, refusal.0.code, false);
        }
        passes
    }

    /// Logs and counts a request that got a decision without a verdict.
    pub fn record_unjudged(&self, request_id: &str, code: &str, blocks: bool) {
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
                Code::Unauthorized,
                "send a valid key as Authorization: Bearer, or as x-api-key",
            )
        };
        Ok(Caller { tenant: keys.tenant(headers).ok_or_else(refused)?, key_count: keys.count() })
    }
}
