//! The Prometheus metrics. No label holds anything that a caller chose.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use tacit_engine::{Assessment, Pass, Permission};

type Labels = Vec<(&'static str, String)>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels, Counter>,
    reloads: Family<Labels, Counter>,
    pub ready: Gauge,
    pub kernel_fallback: Gauge,
    pub queued_tokens: Gauge,
    pub in_flight: Gauge,
    latencies: Histograms,
    phases: Histograms,
    batch_tokens: Histogram,
    batch_sequences: Histogram,
    tokens: Counter,
    cached_tokens: Counter,
    verdicts: Family<Labels, Counter>,
    scores: Histograms,
    gates: Family<Labels, Counter>,
    gates_by_key: Family<Labels, Counter>,
    disagreements: Family<Labels, Counter>,
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("tacit");
        let to = &mut registry;
        let seconds = || {
            Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 2.0, 19)))
        };
        let scores = Histograms::new_with_constructor(|| {
            Histogram::new((1..=20).map(|step| f64::from(step) / 20.0))
        });
        let counts = |buckets| Histogram::new(exponential_buckets(1.0, 2.0, buckets));
        Self {
            requests: add(to, "requests", "Answers, by route and status", Family::default()),
            reloads: add(
                to,
                "reloads",
                "Reloads of keys and of probes, by outcome",
                Family::default(),
            ),
            ready: add(to, "ready", "Whether requests can be scored", Gauge::default()),
            kernel_fallback: add(
                to,
                "kernel_fallback",
                "Whether the fused kernels failed their self-test",
                Gauge::default(),
            ),
            queued_tokens: add(to, "queued_tokens", "Tokens queued or running", Gauge::default()),
            in_flight: add(
                to,
                "in_flight_requests",
                "Scoring requests in progress",
                Gauge::default(),
            ),
            latencies: add(to, "request_seconds", "From arrival to answer", seconds()),
            phases: add(to, "phase_seconds", "Time spent, by phase of a request", seconds()),
            batch_tokens: add(to, "batch_tokens", "New tokens in a pass", counts(15)),
            batch_sequences: add(to, "batch_sequences", "Sequences in a pass", counts(9)),
            tokens: add(to, "tokens", "Tokens of scored requests", Counter::default()),
            cached_tokens: add(to, "cached_tokens", "Those found in the cache", Counter::default()),
            verdicts: add(to, "verdicts", "Verdicts on last steps, by probe", Family::default()),
            scores: add(to, "score", "Scores of last steps, by probe", scores),
            gates: add(to, "gate_decisions", "What the policy decided", Family::default()),
            gates_by_key: add(to, "key_decisions", "Decisions, by key", Family::default()),
            disagreements: add(
                to,
                "shadow_disagreements",
                "Last steps where a shadow's verdict differed",
                Family::default(),
            ),
            registry,
        }
    }

    pub fn time_phase(&self, phase: &str, time: Duration) {
        self.phases.get_or_create(&vec![("phase", phase.into())]).observe(time.as_secs_f64());
    }

    pub fn time_request(&self, route: &str, key: Option<&str>, time: Duration) {
        let labels = vec![("route", route.into()), ("key", key.unwrap_or_default().into())];
        self.latencies.get_or_create(&labels).observe(time.as_secs_f64());
    }

    pub fn count_request(&self, route: &str, status: u16) {
        let labels = vec![("route", route.into()), ("status", status.to_string())];
        self.requests.get_or_create(&labels).inc();
    }

    pub fn count_reload(&self, what: &str, outcome: &str) {
        self.reloads.get_or_create(&vec![("what", what.into()), ("outcome", outcome.into())]).inc();
    }

    pub fn count_decision_by_key(&self, key: Option<&str>, decision: Permission) {
        let decision = serde_json::json!(decision).as_str().unwrap_or_default().to_owned();
        let labels = vec![("key", key.unwrap_or_default().into()), ("decision", decision)];
        self.gates_by_key.get_or_create(&labels).inc();
    }

    pub fn count_pass(&self, pass: Pass) {
        self.batch_tokens.observe(pass.tokens as f64);
        self.batch_sequences.observe(pass.sequences as f64);
    }

    pub fn count_assessment(&self, deciding: &Assessment, shadows: &[Assessment]) {
        self.tokens.inc_by(deciding.usage.tokens as u64);
        self.cached_tokens.inc_by(deciding.usage.cached_tokens as u64);
        self.count_gate(deciding.gate.reason.is_some(), deciding.gate.block);
        if !deciding.is_scored() {
            return;
        }
        let roles =
            [("deciding", deciding)].into_iter().chain(shadows.iter().map(|each| ("shadow", each)));
        for (role, Assessment { probe, last_step, .. }) in roles {
            // The encoder does not escape label values.
            let name = probe.name.replace(|c: char| c.is_control() || "\\\"".contains(c), "_");
            let mut labels = vec![("probe", name), ("role", role.into())];
            let verdict = last_step.judgement.verdict;
            self.scores.get_or_create(&labels).observe(last_step.judgement.score.into());
            if verdict != deciding.last_step.judgement.verdict {
                self.disagreements.get_or_create(&labels).inc();
            }
            labels.push(("verdict", verdict.to_string()));
            self.verdicts.get_or_create(&labels).inc();
        }
    }

    /// A gate that would block and does not is in report-only mode.
    pub fn count_gate(&self, would_block: bool, blocks: bool) {
        let decision = match (would_block, blocks) {
            (_, true) => "block",
            (true, false) => "would_block",
            (false, false) => "allow",
        };
        self.gates.get_or_create(&vec![("decision", decision.into())]).inc();
    }

    pub fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("writing to a string");
        text
    }
}
