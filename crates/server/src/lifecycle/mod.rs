//! The life of a service: starting, reloading, draining, and ending when its engine stops.

mod connections;
mod source;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, Stream, StreamExt, future};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::Notify;

pub use self::source::Source;
use self::source::load_scorer;
use crate::state::{Config, Service};
use crate::telemetry::Level;

/// How long a service whose engine has stopped reports that it is not ready, before it ends.
const EXIT_DELAY: Duration = Duration::from_secs(5);

/// Serves until `shutdown`, and then finishes the requests in flight.
///
/// Each item of `reloads` loads the keys, the policy and the probes again. Any of the three that
/// fails to load keeps its old value.
///
/// # Errors
///
/// Fails if the first load does, or if the engine stops, as it does when its device dies.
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
    let address = listener.local_addr()?;
    service.log.write(Level::Info, &format!("Listening on http://{address}"), json!({}));

    // Probes reload separately, so that a bad probe or a slow download cannot keep a revoked key
    // valid.
    let probes_are_due = Notify::new();
    let reload_keys_and_rules = reloads.for_each(|()| {
        service.record_reload("keys", source.keys().map(|keys| service.set_keys(keys)));
        if let Some(rules) = source.rules() {
            service.record_reload("policy", rules.and_then(|rules| service.set_rules(rules)));
        }
        probes_are_due.notify_one();
        future::ready(())
    });
    let load_probes = async {
        load_scorer(&service, &source).await.map_err(io::Error::other)?;
        loop {
            probes_are_due.notified().await;
            service.record_reload("probes", load_scorer(&service, &source).await);
        }
    };
    let served = tokio::select! {
        () = connections::accept(listener, &service, shutdown) => Ok(()),
        () = reload_keys_and_rules.then(|()| future::pending()) => Ok(()),
        failed = load_probes => failed,
        error = wait_for_engine_failure(&service) => Err(error),
    };
    service.traces.flush();
    service.log.flush();
    served
}

/// Only a new process gets a dead device back, so the service ends and lets its supervisor restart
/// it.
async fn wait_for_engine_failure(service: &Service) -> io::Error {
    while !service.engine_has_stopped() {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    let problem = "the engine has stopped, perhaps as its device failed";
    service.log.write(Level::Error, &format!("Ending, since {problem}"), json!({}));
    tokio::time::sleep(EXIT_DELAY).await;
    io::Error::other(problem)
}
