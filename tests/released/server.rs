//! All that `tacit-server` exported.

use std::fmt::Debug;
use std::io;
use std::str::FromStr;

use futures::{Stream, future, stream};
use schemars::JsonSchema;
use serde::Serialize;
use tacit_engine::Scorer;
use tacit_server::{Config, Histories, Keys, Level, Limits, Log, Source, Traces, serve};
use tokio::net::TcpListener;

use crate::resolves_to;

implements!(Config, Histories, Log, Traces: Default);
implements!(Keys: Clone + Debug + Default);
implements!(Level: Copy + Debug + Ord + Serialize + FromStr<Err = &'static str>);
implements!(Limits: Copy + Debug + Default + Serialize + JsonSchema);
implements!(Box<dyn Source>: 'static);

fields! { Config { limits: Limits, histories: Histories, log: Log, traces: Traces } }
fields! { Limits {
    max_body_bytes: usize, max_json_values: usize, max_batch: usize, max_in_flight: usize,
    max_queued_tokens: usize, deadline_ms: u64, read_timeout_ms: u64,
} }

fn levels(level: Level) -> [Level; 3] {
    use Level::*;
    match level {
        Error | Info | Debug => [Error, Info, Debug],
    }
}

/// A source of the scorer that its function loads, with one key.
pub struct OneKey(pub fn() -> Scorer);

impl Source for OneKey {
    fn keys(&self) -> Result<Keys, String> {
        let mut keys = Keys::default();
        keys.add_lines("test-key")?;
        Ok(keys)
    }

    fn scorer(&self, _earlier: Option<&Scorer>) -> Result<Scorer, String> {
        Ok(self.0())
    }
}

fn functions() {
    let _: fn(&str) -> Result<Histories, &'static str> = Histories::in_redis;
    let _: fn(&mut Keys, &str) -> Result<(), String> = Keys::add_lines;
    let _: fn(&Keys) -> bool = Keys::is_empty;
    let _: fn(Level) -> Log = Log::new;
    let _: fn(&str) -> Result<Traces, String> = Traces::exported_to;
}

fn generic_functions<S: Source, R: Stream<Item = ()>, F: Future<Output = ()>>() {
    let _: fn(TcpListener, Config, S, R, F) -> _ = serve;
}

fn async_functions(listener: TcpListener, config: Config, source: OneKey) {
    resolves_to::<io::Result<()>>(serve(
        listener,
        config,
        source,
        stream::empty(),
        future::ready(()),
    ));
}
