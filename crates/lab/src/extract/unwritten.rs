//! Features on their way to disk.

use std::ops::Range;
use std::time::{Duration, Instant};

use tacit_readout::Features;

use crate::Result;
use crate::store::Writer;

/// A shard is written at whichever comes first, which bounds both memory and lost work.
const SHARD_VALUES: usize = 64 << 20;
const SHARD_INTERVAL: Duration = Duration::from_secs(30);

/// Steps go to shards of their own, which most fits never read.
pub struct Unwritten {
    wholes: Vec<(String, Features)>,
    steps: Vec<(String, Features)>,
    values: usize,
    since: Instant,
}

impl Unwritten {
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

    /// Steps first, so that a row which looks complete is.
    pub fn write(&mut self, writer: &mut Writer) -> Result<()> {
        writer.add_features(&std::mem::take(&mut self.steps))?;
        writer.add_features(&std::mem::take(&mut self.wholes))?;
        (self.values, self.since) = (0, Instant::now());
        Ok(())
    }
}
