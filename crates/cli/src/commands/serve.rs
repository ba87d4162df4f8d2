//! `tacit serve` runs the HTTP service.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::sync::Arc;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::BoolishValueParser;
use tacit_engine::{DEFAULT_PROBE, Rules, Scorer, Settings, open_probe};
use tacit_server::{Config, Histories, Keys, Level, Log, Source, Traces};
use tokio::net::TcpListener;

use crate::flags::{self, GateFlags, LimitFlags, PolicyFlags, RunFlags};
use crate::output::Status;
use crate::output::remedies::with_flags;
use crate::review::LogFlags;
use crate::system::signals;

/// More threads would only take cores from the backbone.
const TOKENISING_THREADS: usize = 8;

/// Score over HTTP. SIGHUP reloads the keys, the policy and the probes, and SIGTERM drains
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tacit serve --report-only --shadow-probe probes/candidate
  TACIT_API_KEY=secret tacit serve --host 0.0.0.0 --probe difanjiao/Agent-SIREN-Qwen3-4B")]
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
    /// A probe that scores every request for the metrics and the log, and decides nothing
    #[arg(
        long = "shadow-probe",
        env = "TACIT_SHADOW_PROBE",
        value_name = "PROBE",
        value_delimiter = ','
    )]
    shadows: Vec<String>,
    /// A copy of the probes' backbone, to load in its place
    #[arg(long, env = "TACIT_MODEL")]
    model: Option<String>,
    /// The lowest unsafe score of the first probe, unless a request sets one [default: its own]
    #[arg(long, env = "TACIT_THRESHOLD", value_parser = flags::share)]
    threshold: Option<f32>,
    /// A file with one API key a line; TACIT_API_KEY may hold another
    #[arg(long, env = "TACIT_API_KEY_FILE", value_name = "FILE")]
    api_key_file: Option<OsString>,
    /// Listen beyond this machine even though there is no API key
    #[arg(long, env = "TACIT_ALLOW_UNAUTHENTICATED", value_parser = BoolishValueParser::new())]
    allow_unauthenticated: bool,
    /// Redis or Valkey, where replicas share the conversations that LiteLLM sends
    #[arg(long, env = "TACIT_REDIS_URL", value_name = "URL", hide_env_values = true)]
    redis_url: Option<String>,
    /// An OTLP/HTTP collector to send spans to [default: as the OTEL_ variables say]
    #[arg(long, env = "TACIT_OTLP_ENDPOINT", value_name = "URL")]
    otlp_endpoint: Option<String>,
    /// error, info, or debug to log health checks too
    #[arg(long, env = "TACIT_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: Level,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    decisions: LogFlags,
    #[command(flatten)]
    policy: PolicyFlags,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    run: RunFlags,
}

/// Reads the files and probes that the flags name, at the start and at each reload.
struct FlagSource {
    args: Args,
    settings: Settings,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let mut config = self.config()?;
        let mut settings = self.gate.apply(self.run.settings());
        settings.is_service = true;
        self.limits.apply(&mut config.limits, &mut settings);
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.max_blocking_threads(TOKENISING_THREADS).enable_all().build()?;
        runtime.block_on(async {
            let reloads = signals::reloads()?;
            let shutdown = signals::shutdown()?;
            let listener = self.listen().await?;
            let source = FlagSource { args: self, settings };
            tacit_server::serve(listener, config, source, reloads, shutdown).await?;
            Ok(Status::Handled)
        })
    }

    fn config(&self) -> Result<Config> {
        let mut config = Config::default();
        config.log = Log::new(self.log_level);
        config.decision_sink = self.decisions.open()?.map(|log| Arc::new(log) as _);
        if let Some(url) = &self.redis_url {
            config.histories =
                Histories::in_redis(url).map_err(|problem| anyhow!("--redis-url: {problem}"))?;
        }
        config.traces = Traces::from_environment(self.otlp_endpoint.as_deref())
            .map_err(|problem| anyhow!("--otlp-endpoint, or its OTEL_ variable: {problem}"))?;
        Ok(config)
    }

    fn keys(&self) -> Result<Keys> {
        let mut keys = Keys::default();
        if let Some(path) = &self.api_key_file {
            ensure!(!path.is_empty(), "TACIT_API_KEY_FILE is empty; name a file, or unset it");
            let bytes =
                fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            let text = tacit_trajectory::decode_text(&bytes).unwrap_or_default();
            let added = keys.add_lines(&String::from_utf8_lossy(&text));
            added.map_err(|problem| anyhow!("{}: {problem}", path.display()))?;
        }
        if let Some(key) = env::var_os("TACIT_API_KEY") {
            keys.add_lines(&key.to_string_lossy())
                .map_err(|problem| anyhow!("TACIT_API_KEY: {problem}"))?;
        }
        Ok(keys)
    }

    fn scorer(&self, earlier: Option<&Scorer>, settings: &Settings) -> Result<Scorer> {
        let open =
            |names: &[String]| names.iter().map(|name| open_probe(name)).collect::<Result<_, _>>();
        let mut probes: Vec<_> = open(&self.probes)?;
        let shadows = open(&self.shadows)?;
        if let Some(threshold) = self.threshold {
            probes[0] = probes[0].clone().with_threshold(threshold);
        }
        Ok(Scorer::load_after(earlier, probes, shadows, self.model.as_deref(), settings)?)
    }

    async fn listen(&self) -> Result<TcpListener> {
        let Self { host, port, .. } = self;
        let keys = self.keys()?;
        let listener = TcpListener::bind((host.as_str(), *port)).await;
        let listener = listener.with_context(|| format!("cannot listen on {host}, port {port}"))?;
        check_exposure(listener.local_addr()?, !keys.is_empty() || self.allow_unauthenticated)?;
        Ok(listener)
    }
}

fn check_exposure(address: SocketAddr, may_be_public: bool) -> Result<()> {
    ensure!(
        address.ip().is_loopback() || may_be_public,
        "anyone who can reach {address} could call it; set TACIT_API_KEY or --api-key-file, or pass \
         --allow-unauthenticated"
    );
    Ok(())
}

impl Source for FlagSource {
    fn keys(&self) -> Result<Keys, String> {
        self.args.keys().map_err(|error| format!("{error:#}"))
    }

    fn rules(&self) -> Option<Result<Rules, String>> {
        self.args.policy.read().map_err(|error| format!("{error:#}")).transpose()
    }

    fn scorer(&self, earlier: Option<&Scorer>) -> Result<Scorer, String> {
        self.args.scorer(earlier, &self.settings).map_err(|error| with_flags(&format!("{error:#}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_is_open_without_a_key_or_the_flag() {
        let is_allowed = |address: &str, may| check_exposure(address.parse().unwrap(), may).is_ok();
        let addresses = ["127.0.0.1:1", "[::1]:1", "0.0.0.0:1", "[::]:1"];
        assert_eq!(addresses.map(|each| is_allowed(each, false)), [true, true, false, false]);
        assert!(is_allowed("0.0.0.0:1", true));
    }
}
