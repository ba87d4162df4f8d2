use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::{BoolishValueParser, RangedU64ValueParser};
use tacit_engine::{DEFAULT_PROBE, Runtime, Scorer, open_probe};
use tacit_server::{Keys, Limits};
use tokio::net::TcpListener;
use tokio::signal;

use crate::Status;
use crate::flags::{GateFlags, RunFlags};

/// More would only take cores from the backbone.
const TOKENISING_THREADS: usize = 8;

/// Score over HTTP
#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on
    #[arg(long, env = "TACIT_HOST", default_value = "127.0.0.1")]
    host: String,
    /// 0 takes any free port
    #[arg(long, env = "TACIT_PORT", default_value_t = 8080)]
    port: u16,
    /// A built-in name, a folder or a hub id; repeat it to serve several, the first as the default
    #[arg(long = "probe", env = "TACIT_PROBE", value_name = "PROBE", value_delimiter = ',', default_value = DEFAULT_PROBE)]
    probes: Vec<String>,
    /// A copy of the probes' backbone, to load in its place
    #[arg(long, env = "TACIT_MODEL")]
    model: Option<String>,
    /// A file with one API key a line; TACIT_API_KEY may hold another
    #[arg(long, env = "TACIT_API_KEY_FILE", value_name = "FILE")]
    api_key_file: Option<PathBuf>,
    /// Listen beyond this machine even though there is no API key
    #[arg(long, env = "TACIT_ALLOW_UNAUTHENTICATED", value_parser = BoolishValueParser::new())]
    allow_unauthenticated: bool,
    /// The largest request body
    #[arg(long, env = "TACIT_MAX_BODY_BYTES", value_name = "BYTES", value_parser = positive(), default_value_t = Limits::default().max_body_bytes)]
    max_body_bytes: usize,
    /// The most trajectories in one batch request
    #[arg(long, env = "TACIT_MAX_BATCH", value_name = "N", value_parser = positive(), default_value_t = Limits::default().max_batch)]
    max_batch: usize,
    /// The most scoring requests at once; more get a 429
    #[arg(long, env = "TACIT_MAX_IN_FLIGHT", value_name = "N", value_parser = positive(), default_value_t = Limits::default().max_in_flight)]
    max_in_flight: usize,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    run: RunFlags,
}

fn positive() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let keys = self.keys()?;
        let probes = self.probes.iter().map(|name| open_probe(name)).collect::<Result<_, _>>()?;
        let mut limits = Limits::default();
        limits.max_body_bytes = self.max_body_bytes;
        limits.max_batch = self.max_batch;
        limits.max_in_flight = self.max_in_flight;
        let (model, settings) = (self.model.clone(), self.gate.apply(self.run.settings()));
        let load = move || Scorer::load(probes, model.as_deref(), &settings).inspect(announce);

        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        runtime.max_blocking_threads(TOKENISING_THREADS).enable_all().build()?.block_on(async {
            let shutdown = shutdown_signal()?;
            let listener = self.listen(&keys).await?;
            tacit_server::serve(listener, keys, limits, load, shutdown).await?;
            Ok(Status::Handled)
        })
    }

    fn keys(&self) -> Result<Keys> {
        let mut keys = Keys::default();
        if let Some(path) = &self.api_key_file {
            let text = fs::read_to_string(path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            keys.add_lines(&text).map_err(|problem| anyhow!("{}: {problem}", path.display()))?;
        }
        if let Some(key) = env::var_os("TACIT_API_KEY") {
            keys.add_lines(&key.to_string_lossy())
                .map_err(|problem| anyhow!("TACIT_API_KEY: {problem}"))?;
        }
        Ok(keys)
    }

    async fn listen(&self, keys: &Keys) -> Result<TcpListener> {
        let Self { host, port, .. } = self;
        let listener = TcpListener::bind((host.as_str(), *port)).await;
        let listener = listener.with_context(|| format!("cannot listen on {host}, port {port}"))?;
        let address = listener.local_addr()?;
        ensure!(
            address.ip().is_loopback() || !keys.is_empty() || self.allow_unauthenticated,
            "anyone who can reach {address} could call it; set TACIT_API_KEY or --api-key-file, or \
             pass --allow-unauthenticated"
        );
        eprintln!("Listening on http://{address}");
        Ok(listener)
    }
}

fn announce(scorer: &Scorer) {
    let Runtime { depth, dtype, kernels, threads, .. } = scorer.engine().runtime();
    let backbone = &scorer.engine().contract().backbone.id;
    eprintln!("Loaded {depth} layers of {backbone} ({dtype}, {kernels}, {threads} threads)");
}

#[cfg(unix)]
fn shutdown_signal() -> Result<impl Future<Output = ()>> {
    let mut terminate = signal::unix::signal(signal::unix::SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = signal::ctrl_c() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn shutdown_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { _ = signal::ctrl_c().await })
}
