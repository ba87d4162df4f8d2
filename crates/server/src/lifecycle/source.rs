//! Loading what a reload can replace: the keys, the policy and the probes.

use std::sync::Arc;

use tacit_engine::{Rules, Scorer};
use tokio::sync::oneshot;

use crate::state::{Keys, Service};

/// Loads the keys, the policy and the probes, at the start and again at each reload.
///
/// An error at the start ends the service. An error at a reload is logged, and the old value stays.
pub trait Source: Send + Sync + 'static {
    /// The API keys. With none, anyone may call.
    fn keys(&self) -> Result<Keys, String>;

    /// The policy's rules, or `None` if there is no policy file.
    fn rules(&self) -> Option<Result<Rules, String>> {
        None
    }

    /// The probes on their backbones. `earlier` is the scorer that this one will replace.
    ///
    /// This runs on a thread of its own, and may block for as long as a download takes.
    fn scorer(&self, earlier: Option<&Scorer>) -> Result<Scorer, String>;
}

/// Loads a scorer, and serves it if it can apply the current rules.
pub async fn load_scorer(service: &Service, source: &Arc<impl Source>) -> Result<(), String> {
    let earlier = service.scorer().ok();
    let source = Arc::clone(source);
    // This is not `spawn_blocking`, as the runtime would wait for a download before it shut down.
    let (sender, loaded) = oneshot::channel();
    std::thread::spawn(move || _ = sender.send(source.scorer(earlier.as_deref())));
    let scorer = loaded.await.map_err(|_| "loading stopped unexpectedly")??;
    scorer.check_rules(&service.rules()).map_err(|error| error.to_string())?;
    service.set_scorer(scorer);
    Ok(())
}
