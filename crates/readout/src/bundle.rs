//! A probe as it is shipped: a JSON manifest, safetensors weights and a card.

use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Description, Probe, files, siren};

const FORMAT_VERSION: u64 = 2;

#[derive(Clone, Debug)]
pub struct Bundle {
    description: Description,
    probe: Probe,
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

#[derive(Debug, thiserror::Error)]
#[error("{file}: {problem}")]
pub struct BundleError {
    file: &'static str,
    problem: String,
}

impl Bundle {
    pub const MANIFEST: &str = "probe.json";
    pub const WEIGHTS: &str = "weights.safetensors";
    pub const CARD: &str = "README.md";
    pub const SIREN_CONFIG: &str = "siren_config.json";
    pub const SIREN_WEIGHTS: &str = "siren.safetensors";

    /// Writes a bundle's files into `folder`, and reads them back.
    pub fn save(
        folder: &Path,
        description: Description,
        probe: &Probe,
        card: &str,
    ) -> Result<Self, BundleError> {
        let weights = probe.to_safetensors();
        let manifest = Manifest {
            format_version: FORMAT_VERSION,
            weights_sha256: sha256(&weights),
            description,
        };
        let manifest = serde_json::to_string_pretty(&manifest).map_err(in_file(Self::MANIFEST))?;
        let files = [
            (Self::WEIGHTS, weights),
            (Self::CARD, card.into()),
            (Self::MANIFEST, (manifest + "\n").into()),
        ];
        // All are written before any is renamed, so that a full disk spares an earlier bundle.
        let draft = |file: &str| folder.join(format!(".{file}.partial"));
        fs::create_dir_all(folder).map_err(in_file(Self::MANIFEST))?;
        for (file, bytes) in &files {
            fs::write(draft(file), bytes).map_err(in_file(file))?;
        }
        for (file, _) in files {
            fs::rename(draft(file), folder.join(file)).map_err(in_file(file))?;
        }
        Self::open(folder)
    }

    /// Also opens a head in the format of `llm-siren`.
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
        let config = siren::Config::parse(config).map_err(in_file(Self::SIREN_CONFIG))?;
        let probe = config.probe(weights).map_err(in_file(Self::SIREN_WEIGHTS))?;
        Ok(Self { description: config.description(), probe, card: card.to_owned(), digest })
    }

    pub fn from_files(manifest: &[u8], weights: &[u8], card: &str) -> Result<Self, BundleError> {
        let (manifest, digest) = read_manifest(manifest).map_err(in_file(Self::MANIFEST))?;
        let probe =
            read_probe(weights, &manifest.weights_sha256).map_err(in_file(Self::WEIGHTS))?;
        let description = manifest.description;
        if description.contract.has_digests() && description.contract.weights.len() <= probe.depth()
        {
            return Err(in_file(Self::MANIFEST)("its contract stops short of the layers read"));
        }
        Ok(Self { description, probe, card: card.to_owned(), digest })
    }

    pub fn description(&self) -> &Description {
        &self.description
    }

    pub fn name(&self) -> &str {
        &self.description.name
    }

    pub fn probe(&self) -> &Probe {
        &self.probe
    }

    pub fn card(&self) -> &str {
        &self.card
    }

    /// What a caller may want to know of it, as JSON.
    pub fn summary(&self) -> Value {
        let Description { readout, name, threshold, languages, contract, .. } = &self.description;
        serde_json::json!({
            "name": name,
            "digest": self.digest,
            "readout": readout,
            "threshold": threshold,
            "languages": languages,
            "backbone": contract.backbone,
            "rendering": contract.rendering,
            "taps": self.probe.taps().collect::<Vec<_>>(),
            "depth": self.probe.depth(),
        })
    }

    /// Covers the manifest and, through it, the weights.
    pub fn digest(&self) -> &str {
        &self.digest
    }
}

/// The manifest, and a digest that spacing and line endings do not change.
fn read_manifest(bytes: &[u8]) -> Result<(Manifest, String), String> {
    let (manifest, json): (Manifest, _) = files::read_manifest(bytes, FORMAT_VERSION)?;
    if !(0.0..=1.0).contains(&manifest.description.threshold) {
        return Err("threshold is not between 0 and 1".into());
    }
    Ok((manifest, sha256(json.to_string().as_bytes())[..32].to_owned()))
}

fn read_probe(bytes: &[u8], expected_sha256: &str) -> Result<Probe, String> {
    if sha256(bytes) != expected_sha256 {
        return Err("it is corrupt, or not the file that the manifest names; copy it again".into());
    }
    Probe::from_safetensors(bytes)
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn in_file<E: ToString>(file: &'static str) -> impl Fn(E) -> BundleError {
    move |problem| BundleError { file, problem: problem.to_string() }
}
