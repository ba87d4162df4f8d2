//! Divides records among the workers of one extraction.

use std::str::FromStr;

use tacit_trajectory::Json;

use crate::hashing::hash;
use crate::labels::Labels;

/// One worker's part of the records, written `i/n`. A group is never divided, so the prefix that
/// its rows have in common is computed once.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    index: u64,
    workers: u64,
}

impl Shard {
    /// Whether this worker should extract `record`. One that cannot be read belongs to every shard,
    /// so that none passes over it quietly.
    pub fn holds(&self, record: &Json) -> bool {
        let worker = |labels: Labels| hash(&format!("share:{}", labels.group)) % self.workers;
        Labels::of(record).map_or(true, |labels| worker(labels) == self.index)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    /// Kubernetes counts its workers from 0 and Slurm often from 1, so `n/n` is `0/n`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').map(|(index, workers)| (index.parse::<u64>(), workers.parse()));
        match numbers {
            Some((Ok(index), Ok(workers @ 1..))) if index <= workers => {
                Ok(Self { index: index % workers, workers })
            }
            _ => Err("use i/n, with i from 0 to n - 1, or from 1 to n"),
        }
    }
}
