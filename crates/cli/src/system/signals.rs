//! The signals that a service answers to.

use std::io;

use futures::{Stream, stream};
use tokio::signal;

#[cfg(unix)]
pub fn shutdown() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal::unix::signal(signal::unix::SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = signal::ctrl_c() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(unix)]
pub fn reloads() -> io::Result<impl Stream<Item = ()>> {
    let mut hangup = signal::unix::signal(signal::unix::SignalKind::hangup())?;
    Ok(stream::poll_fn(move |context| hangup.poll_recv(context)))
}

#[cfg(not(unix))]
pub fn shutdown() -> io::Result<impl Future<Output = ()>> {
    Ok(async { _ = signal::ctrl_c().await })
}

#[cfg(not(unix))]
pub fn reloads() -> io::Result<impl Stream<Item = ()>> {
    Ok(stream::empty())
}
