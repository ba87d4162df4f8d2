//! What outlives a request: the configuration, the keys, the loaded scorer and kept conversations.

mod config;
mod histories;
mod keys;
mod service;

pub use self::config::{Config, DecisionSink};
pub use self::histories::Histories;
pub use self::keys::{Caller, Keys};
pub use self::service::Service;
