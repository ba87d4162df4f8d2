//! One immutable safetensors file: a `[rows, width]` tensor for each tap, and the rows' keys.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use ndarray::Array2;
use safetensors::tensor::Dtype;
use tacit_backbone::SafetensorsHeader;
use tacit_readout::{Features, Tap, files};

use crate::Result;
use crate::error::in_file;

const KEYS: &str = "keys";
const DAMAGED: &str = "it is damaged; delete it, and run extract again to replace its rows";

pub struct TensorFile {
    path: PathBuf,
    header: SafetensorsHeader,
}

impl TensorFile {
    /// # Panics
    /// If there are no rows, or they differ in their taps.
    pub fn encode(rows: &[(String, Features)]) -> Vec<u8> {
        let stack = |tap| rows.iter().flat_map(|(_, features)| &features[tap]).copied().collect();
        let matrices: Vec<(_, Vec<f32>)> = rows[0].1.keys().map(|tap| (tap, stack(tap))).collect();
        let matrices = matrices.iter().map(|(tap, values)| {
            (tap.to_string(), vec![rows.len(), values.len() / rows.len()], &values[..])
        });
        let keys: Vec<_> = rows.iter().map(|(key, _)| key.as_str()).collect();
        files::write_tensors(matrices, Some((KEYS, keys.join(" "))))
    }

    /// Reads the header alone.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(in_file(path))?;
        let header = SafetensorsHeader::read(&file).map_err(in_file(path))?;
        Ok(Self { path: path.to_owned(), header: header.ok_or_else(|| in_file(path)(DAMAGED))? })
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let keys = self.header.tensors.metadata().as_ref().and_then(|metadata| metadata.get(KEYS));
        keys.into_iter().flat_map(|keys| keys.split(' '))
    }

    pub fn matrix(&self, tap: Tap) -> Result<Array2<f32>> {
        let info =
            self.header.tensors.info(&tap.to_string()).filter(|info| info.dtype == Dtype::F32);
        let info =
            info.ok_or_else(|| in_file(&self.path)(format!("it has no features at {tap}")))?;
        let values = files::decode_f32(&self.read(info.data_offsets).map_err(in_file(&self.path))?);
        let shape = (self.keys().count(), info.shape.last().copied().unwrap_or(0));
        let matrix = Array2::from_shape_vec(shape, values).ok();
        let sound = matrix.filter(|matrix| matrix.iter().all(|value| value.is_finite()));
        sound.ok_or_else(|| in_file(&self.path)(DAMAGED))
    }

    fn read(&self, (start, end): (usize, usize)) -> io::Result<Vec<u8>> {
        let mut file = File::open(&self.path)?;
        let mut bytes = vec![0; end - start];
        file.seek(SeekFrom::Start(self.header.data_start + start as u64))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}
