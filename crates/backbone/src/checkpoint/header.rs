//! Reads the header of a safetensors file without reading or mapping its tensors.

use std::fs::File;
use std::io::{self, BufReader, Read};

use safetensors::tensor::Metadata;

/// The table of contents of a safetensors file.
///
/// The `safetensors` crate parses a header only from a buffer that holds the whole file.
#[derive(Debug)]
#[non_exhaustive]
pub struct SafetensorsHeader {
    /// Each tensor's type, shape and offsets, and the file's own metadata.
    pub tensors: Metadata,
    /// The position in the file from which those offsets count.
    pub data_start: u64,
}

impl SafetensorsHeader {
    /// Reads the header of a newly opened file. Returns `None` if the header is damaged, or if the
    /// file's length disagrees with it.
    pub fn read(mut file: &File) -> io::Result<Option<Self>> {
        let mut prefix = [0; 8];
        if file.read_exact(&mut prefix).is_err() {
            return Ok(None);
        }
        let header_length = u64::from_le_bytes(prefix);
        let json = BufReader::new(file.take(header_length));
        let Ok(tensors) = serde_json::from_reader::<_, Metadata>(json) else { return Ok(None) };
        let data_start = header_length.saturating_add(8);
        let data_length = file.metadata()?.len().checked_sub(data_start);
        Ok((data_length == Some(tensors.data_len() as u64)).then_some(Self { tensors, data_start }))
    }
}
