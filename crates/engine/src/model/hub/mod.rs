//! Fetches files from a model hub, through the cache that Python's client also uses.

mod cache;
mod download;

use std::env;
use std::path::PathBuf;

use hf_hub::{HFClient, HFClientSync, HFError, HFRepositorySync, RepoTypeModel};
use tacit_backbone::require_disk;

use self::download::{FetchError, download};
use crate::error::LoadError;

/// One commit of one repository.
pub struct Snapshot {
    client: HFClientSync,
    pub id: String,
    pub revision: String,
    /// Where its files are, once they have been fetched.
    pub folder: PathBuf,
}

/// Splits `owner/name` or `owner/name@revision`, if `name` has that form.
pub fn parse_id(name: &str) -> Option<(&str, Option<&str>)> {
    let (id, revision) = name.split_once('@').map_or((name, None), |(id, at)| (id, Some(at)));
    let is_word = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let (owner, repository) = id.split_once('/')?;
    let revision_is_plain = revision.is_none_or(|revision| revision.split('/').all(is_word));
    (is_word(owner) && is_word(repository) && revision_is_plain).then_some((id, revision))
}

impl Snapshot {
    /// Fetches `first_file`, and pins the commit that it came from for all later files. If the hub
    /// cannot be reached, the commit that the cache has for `revision` is used.
    pub fn open(id: &str, revision: Option<&str>, first_file: &str) -> Result<Self, LoadError> {
        let mut builder = HFClient::builder();
        // Secrets mounted from files often end in a newline, which no header may hold.
        if let Some(token) = env::var("HF_TOKEN").ok().filter(|token| !token.trim().is_empty()) {
            builder = builder.token(token.trim());
        }
        let client = builder
            .build_sync()
            .map_err(|error| explain(id, first_file, &FetchError::Hub(error)))?;
        let revision = revision.unwrap_or("main").to_owned();
        let mut snapshot = Self { client, id: id.to_owned(), revision, folder: PathBuf::new() };
        snapshot.folder = snapshot.fetch(first_file)?;
        snapshot.folder.pop();
        snapshot.revision = snapshot.folder.file_name().unwrap_or_default().display().to_string();
        Ok(snapshot)
    }

    pub fn fetch(&self, file: &str) -> Result<PathBuf, LoadError> {
        self.find(file).map_err(|fault| explain(&self.id, file, &fault))
    }

    /// Fetches large files, once the disk is known to have room for all that are missing.
    pub fn fetch_weights<'a>(&self, files: impl Iterator<Item = &'a str>) -> Result<(), LoadError> {
        let missing: Vec<_> = files.filter(|file| self.cached(file).is_err()).collect();
        let size = |file: &&str| {
            let repository = self.repository();
            let metadata = repository.get_file_metadata().filepath(*file).revision(&self.revision);
            // Whatever keeps the size from being known will stop the download too, and be named.
            metadata.send().map_or(0, |metadata| metadata.file_size)
        };
        if !offline() {
            require_disk(missing.iter().map(size).sum(), &self.folder, "weights to download")?;
        }
        missing.iter().try_for_each(|file| self.fetch(file).map(drop))
    }

    pub fn fetch_if_present(&self, file: &str) -> Result<(), LoadError> {
        match self.find(file) {
            Ok(_) | Err(FetchError::Hub(HFError::LocalEntryNotFound { .. })) => Ok(()),
            Err(FetchError::Hub(HFError::EntryNotFound { .. })) => {
                cache::note_absent(&self.folder, file);
                Ok(())
            }
            Err(fault) => Err(explain(&self.id, file, &fault)),
        }
    }

    /// A commit's files never change, so the hub is asked only about a branch or an uncached file.
    fn find(&self, file: &str) -> Result<PathBuf, FetchError> {
        let cached = self.cached(file);
        let is_commit =
            self.revision.len() == 40 && self.revision.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_known = matches!(cached, Ok(_) | Err(HFError::EntryNotFound { .. }));
        if offline() || is_commit && is_known {
            return cached.map_err(FetchError::Hub);
        }
        match download(|| self.repository(), &self.revision, file) {
            Err(FetchError::Hub(error @ HFError::EntryNotFound { .. })) => {
                Err(FetchError::Hub(error))
            }
            Err(fault) if is_known => {
                tracing::warn!("{}; the cache was used", explain(&self.id, file, &fault));
                cached.map_err(FetchError::Hub)
            }
            outcome => outcome,
        }
    }

    /// The cache's copy of `file`. When online, a corrupt copy is removed so that it is fetched
    /// again.
    fn cached(&self, file: &str) -> Result<PathBuf, HFError> {
        let repository = self.repository();
        let request = repository.download_file().filename(file).revision(self.revision.clone());
        let path = request.local_files_only(true).send()?;
        if !offline() && cache::is_broken(&path) {
            cache::evict(&path);
            return Err(HFError::LocalEntryNotFound { path: file.into() });
        }
        Ok(path)
    }

    fn repository(&self) -> HFRepositorySync<RepoTypeModel> {
        let (owner, name) = self.id.split_once('/').unwrap_or(("", &self.id));
        self.client.model(owner, name)
    }
}

fn offline() -> bool {
    let value = env::var("HF_HUB_OFFLINE").unwrap_or_default().trim().to_lowercase();
    ["1", "true", "yes", "on"].contains(&value.as_str())
}

/// Words a failed fetch as its cause and a remedy.
fn explain(id: &str, file: &str, fault: &FetchError) -> LoadError {
    let problem = match fault {
        FetchError::Stalled(timeout) => {
            format!("the hub was silent for {} s; try again later", timeout.as_secs())
        }
        FetchError::WrongSize { found, expected } => format!(
            "the hub sent {found} bytes in place of {expected}, and they were not kept; try again"
        ),
        FetchError::Hub(HFError::LocalEntryNotFound { .. }) => {
            "no local folder has that name, it is not in the cache, and HF_HUB_OFFLINE is set; run \
             once online"
                .into()
        }
        FetchError::Hub(HFError::AuthRequired { .. } | HFError::Forbidden { .. }) => {
            "access was refused; check the name and, if the repository is gated, accept its terms \
             on the hub and set HF_TOKEN"
                .into()
        }
        FetchError::Hub(HFError::EntryNotFound { .. } | HFError::RepoNotFound { .. }) => {
            "the hub has no such file, and no local folder has that name; check it".into()
        }
        FetchError::Hub(HFError::RateLimited { .. }) => {
            "the hub has had too many requests (429); try again later, or set HF_TOKEN".into()
        }
        FetchError::Hub(error) => {
            let first: &dyn std::error::Error = error;
            let causes = std::iter::successors(Some(first), |error| error.source());
            let cause = causes.last().map(ToString::to_string).unwrap_or_default();
            format!("{cause}; check the network, HF_ENDPOINT and SSL_CERT_FILE, or use a folder")
        }
    };
    LoadError::Hub(format!("cannot fetch {file} from {id}: {problem}"))
}
