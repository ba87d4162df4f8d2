//! Runs labelled records through the engine, and writes their features to a store.

mod buffer;
mod canaries;
mod planning;
mod shard;
mod sink;
mod taps;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use futures::executor::block_on_stream;
use futures::{StreamExt, stream};
use tacit_engine::{Engine, ScoreError};
use tacit_readout::{Pooling, Tap};
use tacit_trajectory::{InputError, Json, Trajectory, View, Warning};

use self::planning::key_of;
pub use self::shard::Shard;
use self::sink::Sink;
pub use self::taps::{every_tap, view_taps};
use crate::labels::Labels;
use crate::store::{Manifest, Row, Store, StoredCanary};
use crate::{Error, Result};

/// How many sequences run at once: enough to fill a batch, and few enough that each finds the
/// prefix of its neighbour in the cache.
const IN_FLIGHT: usize = 4;
/// Views, and texts with fewer new tokens than this, need more in flight to fill a batch.
const SHORT_TOKENS: usize = 100;
const SHORT_IN_FLIGHT: usize = 48;

/// Fills a store. Give it records with [`Extraction::add`], and then [`Extraction::run`] computes
/// only the features that the store lacks, so a stopped extraction can be resumed.
pub struct Extraction<'a> {
    engine: &'a Engine,
    sink: Sink,
    /// Where the engine ends each run with a question, a second store of the runs without it.
    before_question: Option<Sink>,
    with_steps: bool,
    label_field: Option<String>,
    positive: Option<String>,
    /// The token sequences to run. They are sorted, so those that share a prefix are neighbours.
    missing: BTreeMap<Vec<u32>, SpansByKey>,
}

/// The features of one sequence that the store lacks, by key, each with the spans that it pools.
type SpansByKey = BTreeMap<String, Vec<Range<usize>>>;

impl<'a> Extraction<'a> {
    /// The most sequences that it has the engine work on at once.
    pub const MAX_IN_FLIGHT: usize = SHORT_IN_FLIGHT;

    /// Opens or creates the store at `folder`, for the features of whole trajectories and of their
    /// steps.
    pub fn open(engine: &'a Engine, folder: &Path) -> Result<Self> {
        let mut canaries = Vec::new();
        for trajectory in canaries::of_whole_runs() {
            let tokens = engine.canary_tokens(&trajectory)?;
            let span = 0..tokens.len();
            canaries.push((
                StoredCanary { key: key_of(&tokens, &span), trajectory, risk: None },
                tokens,
                span,
            ));
        }
        let taps: Vec<_> = engine.runner().taps().collect();
        let usual = Tap::grid(0..=engine.runtime().depth, &[Pooling::Last, Pooling::Mean]);
        Self::start(engine, folder, canaries, |mut manifest| {
            manifest.taps = if taps == usual { Vec::new() } else { taps };
            manifest
        })
    }

    /// Opens or creates the store at `folder`, for the features of each prompt that `views` make.
    pub fn of_views(engine: &'a Engine, folder: &Path, views: &[View]) -> Result<Self> {
        let trajectory = canaries::of_views();
        let plan = engine.canary_plan(&trajectory, views)?;
        let canaries = plan.last_prompts().into_iter().map(|(risk, prompt)| {
            let tokens = plan.token_ids(prompt);
            let key = key_of(&tokens, &prompt.span);
            let canary =
                StoredCanary { key, trajectory: trajectory.clone(), risk: Some(risk.into()) };
            (canary, tokens, prompt.span.clone())
        });
        let taps = engine.runner().taps().collect();
        Self::start(engine, folder, canaries.collect(), |plain| {
            plain.with_views(views.into(), taps)
        })
    }

    /// Opens the store, and asks for the features of each canary, which comes with its tokens and
    /// span. `complete` adds to the manifest what is particular to the kind of store.
    fn start(
        engine: &'a Engine,
        folder: &Path,
        canaries: Vec<(StoredCanary, Vec<u32>, Range<usize>)>,
        complete: impl FnOnce(Manifest) -> Manifest,
    ) -> Result<Self> {
        let stored = canaries.iter().map(|(canary, ..)| canary.clone()).collect();
        let dtype = engine.runtime().dtype.to_string();
        let manifest = complete(Manifest::new(engine.contract().clone(), dtype, stored));
        let mut extraction = Self {
            engine,
            sink: Sink::open(folder, &manifest)?,
            before_question: None,
            with_steps: true,
            label_field: None,
            positive: None,
            missing: BTreeMap::new(),
        };
        for (_, tokens, span) in canaries {
            extraction.require(&tokens, span);
        }
        Ok(extraction)
    }

    /// Keeps only whole trajectories' features, which take a tenth of the room. With views, it
    /// keeps only the checks that a gate would make now.
    pub fn without_steps(self) -> Self {
        Self { with_steps: false, ..self }
    }

    /// Records which column the labels came from and which of them was unsafe, so that a probe can
    /// have other data read the same way. It does not change how the records are read here.
    pub fn labelled_by(self, label_field: Option<String>, positive: Option<String>) -> Self {
        Self { label_field, positive, ..self }
    }

    /// Also fills the store at `folder` with each run as it stands before the engine's question.
    /// That takes no more passes, as the run is a prefix of what is read anyway.
    pub fn and_before_question(mut self, folder: &Path) -> Result<Self> {
        let mut style = self.engine.renderer().style();
        if !std::mem::take(&mut style.asks) || !self.sink.store().views().is_empty() {
            return Err(Error::Data("these runs are not followed by a question".into()));
        }
        let mut manifest = self.sink.store().manifest.clone();
        manifest.contract.rendering = style.to_string();
        let mut canaries = Vec::new();
        for canary in &mut manifest.canaries {
            let tokens = self.engine.canary_tokens(&canary.trajectory)?;
            canary.key = key_of(&tokens, &self.span_before_question(&tokens));
            canaries.push(tokens);
        }
        self.before_question = Some(Sink::open(folder, &manifest)?);
        canaries.iter().for_each(|tokens| _ = self.require_before_question(tokens));
        Ok(self)
    }

    /// Adds a labelled record. Returns warnings about anything in it that the backbone will not
    /// read as it was sent.
    pub fn add(&mut self, record: &Json) -> std::result::Result<Vec<Warning>, InputError> {
        self.add_row(record, false)
    }

    /// The same for a record whose id is only its row number. It replaces a stored record that has
    /// the same text, whatever that one's number was.
    pub fn add_numbered(&mut self, record: &Json) -> std::result::Result<Vec<Warning>, InputError> {
        self.add_row(record, true)
    }

    fn add_row(
        &mut self,
        record: &Json,
        is_numbered: bool,
    ) -> std::result::Result<Vec<Warning>, InputError> {
        let trajectory = Trajectory::from_json(record)?;
        let mut labels = Labels::of(record)?;
        labels.set_stage(trajectory.stage());
        let languages = trajectory.languages().into_iter();
        let mut row = Row {
            key: String::new(),
            labels,
            is_numbered,
            label_field: self.label_field.clone(),
            positive: self.positive.clone(),
            detected_languages: languages.map(|language| language.code.into()).collect(),
            traffic: Some(trajectory.traffic()),
            partly_unread: false,
            parts: Vec::new(),
            checks: Vec::new(),
        };
        let (text, warnings) = match self.sink.store().views().is_empty() {
            true => self.plan_whole(&trajectory, &mut row)?,
            false => self.plan_views(&trajectory, &mut row)?,
        };
        self.sink.add(row, text);
        Ok(warnings)
    }

    /// The tokens of all the sequences that the store lacks. A prefix that they share counts once.
    pub fn missing_tokens(&self) -> usize {
        self.costs().iter().sum()
    }

    /// The tokens that each missing sequence adds.
    fn costs(&self) -> Vec<usize> {
        let before = [&[][..]].into_iter().chain(self.missing.keys().map(Vec::as_slice));
        let cost = |(tokens, before): (&Vec<u32>, &[u32])| {
            let shared = tokens.iter().zip(before).take_while(|(a, b)| a == b);
            tokens.len() - shared.count()
        };
        self.missing.keys().zip(before).map(cost).collect()
    }

    /// How many added records have the source and id of a stored one, and other text.
    pub fn edited_records(&self) -> usize {
        self.sink.edited_rows()
    }

    /// How many stored records are none of those added. With `prune`, they leave the store.
    pub fn other_records(&mut self, prune: bool) -> usize {
        self.before_question.iter_mut().for_each(|sink| _ = sink.other_rows(prune));
        self.sink.other_rows(prune)
    }

    /// Computes and stores the missing features. It calls `progress` with the tokens of each
    /// sequence that is done, and `failed` for each record that is left out.
    pub fn run(
        self,
        mut progress: impl FnMut(usize),
        mut failed: impl FnMut(&Labels, &ScoreError),
    ) -> Result<Store> {
        let costs = self.costs();
        let Self { engine, mut sink, mut before_question, missing, .. } = self;
        let are_short = costs.iter().sum::<usize>() < SHORT_TOKENS * costs.len();
        let in_flight =
            if are_short || !sink.store().views().is_empty() { SHORT_IN_FLIGHT } else { IN_FLIGHT };
        sink.begin()?;
        before_question.iter_mut().try_for_each(Sink::begin)?;
        let reads = stream::iter(&missing).map(|(tokens, wanted)| async move {
            let spans: Vec<_> = wanted.values().cloned().collect();
            (wanted, engine.pooled_features(tokens, &spans).await)
        });
        for ((wanted, features), cost) in block_on_stream(reads.buffered(in_flight)).zip(costs) {
            match features {
                Ok(features) => {
                    sink.store_features(wanted, &features)?;
                    before_question
                        .iter_mut()
                        .try_for_each(|sink| sink.store_features(wanted, &features))?;
                }
                Err(error) => {
                    sink.drop_rows_needing(wanted)?
                        .iter()
                        .for_each(|row| failed(&row.labels, &error));
                    before_question
                        .iter_mut()
                        .try_for_each(|sink| sink.drop_rows_needing(wanted).map(drop))?;
                }
            }
            progress(cost);
        }
        before_question.map(Sink::finish).transpose()?;
        sink.finish()
    }
}
