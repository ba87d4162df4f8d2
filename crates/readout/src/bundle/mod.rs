//! A probe as it is shipped: a JSON manifest, safetensors weights and a card.

mod description;
mod siren;
mod weights;

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tacit_trajectory::View;

pub use self::description::{Canary, Description, Readout, RiskCanary, SweepCell, Training};
use crate::files::{self, Draft};
use crate::probe::{Heads, Probe};
use crate::tap::Tap;

const FORMAT_VERSION: u64 = 3;
/// A bundle without views is written in this version, so that older releases can open it.
const FORMAT_VERSION_WITHOUT_VIEWS: u64 = 2;

/// A fitted probe or guard, with its description and its model card.
#[derive(Clone, Debug)]
pub struct Bundle {
    description: Description,
    heads: Heads,
    card: String,
    digest: String,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    format_version: u64,
    weights_sha256: String,
    #[serde(flatten)]
    description: Description,
}

/// Why a bundle could not be opened or saved, and in which of its files.
#[derive(Debug, thiserror::Error)]
#[error("{file}: {problem}")]
pub struct BundleError {
    file: &'static str,
    problem: String,
}

impl Bundle {
    /// The file that holds the [`Description`].
    pub const MANIFEST: &str = "probe.json";
    /// The file that holds the weights.
    pub const WEIGHTS: &str = "weights.safetensors";
    /// The file that holds the model card. It is optional.
    pub const CARD: &str = "README.md";
    /// The config file of a head in the format of `llm-siren`.
    pub const SIREN_CONFIG: &str = "siren_config.json";
    /// The weights file of such a head.
    pub const SIREN_WEIGHTS: &str = "siren.safetensors";
    /// The name of the one head of a bundle that has no views.
    pub const RUN: &str = "run";

    /// Writes a bundle's files into `folder`, and reads them back.
    pub fn save(
        folder: &Path,
        description: Description,
        probe: &Probe,
        card: &str,
    ) -> Result<Self, BundleError> {
        Self::save_heads(folder, description, &single_head(probe.clone()), card)
    }

    /// Like [`Bundle::save`], for any number of heads. A guard needs one for each view's name.
    pub fn save_heads(
        folder: &Path,
        description: Description,
        heads: &Heads,
        card: &str,
    ) -> Result<Self, BundleError> {
        check_heads(&description, heads).map_err(in_file(Self::MANIFEST))?;
        let (format_version, weights) = match description.has_views() {
            true => (FORMAT_VERSION, weights::heads_to_safetensors(heads)),
            false => (FORMAT_VERSION_WITHOUT_VIEWS, heads[Self::RUN].to_safetensors()),
        };
        let manifest = Manifest { format_version, weights_sha256: sha256(&weights), description };
        let manifest = serde_json::to_string_pretty(&manifest).map_err(in_file(Self::MANIFEST))?;
        let files = [
            (Self::WEIGHTS, weights),
            (Self::CARD, card.into()),
            (Self::MANIFEST, (manifest + "\n").into()),
        ];
        fs::create_dir_all(folder).map_err(in_file(Self::MANIFEST))?;
        // All files are written before any is renamed, so a full disk spares an earlier bundle.
        let mut drafts = Vec::new();
        for (file, bytes) in files {
            let draft = Draft::write(&folder.join(format!(".{file}.partial")), &bytes);
            drafts.push((file, draft.map_err(in_file(file))?));
        }
        for (file, draft) in drafts {
            draft.rename_to(&folder.join(file)).map_err(in_file(file))?;
        }
        // Syncing the folder makes the renames survive a crash. Some systems cannot do it.
        _ = fs::File::open(folder).and_then(|folder| folder.sync_all());
        Self::open(folder)
    }

    /// Opens the bundle in `folder`, or a head there in the format of `llm-siren`.
    pub fn open(folder: &Path) -> Result<Self, BundleError> {
        let read = |file| fs::read(folder.join(file)).map_err(in_file(file));
        let card = match fs::read(folder.join(Self::CARD)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            card => card.map_err(in_file(Self::CARD))?,
        };
        let card = String::from_utf8_lossy(&card);
        if folder.join(Self::SIREN_CONFIG).exists() && !folder.join(Self::MANIFEST).exists() {
            return Self::from_siren(
                &read(Self::SIREN_CONFIG)?,
                &read(Self::SIREN_WEIGHTS)?,
                &card,
            );
        }
        Self::from_files(&read(Self::MANIFEST)?, &read(Self::WEIGHTS)?, &card)
    }

    fn from_siren(config: &[u8], weights: &[u8], card: &str) -> Result<Self, BundleError> {
        let digest = sha256(&[config, weights].concat())[..32].to_owned();
        let config = siren::SirenConfig::parse(config).map_err(in_file(Self::SIREN_CONFIG))?;
        let probe = config.probe(weights).map_err(in_file(Self::SIREN_WEIGHTS))?;
        Ok(Self {
            description: config.description(),
            heads: single_head(probe),
            card: card.to_owned(),
            digest,
        })
    }

    /// Reads a bundle from the contents of its three files.
    pub fn from_files(manifest: &[u8], weights: &[u8], card: &str) -> Result<Self, BundleError> {
        let (manifest, digest) = read_manifest(manifest).map_err(in_file(Self::MANIFEST))?;
        let heads = read_heads(weights, &manifest).map_err(in_file(Self::WEIGHTS))?;
        check_heads(&manifest.description, &heads).map_err(in_file(Self::MANIFEST))?;
        let bundle = Self { description: manifest.description, heads, card: card.into(), digest };
        let contract = &bundle.description.contract;
        if contract.has_digests() && contract.weights.len() <= bundle.depth() {
            return Err(in_file(Self::MANIFEST)("its contract stops short of the layers read"));
        }
        Ok(bundle)
    }

    /// Changes the name that results carry. The digest stays the same.
    pub fn renamed(mut self, name: &str) -> Self {
        self.description.name = name.into();
        self
    }

    /// Changes the lowest unsafe score. The digest stays the same.
    pub fn with_threshold(mut self, threshold: f32) -> Self {
        self.description.threshold = threshold;
        self
    }

    /// What the manifest says about the probe.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// The name that results carry.
    pub fn name(&self) -> &str {
        &self.description.name
    }

    /// The bundle's one probe or, for a guard, the first of its [`heads`](Self::heads).
    pub fn probe(&self) -> &Probe {
        self.heads.values().next().expect("a bundle has a head")
    }

    /// A guard's probes by risk. Any other bundle has one head, named [`Bundle::RUN`].
    pub fn heads(&self) -> &Heads {
        &self.heads
    }

    /// Every tap that some head reads.
    pub fn taps(&self) -> BTreeSet<Tap> {
        self.heads.values().flat_map(Probe::taps).collect()
    }

    /// The number of decoder layers that must run.
    pub fn depth(&self) -> usize {
        self.heads.values().map(Probe::depth).max().unwrap_or(0)
    }

    /// The model card, in Markdown.
    pub fn card(&self) -> &str {
        &self.card
    }

    /// The model card without its YAML front matter.
    pub fn card_text(&self) -> &str {
        let after = self.card.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n"));
        after.map_or(&self.card, |(_, text)| text.trim_start())
    }

    /// The bundle's main facts, as JSON.
    pub fn summary(&self) -> Value {
        let Description { readout, name, threshold, languages, contract, .. } = &self.description;
        let mut summary = serde_json::json!({
            "name": name,
            "digest": self.digest,
            "readout": readout,
            "threshold": threshold,
            "languages": languages,
            "backbone": contract.backbone,
            "rendering": contract.rendering,
            "taps": self.taps(),
            "depth": self.depth(),
            "risks": self.heads.keys().filter(|_| self.description.has_views()).collect::<Vec<_>>(),
        });
        if let Some(classes) = &self.description.classes {
            summary["classes"] = classes[..].into();
        }
        summary
    }

    /// A digest of the manifest, which in turn holds the weights' checksum.
    pub fn digest(&self) -> &str {
        &self.digest
    }
}

/// Returns the manifest, and a digest of it that spacing and line endings do not change.
fn read_manifest(bytes: &[u8]) -> Result<(Manifest, String), String> {
    let (manifest, json): (Manifest, _) = files::read_manifest(bytes, FORMAT_VERSION)?;
    if !(0.0..=1.0).contains(&manifest.description.threshold) {
        return Err("threshold is not between 0 and 1".into());
    }
    Ok((manifest, sha256(json.to_string().as_bytes())[..32].to_owned()))
}

fn read_heads(bytes: &[u8], manifest: &Manifest) -> Result<Heads, String> {
    if sha256(bytes) != manifest.weights_sha256 {
        return Err("it is corrupt, or not the file that the manifest names; copy it again".into());
    }
    match manifest.description.has_views() {
        true => weights::heads_from_safetensors(bytes),
        false => Ok(single_head(
            Probe::from_safetensors(bytes)?.with_ood_radius(manifest.description.ood_radius),
        )),
    }
}

/// A head with no view would never be read, and its risk would quietly stay at zero.
fn check_heads(description: &Description, heads: &Heads) -> Result<(), String> {
    let mut risks = BTreeSet::from([Bundle::RUN]);
    if description.has_views() {
        View::validate(&description.views).map_err(|error| error.to_string())?;
        risks = description.views.iter().map(|view| view.name.as_str()).collect();
    }
    match heads.keys().map(String::as_str).eq(risks) {
        true => Ok(()),
        false => Err("its views and the heads in its weights have different names".into()),
    }
}

fn single_head(probe: Probe) -> Heads {
    [(Bundle::RUN.into(), probe)].into()
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn in_file<E: ToString>(file: &'static str) -> impl Fn(E) -> BundleError {
    move |problem| BundleError { file, problem: problem.to_string() }
}
