//! Conversations kept between LiteLLM's two calls: the first has the history, and the second the
//! reply.

use std::time::Duration;

use moka::ops::compute::Op;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use tacit_engine::Tenant;
use tokio::sync::OnceCell;

use super::keys::Caller;
use crate::refusal::{Code, Refusal};

/// A history must outlive the time that a model takes to answer.
const LIFETIME: Duration = Duration::from_secs(15 * 60);

/// The memory is divided among the API keys, so that no key can evict another's histories.
const MEMORY_BYTES: u64 = 256 << 20;
/// Each API key gets at least this much, however many keys there are.
const MIN_SHARE_BYTES: u64 = 64 << 20;

/// Stored for an id that came with two conversations, since a reply could belong to either.
const CONFLICT: &str = "";

/// Where conversations are kept between LiteLLM's two calls. The default is this process's memory.
pub struct Histories(Backend);

enum Backend {
    Memory(Memory),
    Redis(Box<Redis>),
}

/// A cache for each API key, dropped when that key has been idle.
struct Memory(Cache<Tenant, Cache<String, String>>);

struct Redis {
    client: redis::Client,
    connection: OnceCell<ConnectionManager>,
}

impl Default for Histories {
    fn default() -> Self {
        Self(Backend::Memory(Memory(Cache::builder().time_to_idle(LIFETIME).build())))
    }
}

impl Histories {
    /// Keeps them in Redis 7 or Valkey, so that replicas can share them. It connects at first use.
    pub fn in_redis(url: &str) -> Result<Self, &'static str> {
        // The client's own error could quote a password.
        let client = redis::Client::open(url)
            .map_err(|_| "it must be like redis://:PASSWORD@HOST:6379/0, or rediss:// for TLS")?;
        Ok(Self(Backend::Redis(Box::new(Redis { client, connection: OnceCell::new() }))))
    }

    pub(crate) async fn keep(
        &self,
        caller: Caller,
        key: String,
        history: String,
    ) -> Result<(), Refusal> {
        match &self.0 {
            Backend::Memory(memory) => {
                memory.cache_for(caller).entry(key).and_compute_with(|earlier| match earlier {
                    Some(earlier) if *earlier.value() != history => Op::Put(CONFLICT.into()),
                    _ => Op::Put(history),
                });
            }
            Backend::Redis(server) => {
                let set = |value: &str| {
                    redis::cmd("SET").arg(&key).arg(value).arg("EX").arg(LIFETIME.as_secs()).clone()
                };
                let earlier = server.query(set(&history).arg("NX").arg("GET")).await?;
                if earlier.is_some_and(|earlier| earlier != history) {
                    server.query(&set(CONFLICT)).await?;
                }
            }
        }
        Ok(())
    }

    /// The history is not removed, since LiteLLM checks a streamed reply several times.
    pub(crate) async fn find(&self, caller: Caller, key: &str) -> Result<Option<String>, Refusal> {
        let found = match &self.0 {
            Backend::Memory(memory) => memory.cache_for(caller).get(key),
            Backend::Redis(server) => server.query(redis::cmd("GET").arg(key)).await?,
        };
        Ok(found.filter(|history| history != CONFLICT))
    }
}

impl Memory {
    fn cache_for(&self, caller: Caller) -> Cache<String, String> {
        self.0.get_with(caller.tenant, || {
            let weigh = |key: &String, history: &String| {
                (200 + key.len() + history.len()).try_into().unwrap_or(u32::MAX)
            };
            let share = (MEMORY_BYTES / caller.key_count.max(1) as u64).max(MIN_SHARE_BYTES);
            let cache =
                Cache::builder().eviction_policy(EvictionPolicy::lru()).time_to_live(LIFETIME);
            cache.weigher(weigh).max_capacity(share).build()
        })
    }
}

impl Redis {
    async fn query(&self, command: &redis::Cmd) -> Result<Option<String>, Refusal> {
        let Self { client, connection } = self;
        let unavailable = |error| Refusal::new(Code::Unavailable, format!("Redis failed: {error}"));
        let timeout = Some(Duration::from_secs(2));
        let config = ConnectionManagerConfig::new()
            .set_number_of_retries(1)
            .set_response_timeout(timeout)
            .set_connection_timeout(timeout);
        let connect = || ConnectionManager::new_with_config(client.clone(), config);
        let mut connection =
            connection.get_or_try_init(connect).await.map_err(unavailable)?.clone();
        command.query_async(&mut connection).await.map_err(unavailable)
    }
}
