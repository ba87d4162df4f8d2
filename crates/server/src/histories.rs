//! Conversations kept between LiteLLM's two calls, since it never sends one with its pending call.

use std::time::Duration;

use moka::ops::compute::Op;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use tokio::sync::OnceCell;

use crate::refusal::Refusal;

/// Longer than a model takes to answer.
const LIFETIME: Duration = Duration::from_secs(15 * 60);
const MEMORY_BYTES: u64 = 256 << 20;

/// Stands for an id that came with two conversations. Either could be the one that a call follows.
const CONFLICT: &str = "";

/// In memory by default.
pub struct Histories(Store);

enum Store {
    Memory(Cache<String, String>),
    Redis(redis::Client, OnceCell<ConnectionManager>),
}

impl Default for Histories {
    fn default() -> Self {
        let weigh = |key: &String, history: &String| {
            (200 + key.len() + history.len()).try_into().unwrap_or(u32::MAX)
        };
        let cache = Cache::builder().eviction_policy(EvictionPolicy::lru()).time_to_live(LIFETIME);
        Self(Store::Memory(cache.weigher(weigh).max_capacity(MEMORY_BYTES).build()))
    }
}

impl Histories {
    /// In Redis 7 or Valkey, for several replicas. It connects when first needed.
    pub fn in_redis(url: &str) -> Result<Self, &'static str> {
        // The client's own error could quote a password.
        let client = redis::Client::open(url)
            .map_err(|_| "it must be like redis://:PASSWORD@HOST:6379/0")?;
        Ok(Self(Store::Redis(client, OnceCell::new())))
    }

    pub(crate) async fn keep(&self, key: String, history: String) -> Result<(), Refusal> {
        match &self.0 {
            Store::Memory(cache) => {
                cache.entry(key).and_compute_with(|earlier| match earlier {
                    Some(earlier) if *earlier.value() != history => Op::Put(CONFLICT.into()),
                    _ => Op::Put(history),
                });
            }
            Store::Redis(..) => {
                let set = |value: &str| {
                    redis::cmd("SET").arg(&key).arg(value).arg("EX").arg(LIFETIME.as_secs()).clone()
                };
                if self
                    .ask(set(&history).arg("NX").arg("GET"))
                    .await?
                    .is_some_and(|earlier| earlier != history)
                {
                    self.ask(&set(CONFLICT)).await?;
                }
            }
        }
        Ok(())
    }

    /// It stays, since a stream is checked again and again.
    pub(crate) async fn find(&self, key: &str) -> Result<Option<String>, Refusal> {
        let found = match &self.0 {
            Store::Memory(cache) => cache.get(key),
            Store::Redis(..) => self.ask(redis::cmd("GET").arg(key)).await?,
        };
        Ok(found.filter(|history| history != CONFLICT))
    }

    async fn ask(&self, command: &redis::Cmd) -> Result<Option<String>, Refusal> {
        let Store::Redis(client, connection) = &self.0 else { return Ok(None) };
        let unavailable = |error| Refusal::new("unavailable", format!("Redis failed: {error}"));
        let patience = Some(Duration::from_secs(2));
        let config = ConnectionManagerConfig::new()
            .set_number_of_retries(1)
            .set_response_timeout(patience)
            .set_connection_timeout(patience);
        let connect = || ConnectionManager::new_with_config(client.clone(), config);
        let mut connection =
            connection.get_or_try_init(connect).await.map_err(unavailable)?.clone();
        command.query_async(&mut connection).await.map_err(unavailable)
    }
}
