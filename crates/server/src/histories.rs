//! Conversations kept between LiteLLM's two calls, since it never sends one with its pending call.

use std::time::Duration;

use moka::ops::compute::Op;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use tacit_engine::Tenant;
use tokio::sync::OnceCell;

use crate::refusal::Refusal;
use crate::service::Caller;

/// Longer than a model takes to answer.
const LIFETIME: Duration = Duration::from_secs(15 * 60);

/// Divided among the keys, so that none can push out another's, but never below the least share.
const MEMORY_BYTES: u64 = 256 << 20;
const LEAST_SHARE_BYTES: u64 = 64 << 20;

/// Stands for an id that came with two conversations. Either could be the one that a call follows.
const CONFLICT: &str = "";

/// In memory by default.
pub struct Histories(Store);

enum Store {
    Memory(Memory),
    Redis(Box<Redis>),
}

/// A cache for each key, dropped when that key has been idle.
struct Memory(Cache<Tenant, Cache<String, String>>);

struct Redis {
    client: redis::Client,
    connection: OnceCell<ConnectionManager>,
}

impl Default for Histories {
    fn default() -> Self {
        Self(Store::Memory(Memory(Cache::builder().time_to_idle(LIFETIME).build())))
    }
}

impl Histories {
    /// In Redis 7 or Valkey, for several replicas. It connects when first needed.
    pub fn in_redis(url: &str) -> Result<Self, &'static str> {
        // The client's own error could quote a password.
        let client = redis::Client::open(url)
            .map_err(|_| "it must be like redis://:PASSWORD@HOST:6379/0, or rediss:// for TLS")?;
        Ok(Self(Store::Redis(Box::new(Redis { client, connection: OnceCell::new() }))))
    }

    pub(crate) async fn keep(
        &self,
        caller: Caller,
        key: String,
        history: String,
    ) -> Result<(), Refusal> {
        match &self.0 {
            Store::Memory(memory) => {
                memory.of(caller).entry(key).and_compute_with(|earlier| match earlier {
                    Some(earlier) if *earlier.value() != history => Op::Put(CONFLICT.into()),
                    _ => Op::Put(history),
                });
            }
            Store::Redis(server) => {
                let set = |value: &str| {
                    redis::cmd("SET").arg(&key).arg(value).arg("EX").arg(LIFETIME.as_secs()).clone()
                };
                if server
                    .ask(set(&history).arg("NX").arg("GET"))
                    .await?
                    .is_some_and(|earlier| earlier != history)
                {
                    server.ask(&set(CONFLICT)).await?;
                }
            }
        }
        Ok(())
    }

    /// It stays, since a stream is checked again and again.
    pub(crate) async fn find(&self, caller: Caller, key: &str) -> Result<Option<String>, Refusal> {
        let found = match &self.0 {
            Store::Memory(memory) => memory.of(caller).get(key),
            Store::Redis(server) => server.ask(redis::cmd("GET").arg(key)).await?,
        };
        Ok(found.filter(|history| history != CONFLICT))
    }
}

impl Memory {
    fn of(&self, caller: Caller) -> Cache<String, String> {
        self.0.get_with(caller.tenant, || {
            let weigh = |key: &String, history: &String| {
                (200 + key.len() + history.len()).try_into().unwrap_or(u32::MAX)
            };
            let share = (MEMORY_BYTES / caller.keys.max(1) as u64).max(LEAST_SHARE_BYTES);
            let cache =
                Cache::builder().eviction_policy(EvictionPolicy::lru()).time_to_live(LIFETIME);
            cache.weigher(weigh).max_capacity(share).build()
        })
    }
}

impl Redis {
    async fn ask(&self, command: &redis::Cmd) -> Result<Option<String>, Refusal> {
        let Self { client, connection } = self;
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
