//! Caches quantised weights on disk in the CPU kernels' layout, so that a later load only maps
//! them.
//!
//! The folder has one file for the embedding and one for each layer. Each is named by a digest of
//! the weights down to that point, so probes of different depths share files. Computing a digest
//! means reading the checkpoint, so it is recorded in a small index file, which is named by the
//! checkpoint's [stamp](Checkpoint::file_stamp).

use std::fs::{self, File};
use std::path::Path;

use bytemuck::{cast_slice, try_cast_slice};
use candle_core::{CpuStorage, DType, Device, Storage, Tensor};

use super::layer::{Layer, Norms};
use super::resources::require_disk;
use super::section_file::{self, Section};
use super::stack::{Embedding, Stack, StateWeights};
use crate::checkpoint::{Checkpoint, Config, WeightReader};
use crate::error::{Error, Result};
use crate::kernels::{Cpu, Linear, Panels};

/// Raise it with any change to how weights are quantised or laid out, so that older files go
/// unused.
const LAYOUT_VERSION: u32 = 1;
const LOCK: &str = ".lock";

pub(crate) struct PackedWeights<'a> {
    pub folder: &'a Path,
    pub checkpoint: &'a Checkpoint,
    pub cpu: Cpu,
}

/// One hidden state's file, checked and mapped.
struct StateFile {
    digest: String,
    sections: Vec<Section>,
}

impl PackedWeights<'_> {
    /// Maps the weights down to `depth`, after converting any whose file is missing or damaged.
    /// Only a conversion calls `progress`, with each hidden state reached.
    pub fn load(&self, depth: usize, progress: impl Fn(usize)) -> Result<Stack> {
        let stamps = (0..=depth).map(|state| self.checkpoint.file_stamp(state));
        let stamps: Vec<_> = stamps.collect::<Result<_>>()?;
        let find = || stamps.iter().enumerate().map(|(state, stamp)| self.find(state, stamp));
        let files = match find().collect() {
            Some(files) => files,
            None => {
                let _lock = self.lock()?;
                // Search again, since the process that held the lock may have written the files.
                self.convert_missing(&stamps, find().collect(), progress)?
            }
        };
        let unusable =
            || Error::file(self.folder, "its files do not fit the backbone; delete them");
        self.build_stack(files).ok_or_else(unusable)
    }

    fn find(&self, state: usize, stamp: &str) -> Option<StateFile> {
        let index = section_file::open(self.folder, &index_name(stamp))?;
        let text = |section: usize| str::from_utf8(index.get(section)?.as_ref()).ok();
        let sections = section_file::open(self.folder, &self.file_name(state, text(0)?))?;
        Some(StateFile { digest: text(1)?.into(), sections })
    }

    fn file_name(&self, state: usize, key: &str) -> String {
        let Cpu { isa, precision } = self.cpu;
        match state {
            0 => format!("{key}.v{LAYOUT_VERSION}.embedding"),
            _ => format!("{key}.v{LAYOUT_VERSION}.{precision:?}x{}", isa.lanes()).to_lowercase(),
        }
    }

    /// Locks the folder. The system releases the lock when the process ends, however that happens.
    fn lock(&self) -> Result<File> {
        let lock = || {
            fs::create_dir_all(self.folder)?;
            let lock = File::create(self.folder.join(LOCK))?;
            lock.lock().map(|()| lock)
        };
        lock().map_err(|cause| Error::Unwritable { path: self.folder.to_owned(), cause })
    }

    /// Writes the files that were not `found`.
    fn convert_missing(
        &self,
        stamps: &[String],
        found: Vec<Option<StateFile>>,
        progress: impl Fn(usize),
    ) -> Result<Vec<StateFile>> {
        let config = self.checkpoint.config();
        let missing: Vec<_> = (0..found.len()).filter(|&state| found[state].is_none()).collect();
        let mut weights = WeightReader::new(self.checkpoint, &Device::Cpu);
        let mut files = Vec::new();
        for (state, found) in found.into_iter().enumerate() {
            if missing.last().is_none_or(|&last| state > last) {
                files.extend(found);
                continue;
            }
            // A digest covers all earlier weights, so even those that have a file are read.
            let stage = StateWeights::read(state, config, &mut weights, &self.cpu)?;
            let key = weights.key_so_far();
            let name = self.file_name(state, &key);
            let sections = match section_file::open(self.folder, &name) {
                Some(sections) => sections,
                None => {
                    // The disk is checked only here, since a checkpoint whose dates alone changed
                    // needs no new files.
                    self.require_disk_for(missing.iter().filter(|&&later| later >= state))?;
                    self.convert(state, stage, &name)?
                }
            };
            let digest = weights.digest_so_far();
            self.write(&index_name(&stamps[state]), &[key.as_bytes(), digest.as_bytes()])?;
            files.push(StateFile { digest, sections });
            progress(state);
        }
        Ok(files)
    }

    fn require_disk_for<'a>(&self, states: impl Iterator<Item = &'a usize>) -> Result<()> {
        let config = self.checkpoint.config();
        let bytes = |&state: &usize| match state {
            0 => config.embedding_bytes(),
            _ => Layer::packed_bytes(config, self.cpu),
        };
        require_disk(states.map(bytes).sum(), self.folder, "packed weights")
    }

    fn convert(&self, state: usize, stage: StateWeights, name: &str) -> Result<Vec<Section>> {
        match stage {
            StateWeights::Embedding(table) => {
                let (storage, _) = table.storage_and_layout();
                let rows: &[u8] = match &*storage {
                    Storage::Cpu(CpuStorage::BF16(values)) => cast_slice(values),
                    Storage::Cpu(CpuStorage::F16(values)) => cast_slice(values),
                    Storage::Cpu(values) => cast_slice(values.as_slice::<f32>()?),
                    _ => unreachable!("it was read into main memory"),
                };
                self.write(name, &[table.dtype().as_str().as_bytes(), rows])?;
            }
            StateWeights::Layer(weights, final_norm) => {
                let layer = weights.prepare(state - 1, self.checkpoint.config(), &self.cpu)?;
                let Norms { attention, mlp, heads } = &layer.norms;
                let norms = [attention, mlp].into_iter().chain(heads.iter().flatten());
                let norms = norms.chain(&final_norm).map(Tensor::to_vec1::<f32>);
                let norms: Vec<_> = norms.collect::<candle_core::Result<_>>()?;
                let dense = layer.dense.iter().filter_map(|dense| dense.packed());
                let sections = dense.chain(norms.iter().map(|norm| cast_slice(norm)));
                self.write(name, &Vec::from_iter(sections))?;
            }
        }
        let lost = || Error::file(&self.folder.join(name), "it is not as it was just written");
        section_file::open(self.folder, name).ok_or_else(lost)
    }

    fn write(&self, name: &str, sections: &[&[u8]]) -> Result<()> {
        section_file::write(self.folder, name, sections)
            .map_err(|cause| Error::Unwritable { path: self.folder.to_owned(), cause })
    }

    /// Reads the sections back in the order that [`Self::convert`] wrote them.
    fn build_stack(&self, files: Vec<StateFile>) -> Option<Stack> {
        let config = self.checkpoint.config();
        let digests = files.iter().map(|file| file.digest.clone()).collect();
        let mut files = files.into_iter().map(|file| file.sections);
        let embedding = embedding_of(files.next()?, config)?;
        let mut layers = Vec::new();
        let mut final_norm = None;
        for mut sections in files.map(Vec::into_iter) {
            let dense = Layer::shapes(config).into_iter().map(|shape| {
                let panels = Panels::from_bytes(self.cpu, shape, sections.next()?)?;
                Some(Box::new(panels) as Box<dyn Linear>)
            });
            let dense = dense.collect::<Option<Vec<_>>>()?.try_into().ok()?;
            let mut norm = || {
                let section = sections.next()?;
                Tensor::new(try_cast_slice::<_, f32>(section.as_ref()).ok()?, &Device::Cpu).ok()
            };
            let attention = norm()?;
            let mlp = norm()?;
            let heads = if config.qk_norm { Some([norm()?, norm()?]) } else { None };
            layers.push(Layer::new(layers.len(), config, Norms { attention, mlp, heads }, dense));
            final_norm = norm();
        }
        Some(Stack { embedding, layers, final_norm, digests })
    }
}

fn embedding_of(sections: Vec<Section>, config: &Config) -> Option<Embedding> {
    let [dtype, rows] = <[Section; 2]>::try_from(sections).ok()?;
    let dtype: DType = str::from_utf8(dtype.as_ref()).ok()?.parse().ok()?;
    let fits = rows.as_ref().len() == config.vocabulary * config.width * dtype.size_in_bytes();
    fits.then_some(Embedding::Mapped { rows, dtype, width: config.width })
}

fn index_name(stamp: &str) -> String {
    format!("{stamp}.digest")
}
