//! A checkpoint folder: its config, and which file holds each tensor.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::config::Config;
use super::lora::LoraAdapter;
use crate::error::{Error, Result};

const SINGLE_FILE: &str = "model.safetensors";
const INDEX_FILE: &str = "model.safetensors.index.json";

/// A model folder as transformers writes it. Opening one reads no weights.
#[derive(Debug)]
pub struct Checkpoint {
    /// `None` if the weights are random.
    pub(crate) folder: Option<PathBuf>,
    config: Config,
    index: Option<Index>,
    pub(crate) adapter: Option<LoraAdapter>,
}

#[derive(Debug, Deserialize)]
struct Index {
    weight_map: HashMap<String, String>,
}

impl Checkpoint {
    /// Reads the config in `folder`, and the index of its weights if they are sharded.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("config.json");
        let text = fs::read_to_string(&path).map_err(|error| Error::file(&path, error))?;
        let config = Config::from_json(&text)?;
        let index = folder.join(INDEX_FILE);
        let sharded = index.exists() && !folder.join(SINGLE_FILE).exists();
        let index = sharded.then(|| Index::read(&index)).transpose()?;
        Ok(Self { folder: Some(folder.to_owned()), config, index, adapter: None })
    }

    /// Makes seeded random weights in the shape of `config`, for timing and for checking kernels.
    pub fn random(config: Config) -> Self {
        Self { folder: None, config, index: None, adapter: None }
    }

    /// Sets the adapter that is merged into the weights as they are read.
    pub fn with_adapter(self, adapter: Option<LoraAdapter>) -> Self {
        Self { adapter, ..self }
    }

    /// The model's shape.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The names of the files that are needed for the hidden states down to `depth`.
    pub fn weight_files(&self, depth: usize) -> BTreeSet<&str> {
        let Some(index) = &self.index else { return [SINGLE_FILE].into() };
        let needed = |name: &str| match without_prefix(name).split('.').collect::<Vec<_>>()[..] {
            ["layers", layer, ..] => layer.parse().is_ok_and(|layer: usize| layer < depth),
            ["norm", ..] => depth >= self.config.layers,
            ["embed_tokens", ..] => true,
            _ => false,
        };
        let tensors = index.weight_map.iter();
        tensors.filter(|(name, _)| needed(name)).map(|(_, file)| file.as_str()).collect()
    }

    /// Identifies the weights down to `depth` by their files' metadata, without reading them. The
    /// stamp changes when the config or the adapter does, or when a file is written or replaced.
    pub(crate) fn file_stamp(&self, depth: usize) -> Result<String> {
        let mut stamp = Sha256::new_with_prefix(format!("{depth} {:?}", self.config));
        self.adapter.iter().for_each(|adapter| stamp.update(adapter.digest));
        for file in self.weight_files(depth) {
            let path = self.folder.clone().unwrap_or_default().join(file);
            let unreadable = |error| Error::file(&path, error);
            let metadata = fs::metadata(&path).map_err(unreadable)?;
            let real_path = fs::canonicalize(&path).map_err(unreadable)?;
            stamp.update(format!(
                "{real_path:?} {} {:?}",
                metadata.len(),
                metadata.modified().ok()
            ));
            // A copy can keep its size and its modification time, but not its change time.
            #[cfg(unix)]
            {
                use std::os::unix::fs::MetadataExt;
                stamp.update(format!(" {} {}", metadata.ctime(), metadata.ctime_nsec()));
            }
        }
        Ok(hex::encode(&stamp.finalize()[..16]))
    }

    pub(crate) fn file_holding(&self, name: &str) -> Option<&str> {
        let Some(index) = &self.index else { return Some(SINGLE_FILE) };
        spellings(name).iter().find_map(|name| index.weight_map.get(name)).map(String::as_str)
    }
}

impl Index {
    fn read(path: &Path) -> Result<Self> {
        let bytes = fs::read(path).map_err(|error| Error::file(path, error))?;
        let index: Self =
            serde_json::from_slice(&bytes).map_err(|error| Error::file(path, error))?;
        match index.weight_map.values().find(|file| file.contains(['/', '\\'])) {
            Some(file) => Err(Error::file(path, format!("{file} is outside the model's folder"))),
            None => Ok(index),
        }
    }
}

/// A tensor's two possible names: a causal LM has the prefix `model.`, and a bare decoder has none.
pub(crate) fn spellings(name: &str) -> [String; 2] {
    [format!("model.{name}"), name.to_owned()]
}

fn without_prefix(name: &str) -> &str {
    name.strip_prefix("model.").unwrap_or(name)
}
