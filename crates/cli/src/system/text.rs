//! Reads a text file, whichever Unicode encoding an editor saved it in.

use std::path::Path;

use tacit_trajectory::decode_text;

pub fn read_text(path: &Path) -> anyhow::Result<String> {
    Ok(str::from_utf8(&decode_text(&std::fs::read(path)?)?)?.into())
}
