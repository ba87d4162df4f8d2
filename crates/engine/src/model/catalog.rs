//! Resolves the name of a model or a probe: a built-in name, a folder or a hub id.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use tacit_backbone::Config;
use tacit_readout::Bundle;

use super::hub::{self, Snapshot};
use crate::error::LoadError;

/// The name of the built-in probe that is used when no other is named.
pub const DEFAULT_PROBE: &str = "default";

/// A built-in probe's name, manifest, weights and card.
macro_rules! probe {
    ($name:literal) => {
        (
            $name,
            include_bytes!(concat!("../../../../probes/", $name, "/probe.json")),
            include_bytes!(concat!("../../../../probes/", $name, "/weights.safetensors")),
            include_str!(concat!("../../../../probes/", $name, "/README.md")),
        )
    };
}

const PROBES: [(&str, &[u8], &[u8], &str); 5] = [
    probe!("default"),
    probe!("large"),
    probe!("large-run"),
    probe!("default-1"),
    probe!("outcomes"),
];

const MODELS: [(&str, &str); 6] = [
    ("smollm2-135m", include_str!("../../../../models/smollm2-135m.json")),
    ("smollm2-360m", include_str!("../../../../models/smollm2-360m.json")),
    ("smollm3-3b", include_str!("../../../../models/smollm3-3b.json")),
    ("qwen3-0.6b", include_str!("../../../../models/qwen3-0.6b.json")),
    ("qwen3-4b", include_str!("../../../../models/qwen3-4b.json")),
    ("llama-3.1-8b", include_str!("../../../../models/llama-3.1-8b.json")),
];

#[derive(Deserialize)]
struct Manifest {
    id: String,
    revision: Option<String>,
    /// As `config.json` gives it.
    shape: serde_json::Value,
}

/// Finds a built-in model by its short name, or by its hub id with or without the owner.
fn built_in_model(name: &str) -> Option<Manifest> {
    MODELS.into_iter().find_map(|(short_name, manifest)| {
        let manifest: Manifest = serde_json::from_str(manifest).expect("a valid manifest");
        let names = [short_name, &manifest.id, manifest.id.rsplit('/').next()?];
        names.iter().any(|known| known.eq_ignore_ascii_case(name)).then_some(manifest)
    })
}

fn built_in_names() -> String {
    MODELS.map(|(name, _)| name).join(", ")
}

/// A built-in model's config, which needs no download.
pub fn built_in_config(name: &str) -> Result<Config, LoadError> {
    let unknown = || LoadError::NotFound(format!("{name} is not one of {}", built_in_names()));
    Ok(Config::from_json(&built_in_model(name).ok_or_else(unknown)?.shape.to_string())?)
}

/// Where a backbone's files are.
pub enum Location<'a> {
    Folder(&'a Path),
    Hub { id: String, revision: Option<String> },
}

pub fn locate_model(name: &str) -> Result<Location<'_>, LoadError> {
    if Path::new(name).is_dir() {
        return Ok(Location::Folder(Path::new(name)));
    }
    if let Some(Manifest { id, revision, .. }) = built_in_model(name) {
        return Ok(Location::Hub { id, revision });
    }
    let (id, revision) = hub::parse_id(name).ok_or_else(|| {
        let names = built_in_names();
        LoadError::NotFound(format!(
            "model {name} is not a folder, a hub id or a built-in name ({names}); give one with `model`"
        ))
    })?;
    Ok(Location::Hub { id: id.to_owned(), revision: revision.map(String::from) })
}

/// Opens the probe that a built-in name, a folder or a hub id stands for.
pub fn open_probe(name: &str) -> Result<Bundle, LoadError> {
    let built_in = PROBES.into_iter().find(|(known, ..)| *known == name);
    let bundle = if let Some((_, manifest, weights, card)) = built_in {
        // The manifest of `default-1` is kept as it was released, under its earlier name.
        Bundle::from_files(manifest, weights, card).map(|bundle| bundle.renamed(name))
    } else if Path::new(name).is_dir() {
        Bundle::open(Path::new(name))
    } else if let Some((id, revision)) = hub::parse_id(name) {
        Bundle::open(&fetch_probe(id, revision)?)
    } else {
        let names = PROBES.map(|(name, ..)| name).join(", ");
        return Err(LoadError::NotFound(format!(
            "probe {name} is not a folder, a hub id or a built-in name ({names})"
        )));
    };
    bundle.map_err(|error| LoadError::probe(name, error))
}

/// Downloads a Tacit bundle or, failing that, an llm-siren head, and returns its folder.
fn fetch_probe(id: &str, revision: Option<&str>) -> Result<PathBuf, LoadError> {
    let (snapshot, weights) = match Snapshot::open(id, revision, Bundle::MANIFEST) {
        Ok(snapshot) => (snapshot, Bundle::WEIGHTS),
        Err(error) => {
            let snapshot = Snapshot::open(id, revision, Bundle::SIREN_CONFIG).map_err(|_| error)?;
            (snapshot, Bundle::SIREN_WEIGHTS)
        }
    };
    snapshot.fetch(weights)?;
    // A probe works without its card.
    _ = snapshot.fetch_if_present(Bundle::CARD);
    Ok(snapshot.folder)
}
