//! A backbone's weight files, which are downloaded only when a layer in them is needed.

use std::collections::BTreeSet;
use std::path::PathBuf;

use tacit_backbone::{Checkpoint, Config, LoraAdapter};

use super::hub::Snapshot;
use crate::error::LoadError;

/// Where a backbone's weights are, or can be fetched from.
pub struct WeightFiles {
    pub config: Config,
    pub(super) folder: PathBuf,
    /// `None` for a local folder.
    pub(super) snapshot: Option<Snapshot>,
    pub(super) adapter: Option<LoraAdapter>,
}

impl WeightFiles {
    /// The checkpoint, with every file that the hidden states down to `depth` depend on.
    pub fn down_to(&self, depth: usize) -> Result<Checkpoint, LoadError> {
        self.fetch(|checkpoint| checkpoint.weight_files(depth))
    }

    /// The checkpoint, once the files that are `needed` of it have been fetched.
    pub(super) fn fetch(
        &self,
        needed: impl Fn(&Checkpoint) -> BTreeSet<&str>,
    ) -> Result<Checkpoint, LoadError> {
        if let Some(snapshot) = &self.snapshot {
            if !self.folder.join("model.safetensors").exists() {
                snapshot.fetch_if_present("model.safetensors.index.json")?;
            }
            snapshot.fetch_weights(needed(&Checkpoint::open(&self.folder)?).into_iter())?;
        }
        Ok(Checkpoint::open(&self.folder)?.with_adapter(self.adapter.clone()))
    }
}
