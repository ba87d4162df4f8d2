//! Holds features in memory until there are enough to write as one file.

use std::ops::Range;
use std::time::{Duration, Instant};

use tacit_readout::Features;

use crate::Result;
use crate::store::Writer;

/// A file is written at whichever of these limits comes first, which bounds both memory and lost
/// work.
const SHARD_VALUES: usize = 64 << 20;
const SHARD_INTERVAL: Duration = Duration::from_secs(30);

/// Features that are not on disk yet. Steps go to files of their own, which most fits never read.
pub struct WriteBuffer {
    wholes: Vec<(String, Features)>,
    steps: Vec<(String, Features)>,
    values: usize,
    since: Instant,
}

impl WriteBuffer {
    pub fn new() -> Self {
        Self { wholes: Vec::new(), steps: Vec::new(), values: 0, since: Instant::now() }
    }

    pub fn push(&mut self, key: &str, span: &Range<usize>, features: Features) {
        self.values += features.values().map(Vec::len).sum::<usize>();
        let shard = if span.start == 0 { &mut self.wholes } else { &mut self.steps };
        shard.push((key.into(), features));
    }

    pub fn is_due(&self) -> bool {
        self.values >= SHARD_VALUES || self.since.elapsed() >= SHARD_INTERVAL
    }

    /// Writes the steps first, so that a row whose whole-run features are stored has its steps too.
    pub fn write(&mut self, writer: &mut Writer) -> Result<()> {
        writer.add_features(&std::mem::take(&mut self.steps))?;
        writer.add_features(&std::mem::take(&mut self.wholes))?;
        self.values = 0;
        self.since = Instant::now();
        Ok(())
    }
}
