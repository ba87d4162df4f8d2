//! The HTTP service.
//!
//! [`serve`] answers liveness checks at once, and the rest when its scorer has loaded. There is no
//! model arithmetic here, and neither trajectories nor keys are ever logged.

mod admission;
mod backlog;
mod histories;
mod keys;
mod limits;
mod listen;
mod log;
mod metrics;
mod observe;
mod openapi;
mod quota;
mod refusal;
mod routes;
mod scoring;
mod service;
mod traces;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, Stream, StreamExt, future};
use serde_json::json;
use tacit_engine::{Assessment, Rules, Scorer};
use tacit_trajectory::Json;
use tokio::net::TcpListener;
use tokio::sync::{Notify, oneshot};

pub use crate::histories::Histories;
pub use crate::keys::Keys;
pub use crate::limits::Limits;
pub use crate::log::{Level, Log};
use crate::service::Service;
pub use crate::traces::Traces;

/// How long a service whose engine has stopped says that it is not ready, before it ends.
const LAST_WORDS: Duration = Duration::from_secs(5);

/// Where keys, the policy and probes come from, at the start and again at each reload.
pub trait Source: Send + Sync + 'static {
    fn keys(&self) -> Result<Keys, String>;

    /// `None` if there is no policy file.
    fn rules(&self) -> Option<Result<Rules, String>> {
        None
    }

    /// `earlier` is the scorer that this one will replace.
    fn scorer(&self, earlier: Option<&Scorer>) -> Result<Scorer, String>;
}

/// Where decisions are kept for review. Unlike the log, it is given users' text.
pub trait Decisions: Send + Sync + 'static {
    /// `abridged` is [`tacit_engine::Request::abridged`]. This may block.
    fn keep(&self, abridged: &Json, assessment: &Assessment) -> Result<(), String>;
}

/// All that a service is made of, but for what its [`Source`] gives.
#[derive(Default)]
#[non_exhaustive]
pub struct Config {
    pub limits: Limits,
    pub histories: Histories,
    pub log: Log,
    pub traces: Traces,
    pub decisions: Option<Arc<dyn Decisions>>,
}

/// Serves until `shutdown`, then finishes the requests in flight. Stops at once if the first load
/// fails. Each item of `reloads` loads the keys, the policy and the probes anew, and keeps the
/// old one of any that fails. If the engine stops, as when its device dies, this ends with an error.
pub async fn serve(
    listener: TcpListener,
    config: Config,
    source: impl Source,
    reloads: impl Stream<Item = ()>,
    shutdown: impl Future<Output = ()>,
) -> io::Result<()> {
    let source = Arc::new(source);
    let service = Arc::new(Service::new(config, source.keys().map_err(io::Error::other)?));
    if let Some(rules) = source.rules() {
        rules.and_then(|rules| service.set_rules(rules)).map_err(io::Error::other)?;
    }
    service.log.write(
        Level::Info,
        &format!("Listening on http://{}", listener.local_addr()?),
        json!({}),
    );
    // Apart, so that neither a bad probe nor a slow download can keep a revoked key alive.
    let probes_are_due = Notify::new();
    let keys = reloads.for_each(|()| {
        service.note_reload("keys", source.keys().map(|keys| service.set_keys(keys)));
        if let Some(rules) = source.rules() {
            service.note_reload("policy", rules.and_then(|rules| service.set_rules(rules)));
        }
        probes_are_due.notify_one();
        future::ready(())
    });
    let probes = async {
        load(&service, &source).await.map_err(io::Error::other)?;
        loop {
            probes_are_due.notified().await;
            service.note_reload("probes", load(&service, &source).await);
        }
    };
    let served = tokio::select! {
        () = listen::accept(listener, &service, shutdown) => Ok(()),
        () = keys.then(|()| future::pending()) => Ok(()),
        failed = probes => failed,
        stopped = watch(&service) => Err(stopped),
    };
    service.traces.flush();
    service.log.flush();
    served
}

/// Only a new process gets a dead device back, so a supervisor must be made to start one.
async fn watch(service: &Service) -> io::Error {
    while !service.has_stopped() {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    let problem = "the engine has stopped, perhaps as its device failed";
    service.log.write(Level::Error, &format!("Ending, since {problem}"), json!({}));
    tokio::time::sleep(LAST_WORDS).await;
    io::Error::other(problem)
}

async fn load(service: &Service, source: &Arc<impl Source>) -> Result<(), String> {
    let (earlier, source) = (service.scorer().ok(), Arc::clone(source));
    // A plain thread, since the runtime would wait for one of its own before it let the process end.
    let (sender, loaded) = oneshot::channel();
    std::thread::spawn(move || _ = sender.send(source.scorer(earlier.as_deref())));
    let scorer = loaded.await.map_err(|_| "loading stopped unexpectedly")??;
    scorer.check_rules(&service.rules()).map_err(|error| error.to_string())?;
    service.set_scorer(scorer);
    Ok(())
}
