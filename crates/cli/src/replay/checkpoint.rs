//! The decisions of a replay that has not finished, so that the same command resumes it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::calls::CallKey;
use crate::checking::CallDecision;
use crate::system::private;

/// An append-only file of decisions. The default has no file, and keeps nothing.
#[derive(Default)]
pub struct Checkpoint {
    file: Option<(File, PathBuf)>,
    earlier: HashMap<String, CallDecision>,
}

impl Checkpoint {
    /// Replays whose `settings` are the same share one.
    pub fn open(settings: impl std::fmt::Debug) -> Result<Self> {
        let path = private::state_folder("replay")?.join(private::name_for(settings));
        let mut file =
            private::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
        // The last line may have been cut short, so the next must not run on from it.
        writeln!(file)?;
        let lines = fs::read(&path)?;
        let lines = lines.split(|&byte| byte == b'\n');
        let earlier = lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();
        Ok(Self { file: Some((file, path)), earlier })
    }

    pub fn earlier_calls(&self) -> usize {
        self.earlier.len()
    }

    pub fn get(&self, key: &CallKey) -> Option<CallDecision> {
        self.earlier.get(&hex::encode(key)).cloned()
    }

    pub fn keep(&mut self, key: &CallKey, outcome: CallDecision) -> Result<CallDecision> {
        if let Some((file, path)) = &mut self.file {
            let line = serde_json::to_string(&(hex::encode(key), &outcome))? + "\n";
            file.write_all(line.as_bytes())
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(outcome)
    }

    /// Reasons quote users' text, so they are kept no longer than they are needed.
    pub fn discard(self) {
        _ = self.file.map(|(_, path)| fs::remove_file(path));
    }
}
