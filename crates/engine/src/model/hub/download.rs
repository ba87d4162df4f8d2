//! Downloads one file, with a timeout for stalls and a check of its size.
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

const MIN_BYTES_FOR_PROGRESS: u64 = 10 << 20;

pub enum FetchError {
    Hub(HFError),
    Stalled(Duration),
    WrongSize { found: u64, expected: u64 },
}

enum Event {
    Started { bytes: u64 },
    Reached { bytes: u64 },
    Ended(Result<PathBuf, HFError>),
}

struct ProgressSender(Sender<Event>);

/// Downloads `file` into the cache. It waits while another process is downloading the same file.
pub fn download(
    repository: impl Fn() -> HFRepositorySync<RepoTypeModel>,
    revision: &str,
    file: &str,
) -> Result<PathBuf, FetchError> {
    loop {
        match attempt(repository(), revision, file) {
            Err(FetchError::Hub(HFError::CacheLockTimeout { .. })) => {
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
) -> Result<PathBuf, FetchError> {
    let (sender, events) = mpsc::channel();
    let name = file.to_owned();
    let revision = revision.to_owned();
    // A thread that stalls is left behind, since its request cannot be cancelled.
    thread::spawn(move || {
        let request = repository.download_file().filename(name).revision(revision);
        _ = sender.send(Event::Ended(request.progress(ProgressSender(sender.clone())).send()));
    });
    let mut timeout = timeout_from_env("HF_HUB_ETAG_TIMEOUT", 10);
    let mut expected = 0;
    let mut progress = None;
    loop {
        match events.recv_timeout(timeout).map_err(|_| FetchError::Stalled(timeout))? {
            Event::Started { bytes } => {
                // No less than the wait for the cache's lock, which comes after the start.
                timeout =
                    timeout_from_env("HF_HUB_DOWNLOAD_TIMEOUT", 120).max(Duration::from_secs(15));
                expected = bytes;
                if bytes > MIN_BYTES_FOR_PROGRESS {
                    tracing::info!("Downloading {file} ({} MB)", bytes / 1_000_000);
                    progress = Some(Progress::start("Downloading"));
                }
            }
            Event::Reached { bytes } => {
                progress
                    .iter()
                    .for_each(|download| download.report(bytes as f64 / expected as f64));
            }
            Event::Ended(outcome) => {
                return check_size(outcome.map_err(FetchError::Hub)?, expected);
            }
        }
    }
}

/// Removes a file of the wrong size. `expected` is 0 if the hub gave no size.
fn check_size(path: PathBuf, expected: u64) -> Result<PathBuf, FetchError> {
    let found = cache::size(&path);
    if expected != 0 && found != expected {
        cache::evict(&path);
        return Err(FetchError::WrongSize { found, expected });
    }
    Ok(path)
}

fn timeout_from_env(variable: &str, default: u64) -> Duration {
    Duration::from_secs(
        env::var(variable).ok().and_then(|text| text.parse().ok()).unwrap_or(default),
    )
}

impl ProgressHandler for ProgressSender {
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
