//! One download, which is watched for stalls and checked before it is kept.
//!
//! `hf_hub` has no timeout, and keeps whatever the hub answers, an error page included.

use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;
use std::{env, thread};

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFError, HFRepositorySync, RepoTypeModel};

use super::cache;
use crate::progress::Progress;

const BYTES_WORTH_SHOWING: u64 = 10 << 20;

pub enum Fault {
    Hub(HFError),
    Stalled(Duration),
    WrongSize { found: u64, expected: u64 },
}

enum Event {
    Started { bytes: u64 },
    Reached { bytes: u64 },
    Ended(Result<PathBuf, HFError>),
}

struct Relay(Sender<Event>);

/// Waits for as long as another process is downloading the same file.
pub fn download(
    repository: impl Fn() -> HFRepositorySync<RepoTypeModel>,
    revision: &str,
    file: &str,
) -> Result<PathBuf, Fault> {
    loop {
        match attempt(repository(), revision, file) {
            Err(Fault::Hub(HFError::CacheLockTimeout { .. })) => {
                tracing::info!("Waiting for another process to download {file}");
            }
            outcome => return outcome,
        }
    }
}

fn attempt(
    repository: HFRepositorySync<RepoTypeModel>,
    revision: &str,
    file: &str,
) -> Result<PathBuf, Fault> {
    let (sender, events) = mpsc::channel();
    let (name, revision) = (file.to_owned(), revision.to_owned());
    // A thread that stalls is left behind, since its request cannot be cancelled.
    thread::spawn(move || {
        let request = repository.download_file().filename(name).revision(revision);
        _ = sender.send(Event::Ended(request.progress(Relay(sender.clone())).send()));
    });
    let mut patience = seconds("HF_HUB_ETAG_TIMEOUT", 10);
    let mut expected = 0;
    let mut progress = None;
    loop {
        match events.recv_timeout(patience).map_err(|_| Fault::Stalled(patience))? {
            Event::Started { bytes } => {
                // No less than the wait for the cache's lock, which comes after the start.
                patience = seconds("HF_HUB_DOWNLOAD_TIMEOUT", 120).max(Duration::from_secs(15));
                expected = bytes;
                if bytes > BYTES_WORTH_SHOWING {
                    tracing::info!("Downloading {file} ({} MB)", bytes / 1_000_000);
                    progress = Some(Progress::start("Downloading"));
                }
            }
            Event::Reached { bytes } => {
                progress
                    .iter()
                    .for_each(|download| download.report(bytes as f64 / expected as f64));
            }
            Event::Ended(outcome) => return checked(outcome.map_err(Fault::Hub)?, expected),
        }
    }
}

/// `expected` is 0 if the hub did not say.
fn checked(path: PathBuf, expected: u64) -> Result<PathBuf, Fault> {
    let found = cache::size(&path);
    if expected != 0 && found != expected {
        cache::evict(&path);
        return Err(Fault::WrongSize { found, expected });
    }
    Ok(path)
}

fn seconds(variable: &str, default: u64) -> Duration {
    Duration::from_secs(env::var(variable).ok().and_then(|own| own.parse().ok()).unwrap_or(default))
}

impl ProgressHandler for Relay {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else { return };
        _ = self.0.send(match *event {
            DownloadEvent::Start { total_bytes, .. } => Event::Started { bytes: total_bytes },
            DownloadEvent::Progress { ref files } => {
                Event::Reached { bytes: files.iter().map(|file| file.bytes_completed).sum() }
            }
            DownloadEvent::AggregateProgress { bytes_completed, .. } => {
                Event::Reached { bytes: bytes_completed }
            }
            DownloadEvent::Complete => return,
        });
    }
}
