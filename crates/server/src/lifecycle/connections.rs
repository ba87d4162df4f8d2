//! Accepts connections, times out slow clients, and drains at shutdown.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::time;

use crate::routes;
use crate::state::Service;
use crate::telemetry::Level;

/// Returns once `shutdown` has come and the requests in flight have been answered.
pub async fn accept(
    listener: TcpListener,
    service: &Arc<Service>,
    shutdown: impl Future<Output = ()>,
) {
    let router = TowerToHyperService::new(routes::router(Arc::clone(service)));
    let read_timeout = Duration::from_millis(service.limits.read_timeout_ms);
    let connections = GracefulShutdown::new();
    let mut shutdown = pin!(shutdown);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(read_timeout);
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut shutdown => break,
        };
        match accepted {
            Ok((stream, _)) => {
                _ = stream.set_nodelay(true);
                // Ends a connection whose client has stopped reading its answer.
                #[cfg(target_os = "linux")]
                socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(read_timeout)).ok();
                tokio::spawn(
                    connections.watch(http.serve_connection(TokioIo::new(stream), router.clone())),
                );
            }
            // Most often there are too many open files, which only waiting cures.
            Err(error) => {
                service.log.write(Level::Error, &format!("Cannot accept: {error}"), json!({}));
                time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    service.log.write(Level::Info, "Draining", json!({"in_flight": service.in_flight.total()}));
    let longest = read_timeout.saturating_add(Duration::from_millis(service.limits.deadline_ms));
    _ = time::timeout(longest, connections.shutdown()).await;
}
