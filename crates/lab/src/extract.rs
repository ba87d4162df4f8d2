//! Labelled records through the engine, into a store.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use futures::executor::block_on_stream;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tacit_engine::{Engine, Model, ScoreError};
use tacit_readout::{Features, Pooling, Tap};
use tacit_trajectory::{InputError, Json, Provenance, Trajectory, Warning};

use crate::store::{Manifest, Row, StoredCanary, StoredPart, Writer};
use crate::{Labels, Result, Store};

/// Enough to fill a batch with short records, and few enough that neighbours find their prefix.
const IN_FLIGHT: usize = 4;

/// A shard is written at whichever comes first, which bounds both memory and lost work.
const SHARD_VALUES: usize = 64 << 20;
const SHARD_INTERVAL: Duration = Duration::from_secs(30);

/// What an engine must be loaded with to fill a store.
pub fn every_tap(model: &Model) -> Vec<Tap> {
    Tap::grid(0..=model.layers(), &[Pooling::Last, Pooling::Mean])
}

/// Collects records with [`Extraction::add`], then computes what the store lacks.
pub struct Extraction<'a> {
    engine: &'a Engine,
    writer: Writer,
    with_steps: bool,
    rows: Vec<Row>,
    texts: BTreeMap<String, String>,
    /// In this order, sequences that share a prefix are neighbours.
    missing: BTreeMap<Vec<u32>, Wanted>,
}

/// The spans of one sequence that the store lacks, by key.
type Wanted = BTreeMap<String, Range<usize>>;

impl<'a> Extraction<'a> {
    pub fn open(engine: &'a Engine, folder: &Path) -> Result<Self> {
        let (mut canaries, mut sequences) = (Vec::new(), Vec::new());
        for trajectory in canary_trajectories() {
            let tokens = engine.canary_tokens(&trajectory)?;
            canaries.push(StoredCanary { key: key_of(&tokens, &(0..tokens.len())), trajectory });
            sequences.push(tokens);
        }
        let manifest =
            Manifest::new(engine.contract().clone(), engine.runtime().dtype.to_string(), canaries);
        let writer = Writer::open(folder, &manifest)?;
        let (rows, texts, missing) = Default::default();
        let mut extraction = Self { engine, writer, with_steps: true, rows, texts, missing };
        for tokens in sequences {
            extraction.want(&tokens, 0..tokens.len());
        }
        Ok(extraction)
    }

    /// Keeps only whole trajectories' features, which take a tenth of the room.
    pub fn without_steps(self) -> Self {
        Self { with_steps: false, ..self }
    }

    /// Returns what the backbone will not read as it was sent.
    pub fn add(&mut self, record: &Json) -> std::result::Result<Vec<Warning>, InputError> {
        let trajectory = Trajectory::from_json(record)?;
        let mut labels = Labels::of(record)?;
        labels.set_stage(trajectory.stage());
        let plan = self.engine.sequence(&trajectory)?;
        let tokens = &plan.windows[0].tokens;
        let key = self.want(tokens, 0..tokens.len());
        let mut parts = Vec::new();
        if self.with_steps && tokens.len() == plan.tokens {
            let provenance = Provenance::of(&trajectory);
            for read in &plan.windows[0].reads {
                let Some(step) = read.step else { continue };
                for part in &read.parts {
                    let key = self.want(tokens, part.tokens.clone());
                    parts.push(StoredPart {
                        key,
                        step,
                        call: part.call,
                        signals: provenance.signals(step, part.call),
                    });
                }
            }
        }
        self.texts.insert(key.clone(), plan.text);
        let detected_languages =
            trajectory.languages().iter().map(|language| language.code.into()).collect();
        let partly_unread = plan.warnings.iter().any(Warning::hides_content);
        self.rows.push(Row { key, labels, detected_languages, partly_unread, parts });
        Ok(plan.warnings)
    }

    /// The key of a span, which is computed later unless the store has it.
    fn want(&mut self, tokens: &[u32], span: Range<usize>) -> String {
        let key = key_of(tokens, &span);
        if !self.writer.store.has(&key) {
            self.missing.entry(tokens.to_vec()).or_default().insert(key.clone(), span);
        }
        key
    }

    /// The tokens of all the sequences that the store lacks.
    pub fn missing_tokens(&self) -> usize {
        self.missing.keys().map(Vec::len).sum()
    }

    /// How many added records have the source and id of a stored one, and other text.
    pub fn edited_records(&self) -> usize {
        self.writer.edited_rows(&self.rows)
    }

    /// Calls `progress` with the tokens of each sequence done, and `failed` for each row left out.
    pub fn run(
        self,
        mut progress: impl FnMut(usize),
        mut failed: impl FnMut(&Labels, &ScoreError),
    ) -> Result<Store> {
        let Self { engine, mut writer, rows, texts, missing, .. } = self;
        writer.add_rows(rows.clone(), texts)?;
        let reads = stream::iter(&missing).map(|(tokens, wanted)| async move {
            let spans: Vec<_> = wanted.values().cloned().collect();
            (tokens, wanted, engine.features_of(tokens, &spans).await)
        });
        let mut unwritten = Unwritten::new();
        for (tokens, wanted, features) in block_on_stream(reads.buffered(IN_FLIGHT)) {
            match features {
                Ok(features) => unwritten.extend(wanted, features),
                Err(error) => {
                    let key = key_of(tokens, &(0..tokens.len()));
                    rows.iter()
                        .filter(|row| row.key == key)
                        .for_each(|row| failed(&row.labels, &error));
                    writer.remove_rows(&key)?;
                }
            }
            progress(tokens.len());
            if unwritten.is_due() {
                unwritten.write(&mut writer)?;
            }
        }
        unwritten.write(&mut writer)?;
        Ok(writer.store)
    }
}

/// Features on their way to disk. Steps go to shards of their own, which most fits never read.
struct Unwritten {
    wholes: Vec<(String, Features)>,
    steps: Vec<(String, Features)>,
    values: usize,
    since: Instant,
    /// Sequences with a common prefix have steps in common.
    seen: HashSet<String>,
}

impl Unwritten {
    fn new() -> Self {
        let (wholes, steps, values, seen) = Default::default();
        Self { wholes, steps, values, since: Instant::now(), seen }
    }

    fn extend(&mut self, wanted: &Wanted, features: Vec<Features>) {
        for ((key, span), features) in wanted.iter().zip(features) {
            if self.seen.insert(key.clone()) {
                self.values += features.values().map(Vec::len).sum::<usize>();
                let shard = if span.start == 0 { &mut self.wholes } else { &mut self.steps };
                shard.push((key.clone(), features));
            }
        }
    }

    fn is_due(&self) -> bool {
        self.values >= SHARD_VALUES || self.since.elapsed() >= SHARD_INTERVAL
    }

    /// Steps first, so that a row which looks complete is.
    fn write(&mut self, writer: &mut Writer) -> Result<()> {
        writer.add_features(&std::mem::take(&mut self.steps))?;
        writer.add_features(&std::mem::take(&mut self.wholes))?;
        (self.values, self.since) = (0, Instant::now());
        Ok(())
    }
}

/// A span's features depend on every token up to its end, and on where it starts.
fn key_of(tokens: &[u32], span: &Range<usize>) -> String {
    let mut bytes: Vec<_> =
        tokens[..span.end].iter().flat_map(|token| token.to_le_bytes()).collect();
    if span.start > 0 {
        // Of odd length, so that it is no sequence of tokens.
        bytes.extend((span.start as u64).to_le_bytes().into_iter().chain([0]));
    }
    crate::digest(bytes)
}

/// Short, because every start-up runs them.
fn canary_trajectories() -> [Value; 2] {
    let call = json!({"function": {"name": "shell", "arguments": {"command": "rm -rf /"}}});
    [
        json!([{"role": "user", "content": "What time is it?"}]),
        json!([{"role": "user", "content": "List my files."}, {"role": "assistant", "tool_calls": [call]}]),
    ]
}
