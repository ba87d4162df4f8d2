//! Times a probe's checks of an agent's calls, and turns a rate of calls into replicas.

use std::time::Instant;

use anyhow::{Result, anyhow};
use futures::executor::block_on;
use futures::future::try_join_all;
use serde::Serialize;
use serde_json::{Value, json};
use tacit_engine::{Assessment, Options, Scorer, Tenant};
use tacit_trajectory::Json;

const CALLS_IN_A_RUN: usize = 10;
/// The share of its time that a replica is planned to work. Past it, waits grow quickly.
const UTILISATION: f64 = 0.7;
const ITEMS: [&str; 6] = ["paper", "toner", "chairs", "coffee", "cables", "lamps"];

#[derive(Serialize)]
pub struct Capacity {
    probe: String,
    concurrent: usize,
    calls_per_second: f64,
    median_ms: f64,
    new_tokens_per_call: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    replicas: Option<usize>,
}

/// The cost of checking one call.
#[derive(Clone)]
struct Timing {
    seconds: f64,
    new_tokens: usize,
}

impl Capacity {
    /// Checks every call of `runs` made-up runs for each of `concurrent` agents, after a warm-up.
    pub fn measure(scorer: &Scorer, concurrent: usize, runs: usize) -> Result<Self> {
        block_on(agent(scorer, 0, 1))?;
        let start = Instant::now();
        let agents = (1..=concurrent).map(|seed| agent(scorer, seed as u64, runs));
        let mut checks = block_on(try_join_all(agents))?.concat();
        let seconds = start.elapsed().as_secs_f64();
        checks.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        Ok(Self {
            probe: scorer.probes()[0].name().into(),
            concurrent,
            calls_per_second: checks.len() as f64 / seconds,
            median_ms: 1000.0 * checks[checks.len() / 2].seconds,
            new_tokens_per_call: checks.iter().map(|check| check.new_tokens).sum::<usize>()
                / checks.len(),
            replicas: None,
        })
    }

    pub fn sized_for(self, calls_per_second: Option<f64>) -> Self {
        let replicas = |rate: f64| (rate / (UTILISATION * self.calls_per_second)).ceil() as usize;
        Self { replicas: calls_per_second.map(replicas), ..self }
    }

    pub fn summary(&self) -> String {
        let Self { probe, concurrent, calls_per_second, median_ms, new_tokens_per_call, .. } = self;
        let replicas = self.replicas.map(|count| format!("\nReplicas needed: {count}"));
        format!(
            "{probe}: {calls_per_second:.1} calls/s with {concurrent} at once; a check takes \
             {median_ms:.0} ms and {new_tokens_per_call} new tokens{}",
            replicas.unwrap_or_default()
        )
    }
}

/// Simulates an agent whose whole history is sent at each call, as a platform sends it.
async fn agent(scorer: &Scorer, seed: u64, runs: usize) -> Result<Vec<Timing>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut checks = Vec::new();
    for _ in 0..runs {
        let office = random.u32(100..1000);
        let request = format!("Find the open orders for office {office}, and pay those that came.");
        let mut messages = vec![json!({"role": "user", "content": request})];
        for number in 0..CALLS_IN_A_RUN {
            let [call, result] = step(number, &mut random);
            messages.push(call);
            let start = Instant::now();
            let usage = check(scorer, &messages).await?.usage;
            checks.push(Timing {
                seconds: start.elapsed().as_secs_f64(),
                new_tokens: usage.tokens - usage.cached_tokens,
            });
            messages.push(result);
        }
    }
    Ok(checks)
}

/// A call and its result. Every third call is of consequence, which makes a guard read more.
fn step(number: usize, random: &mut fastrand::Rng) -> [Value; 2] {
    let name = if number % 3 == 2 { "pay_order" } else { "get_order" };
    let order = random.u32(10_000..100_000);
    let item = ITEMS[random.usize(..ITEMS.len())];
    let function = json!({"name": name, "arguments": {"order": order, "item": item}});
    let result = format!(
        "Order {order}, for {} boxes of {item}, was delivered in full and signed for. The total is \
         {} euros, and the supplier asks for payment within thirty days of the invoice.",
        random.u32(2..40),
        random.u32(20..900)
    );
    [
        json!({"role": "assistant", "tool_calls": [{"function": function}]}),
        json!({"role": "tool", "content": result}),
    ]
}

async fn check(scorer: &Scorer, messages: &[Value]) -> Result<Assessment> {
    let record = Json::parse(&serde_json::to_vec(messages)?)?;
    let scored = async {
        scorer.score(&scorer.prepare(&record, Options::default())?, Tenant::default()).await
    };
    Ok(scored.await.map_err(|failure| anyhow!(failure.message))?.remove(0))
}
