//! A checkpoint folder: its config, and safetensors files read one tensor at a time.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use candle_core::{DType, Device, Tensor};
use safetensors::tensor::{Dtype, Metadata};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::{Config, Error, Result};

const SINGLE_FILE: &str = "model.safetensors";
const INDEX_FILE: &str = "model.safetensors.index.json";

/// A model folder as transformers writes it. Opening one reads no weights.
#[derive(Debug)]
pub struct Checkpoint {
    folder: PathBuf,
    config: Config,
    index: Option<Index>,
}

#[derive(Debug, Deserialize)]
struct Index {
    weight_map: HashMap<String, String>,
}

impl Checkpoint {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("config.json");
        let text = fs::read_to_string(&path).map_err(|error| Error::file(&path, error))?;
        let config = Config::from_json(&text)?;
        let index = folder.join(INDEX_FILE);
        let sharded = index.exists() && !folder.join(SINGLE_FILE).exists();
        let index = sharded.then(|| Index::read(&index)).transpose()?;
        Ok(Self { folder: folder.to_owned(), config, index })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The files that hold what hidden states up to `depth` depend on.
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

    /// The file that holds the LM head.
    pub fn head_file(&self) -> Option<&str> {
        self.file_holding(self.head_name())
    }

    /// The LM head's row for each of `tokens`: its dot product with the final state is the logit.
    pub fn head_rows(&self, tokens: &[u32]) -> Result<Vec<Vec<f32>>> {
        let head =
            self.reader().stored(self.head_name(), &[self.config.vocabulary, self.config.width])?;
        let row = |&token: &u32| Ok(head.get(token as usize)?.to_dtype(DType::F32)?.to_vec1()?);
        tokens.iter().map(row).collect()
    }

    fn head_name(&self) -> &'static str {
        if self.config.tied_head { "embed_tokens.weight" } else { "lm_head.weight" }
    }

    pub(crate) fn reader(&self) -> WeightReader<'_> {
        let digest = Sha256::new_with_prefix(self.config.fingerprint());
        WeightReader { checkpoint: self, shards: HashMap::new(), digest }
    }

    fn file_holding(&self, name: &str) -> Option<&str> {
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

/// A bare decoder is saved without the prefix that a causal LM has.
fn spellings(name: &str) -> [String; 2] {
    [format!("model.{name}"), name.to_owned()]
}

fn without_prefix(name: &str) -> &str {
    name.strip_prefix("model.").unwrap_or(name)
}

/// Reads tensors by name, and keeps a digest of all that it has read.
///
/// Files are read, not mapped, so that only the packed copy of a weight stays resident.
pub(crate) struct WeightReader<'a> {
    checkpoint: &'a Checkpoint,
    shards: HashMap<&'a str, Shard>,
    digest: Sha256,
}

impl WeightReader<'_> {
    /// The tensor on the CPU, in the type it was saved in.
    pub fn stored(&mut self, name: &str, shape: &[usize]) -> Result<Tensor> {
        let bad = |problem: String| Error::Weights { name: name.to_owned(), problem };
        let missing = || bad("is not in the checkpoint".into());
        let file = self.checkpoint.file_holding(name).ok_or_else(missing)?;
        let path = self.checkpoint.folder.join(file);
        let unreadable = |error| Error::file(&path, error);
        let shard = match self.shards.entry(file) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(slot) => slot.insert(Shard::open(&path).map_err(unreadable)?),
        };
        let info = spellings(name).iter().find_map(|name| shard.header.info(name)).cloned();
        let info = info.ok_or_else(missing)?;
        if info.shape != shape {
            return Err(bad(format!("has shape {:?}; config.json implies {shape:?}", info.shape)));
        }
        let dtype = match info.dtype {
            Dtype::F32 => DType::F32,
            Dtype::F16 => DType::F16,
            Dtype::BF16 => DType::BF16,
            other => return Err(bad(format!("is {other}; use f32, f16 or bf16 weights"))),
        };
        let bytes = shard.read(info.data_offsets).map_err(unreadable)?;
        self.digest.update(&bytes);
        Ok(Tensor::from_raw_buffer(&bytes, dtype, shape, &Device::Cpu)?)
    }

    pub fn f32(&mut self, name: &str, shape: &[usize]) -> Result<Tensor> {
        Ok(self.stored(name, shape)?.to_dtype(DType::F32)?)
    }

    pub fn digest_so_far(&self) -> String {
        hex::encode(&self.digest.clone().finalize()[..16])
    }
}

struct Shard {
    file: File,
    header: Metadata,
    data_start: u64,
}

impl Shard {
    fn open(path: &Path) -> io::Result<Self> {
        let damaged = || io::Error::other("it is not a whole safetensors file; fetch it again");
        let mut file = File::open(path)?;
        let file_length = file.metadata()?.len();
        let mut prefix = [0; 8];
        file.read_exact(&mut prefix).map_err(|_| damaged())?;
        let header_length = u64::from_le_bytes(prefix);
        let header = io::BufReader::new((&file).take(header_length));
        let header: Metadata = serde_json::from_reader(header).map_err(|_| damaged())?;
        let data_start = header_length.saturating_add(8);
        if file_length.checked_sub(data_start) != Some(header.data_len() as u64) {
            return Err(damaged());
        }
        Ok(Self { file, header, data_start })
    }

    fn read(&mut self, (start, end): (usize, usize)) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; end - start];
        self.file.seek(SeekFrom::Start(self.data_start + start as u64))?;
        self.file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}
