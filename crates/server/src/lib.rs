//! Tacit's HTTP service, for a program that embeds it. `tacit serve` is one such program.
//!
//! [`serve`] takes a [`Config`], which is fixed at the start, and a [`Source`], which loads the API
//! [`Keys`], the policy and the probes, and loads them again at each reload. Liveness checks are
//! answered at once, and the other routes when the probes have loaded. The crate does no model
//! arithmetic, and never logs a trajectory or a key.
//!
//! # Example
//!
//! This serves one probe on a free loopback port, waits until it is ready, and shuts down.
//!
//! ```
//! use std::io::{Read, Write};
//! use std::net::{SocketAddr, TcpStream};
//!
//! use tacit_engine::{Scorer, Settings, open_probe};
//! use tacit_server::{Config, Keys, Source, serve};
//!
//! const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures");
//!
//! struct TinyProbe;
//!
//! impl Source for TinyProbe {
//!     fn keys(&self) -> Result<Keys, String> {
//!         let mut keys = Keys::default();
//!         keys.add_lines("example-key")?;
//!         Ok(keys)
//!     }
//!
//!     fn scorer(&self, _earlier: Option<&Scorer>) -> Result<Scorer, String> {
//!         let probe = open_probe(&format!("{FIXTURES}/formats/bundle-1"));
//!         let probes = vec![probe.map_err(|error| error.to_string())?];
//!         let backbone = format!("{FIXTURES}/models/llama");
//!         Scorer::load(probes, Some(&backbone), &Settings::default())
//!             .map_err(|error| error.to_string())
//!     }
//! }
//!
//! fn is_ready(address: SocketAddr) -> std::io::Result<bool> {
//!     let mut connection = TcpStream::connect(address)?;
//!     connection.write_all(b"GET /health/ready HTTP/1.0\r\n\r\n")?;
//!     let mut response = String::new();
//!     connection.read_to_string(&mut response)?;
//!     Ok(response.contains("200 OK"))
//! }
//!
//! #[tokio::main]
//! async fn main() -> std::io::Result<()> {
//!     let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
//!     let address = listener.local_addr()?;
//!     let client = tokio::task::spawn_blocking(move || {
//!         while !is_ready(address).expect("the service answers") {
//!             std::thread::sleep(std::time::Duration::from_millis(50));
//!         }
//!     });
//!     let reloads = futures::stream::empty();
//!     let shutdown = async { client.await.expect("the service became ready") };
//!     serve(listener, Config::default(), TinyProbe, reloads, shutdown).await
//! }
//! ```

#![warn(missing_docs)]

// Each module imports only those that come after it in this order: lifecycle, routes, request,
// state, capacity, telemetry, refusal.
mod capacity;
mod lifecycle;
mod refusal;
mod request;
mod routes;
mod state;
mod telemetry;

pub use crate::capacity::Limits;
pub use crate::lifecycle::{Source, serve};
pub use crate::state::{Config, DecisionSink, Histories, Keys};
pub use crate::telemetry::{Level, Log, Traces};
