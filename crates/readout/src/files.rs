//! What the files of bundles and stores share: versioned manifests, f32 tensors and atomic writes.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempPath;

/// A file that is complete and synced under a temporary name. Dropping a draft deletes it.
///
/// Renaming it is atomic, so a reader sees the old file or the new one, and never part of either.
#[derive(Debug)]
pub struct Draft(TempPath);

impl Draft {
    /// Writes `bytes` to `path`, replacing any draft that a crash left there.
    pub fn write(path: &Path, bytes: &[u8]) -> io::Result<Self> {
        let draft = TempPath::try_from_path(path)?;
        let mut file = File::create(&draft)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        Ok(Self(draft))
    }

    /// Moves the draft to `path`, which must be on the same file system.
    pub fn rename_to(self, path: &Path) -> io::Result<()> {
        Ok(self.0.persist(path)?)
    }
}

/// Parses a manifest whose `format_version` is at most `version`, both as `T` and as plain JSON.
pub fn read_manifest<T: DeserializeOwned>(
    bytes: &[u8],
    version: u64,
) -> Result<(T, Value), String> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let json: Value =
        serde_json::from_slice(bytes).map_err(|error| format!("not JSON: {error}"))?;
    match json["format_version"].as_u64() {
        // The bytes are parsed again so that an error has a line number.
        Some(found) if (1..=version).contains(&found) => {
            Ok((serde_json::from_slice(bytes).map_err(|error| error.to_string())?, json))
        }
        Some(found) => Err(format!(
            "format_version is {found}, and this release reads up to {version}; upgrade Tacit"
        )),
        None => Err("format_version is not a whole number".into()),
    }
}

/// Encodes `(name, shape, values)` tensors and a metadata entry as a safetensors file.
///
/// # Panics
/// If a shape does not match its values.
pub fn write_tensors<'a>(
    tensors: impl IntoIterator<Item = (String, Vec<usize>, &'a [f32])>,
    metadata: Option<(&str, String)>,
) -> Vec<u8> {
    let encode = |values: &[f32]| values.iter().flat_map(|value| value.to_le_bytes()).collect();
    let encoded: Vec<(_, _, Vec<u8>)> =
        tensors.into_iter().map(|(name, shape, values)| (name, shape, encode(values))).collect();
    let views = encoded.iter().map(|(name, shape, bytes)| {
        (name, TensorView::new(Dtype::F32, shape.clone(), bytes).expect("a shape that fits"))
    });
    let metadata = metadata.map(|(key, value)| [(key.to_owned(), value)].into());
    safetensors::serialize(views, metadata).expect("a header of ordinary size")
}

/// Decodes the little-endian bytes of an f32 tensor.
pub fn decode_f32(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}
