//! Reads tensors from safetensors files, a block at a time.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use candle_core::{DType, Device, Tensor};
use safetensors::tensor::Dtype;
use sha2::{Digest, Sha256};

use super::folder::{Checkpoint, spellings};
use super::header::SafetensorsHeader;
use crate::device::gpu;
use crate::error::{Error, Result};

const BLOCK_VALUES: usize = 4 << 20;

/// Reads tensors by name onto a device, and keeps a digest of all that it has read.
///
/// Files are read in blocks, and not mapped, so that only the kept copy of a weight is resident.
pub(crate) struct WeightReader<'a> {
    checkpoint: &'a Checkpoint,
    device: Device,
    files: HashMap<PathBuf, WeightsFile>,
    digest: Sha256,
    /// A digest of the tensors' types and shapes, which `digest` leaves out.
    layout: Sha256,
    random: fastrand::Rng,
}

impl<'a> WeightReader<'a> {
    pub fn new(checkpoint: &'a Checkpoint, device: &Device) -> Self {
        Self {
            checkpoint,
            device: device.clone(),
            files: HashMap::new(),
            digest: Sha256::new_with_prefix(checkpoint.config().fingerprint()),
            layout: Sha256::new(),
            random: fastrand::Rng::with_seed(0),
        }
    }

    /// Reads a tensor and merges any adapter's update. With no `dtype`, it keeps its saved type.
    pub fn read(&mut self, name: &str, shape: &[usize], dtype: Option<DType>) -> Result<Tensor> {
        let device = self.device.clone();
        let Some(update) =
            self.checkpoint.adapter.as_ref().and_then(|adapter| adapter.update_of(name))
        else {
            return self.read_saved(name, shape, dtype, &device);
        };
        let saved = self.read_saved(name, shape, Some(DType::F32), &Device::Cpu)?;
        let merged = update.merge(name, &saved, &mut self.digest)?;
        Ok(merged.to_dtype(dtype.unwrap_or(DType::F32))?.to_device(&device)?)
    }

    fn read_saved(
        &mut self,
        name: &str,
        shape: &[usize],
        dtype: Option<DType>,
        device: &Device,
    ) -> Result<Tensor> {
        let (path, saved) = self.seek(name, shape)?;
        self.layout.update(format!("{saved:?} {shape:?}"));
        let dtype = dtype.unwrap_or(saved);
        let count = shape.iter().product();
        let tensor = Tensor::zeros(count, dtype, device)?;
        let mut bytes = Vec::new();
        for start in (0..count).step_by(BLOCK_VALUES) {
            let values = BLOCK_VALUES.min(count - start);
            bytes.resize(values * saved.size_in_bytes(), 0);
            match path.as_ref().and_then(|path| Some((path, self.files.get_mut(path)?))) {
                Some((path, weights_file)) => {
                    weights_file
                        .file
                        .read_exact(&mut bytes)
                        .map_err(|error| Error::file(path, error))?;
                }
                None => randomise(&mut self.random, &mut bytes, shape),
            }
            self.digest.update(&bytes);
            let block = Tensor::from_raw_buffer(&bytes, saved, &[values], &Device::Cpu)?;
            tensor.slice_set(&block.to_dtype(dtype)?.to_device(device)?, 0, start)?;
        }
        gpu::synchronize_metal(device)?;
        Ok(tensor.reshape(shape)?)
    }

    pub fn digest_so_far(&self) -> String {
        hex::encode(&self.digest.clone().finalize()[..16])
    }

    /// A cache key for what has been read. Unlike the digest, it also covers types and shapes.
    pub fn key_so_far(&self) -> String {
        hex::encode(&self.layout.clone().chain_update(self.digest_so_far()).finalize()[..16])
    }

    /// Seeks to a tensor's data, and returns its file and its type. Random weights have no file.
    fn seek(&mut self, name: &str, shape: &[usize]) -> Result<(Option<PathBuf>, DType)> {
        let Some(folder) = &self.checkpoint.folder else { return Ok((None, DType::BF16)) };
        let weights_error = |problem: String| Error::Weights { name: name.to_owned(), problem };
        let missing = || weights_error("is not in the checkpoint".into());
        let path = folder.join(self.checkpoint.file_holding(name).ok_or_else(missing)?);
        let unreadable = |error| Error::file(&path, error);
        let weights_file = match self.files.entry(path.clone()) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(slot) => slot.insert(WeightsFile::open(&path).map_err(unreadable)?),
        };
        let info =
            spellings(name).iter().find_map(|name| weights_file.header.tensors.info(name)).cloned();
        let info = info.ok_or_else(missing)?;
        if info.shape != shape {
            return Err(weights_error(format!(
                "has shape {:?}; config.json implies {shape:?}",
                info.shape
            )));
        }
        let dtype = match info.dtype {
            Dtype::F32 => DType::F32,
            Dtype::F16 => DType::F16,
            Dtype::BF16 => DType::BF16,
            other => {
                return Err(weights_error(format!("is {other}; use f32, f16 or bf16 weights")));
            }
        };
        let start = weights_file.header.data_start + info.data_offsets.0 as u64;
        weights_file.file.seek(SeekFrom::Start(start)).map_err(unreadable)?;
        Ok((Some(path), dtype))
    }
}

/// Fills `bytes` with random bf16 values of one exponent, chosen so that hidden states keep an
/// ordinary size at any depth.
fn randomise(random: &mut fastrand::Rng, bytes: &mut [u8], shape: &[usize]) {
    const SIGN: u16 = 0x8000;
    const FRACTION: u16 = 0x7f;
    const EXPONENT_OF_ONE: u16 = 127;
    let (free_bits, exponent) = match *shape {
        [_, inputs] => (SIGN | FRACTION, EXPONENT_OF_ONE - 1 - inputs.ilog2() as u16 / 2),
        _ => (FRACTION, EXPONENT_OF_ONE - 1),
    };
    random.fill(bytes);
    for value in bytes.as_chunks_mut().0 {
        *value = (u16::from_le_bytes(*value) & free_bits | exponent << 7).to_le_bytes();
    }
}

struct WeightsFile {
    file: File,
    header: SafetensorsHeader,
}

impl WeightsFile {
    fn open(path: &Path) -> io::Result<Self> {
        let damaged = || io::Error::other("it is not a whole safetensors file; fetch it again");
        let file = File::open(path)?;
        let header = SafetensorsHeader::read(&file)?.ok_or_else(damaged)?;
        Ok(Self { file, header })
    }
}
