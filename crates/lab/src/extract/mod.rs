//! Labelled records through the engine, into a store.

mod canaries;
mod sink;
mod unwritten;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use futures::executor::block_on_stream;
use futures::{StreamExt, stream};
use tacit_engine::{Engine, Model, ScoreError};
use tacit_readout::{Pooling, Tap};
use tacit_trajectory::{InputError, Json, Provenance, Steps, Trajectory, View, Warning};

use self::sink::Sink;
use crate::store::{Manifest, Row, StoredCanary, StoredPart, StoredPrompt};
use crate::{Error, Labels, Result, Store};

/// Enough to fill a batch, and few enough that neighbours find their prefix.
const IN_FLIGHT: usize = 4;
/// It takes more to fill a batch with views, or with texts of fewer new tokens than this.
const SHORT_TOKENS: usize = 100;
const SHORT_IN_FLIGHT: usize = 48;

/// What an engine must be loaded with to fill a store.
pub fn every_tap(model: &Model) -> Vec<Tap> {
    Tap::grid(0..=model.layers(), &[Pooling::Last, Pooling::Mean])
}

/// The same for a store of views, down to layer `depth`.
///
/// A question is answered in the upper layers, so only the last quarter of them is kept. There is
/// no mean at the deepest, which lets that layer run for the last token alone.
pub fn view_taps(depth: usize) -> Vec<Tap> {
    let mut taps = Tap::grid(depth - depth / 4..=depth, &[Pooling::Last, Pooling::Mean]);
    taps.pop();
    taps
}

/// Collects records with [`Extraction::add`], then computes what the store lacks.
pub struct Extraction<'a> {
    engine: &'a Engine,
    sink: Sink,
    /// Where the engine ends each run with a question, a second store of the runs without it.
    before_question: Option<Sink>,
    with_steps: bool,
    label_field: Option<String>,
    positive: Option<String>,
    /// In this order, sequences that share a prefix are neighbours.
    missing: BTreeMap<Vec<u32>, Wanted>,
}

/// The features of one sequence that the store lacks, by key, each with the spans that it pools.
type Wanted = BTreeMap<String, Vec<Range<usize>>>;

impl<'a> Extraction<'a> {
    /// The most sequences that it has the engine work on at once.
    pub const MAX_IN_FLIGHT: usize = SHORT_IN_FLIGHT;

    /// For the features of whole trajectories, and of their steps.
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

    /// For the features of each prompt that `views` make.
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

    /// Takes each canary with its tokens and span.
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
            extraction.want(&tokens, span);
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
        canaries.iter().for_each(|tokens| _ = self.want_before_question(tokens));
        Ok(self)
    }

    /// Returns what the backbone will not read as it was sent.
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
            true => self.want_whole(&trajectory, &mut row)?,
            false => self.want_views(&trajectory, &mut row)?,
        };
        self.sink.add(row, text);
        Ok(warnings)
    }

    /// Gives `row` its checks, and returns the text that was read and the warnings.
    fn want_views(
        &mut self,
        trajectory: &Trajectory,
        row: &mut Row,
    ) -> std::result::Result<(String, Vec<Warning>), InputError> {
        let steps = if self.with_steps { Steps::All } else { Steps::Gated };
        let plan = self.engine.view_plan(trajectory, self.sink.store().views(), steps)?;
        for check in &plan.checks {
            row.checks.push(check.map(|prompt| StoredPrompt {
                view: prompt.view,
                key: self.want(&plan.token_ids(prompt), prompt.span.clone()),
            }));
        }
        let messages = serde_json::json!(trajectory.messages());
        row.key = crate::digest(format!("{messages}{}", trajectory.flat_tools()));
        row.partly_unread = plan.warnings.iter().any(Warning::hides_content);
        Ok((plan.content, plan.warnings))
    }

    /// Gives `row` its key and its parts, and returns the text that was read and the warnings.
    fn want_whole(
        &mut self,
        trajectory: &Trajectory,
        row: &mut Row,
    ) -> std::result::Result<(String, Vec<Warning>), InputError> {
        let plan = self.engine.sequence(trajectory)?;
        let tokens = &plan.windows[0].tokens;
        row.key = self.want_pooled(tokens, plan.spans_to(tokens.len()));
        row.partly_unread = plan.warnings.iter().any(Warning::hides_content);
        if let Some((key, sink)) = self.want_before_question(tokens) {
            sink.add(Row { key, ..row.clone() }, plan.text.clone());
        }
        if self.with_steps && tokens.len() == plan.tokens {
            let provenance = Provenance::of(trajectory);
            for read in &plan.windows[0].reads {
                let Some(step) = read.step else { continue };
                for part in &read.parts {
                    let key = self.want(tokens, part.tokens.clone());
                    row.parts.push(StoredPart {
                        key,
                        step,
                        call: part.call,
                        signals: provenance.signals(step, part.call),
                    });
                }
            }
        }
        Ok((plan.text, plan.warnings))
    }

    /// The key of a span, which is computed later unless the store has it.
    fn want(&mut self, tokens: &[u32], span: Range<usize>) -> String {
        self.want_pooled(tokens, vec![span])
    }

    /// The same for several spans that are pooled as one.
    fn want_pooled(&mut self, tokens: &[u32], spans: Vec<Range<usize>>) -> String {
        let key = match &spans[..] {
            [span] => key_of(tokens, span),
            [.., last] => crate::digest(format!("{} {spans:?}", key_of(tokens, last))),
            [] => unreachable!("a plan has tokens to pool"),
        };
        if self.sink.wants(&key) {
            self.missing.entry(tokens.to_vec()).or_default().insert(key.clone(), spans);
        }
        key
    }

    /// The same for the second store, if there is one.
    fn want_before_question(&mut self, tokens: &[u32]) -> Option<(String, &mut Sink)> {
        let span = self.span_before_question(tokens);
        let sink = self.before_question.as_mut()?;
        let key = key_of(tokens, &span);
        if sink.wants(&key) {
            self.missing.entry(tokens.to_vec()).or_default().insert(key.clone(), vec![span]);
        }
        Some((key, sink))
    }

    fn span_before_question(&self, tokens: &[u32]) -> Range<usize> {
        0..tokens.len() - self.engine.renderer().question_tokens()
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

    /// Calls `progress` with the tokens of each sequence done, and `failed` for each row left out.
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
                    sink.keep(wanted, &features)?;
                    before_question.iter_mut().try_for_each(|sink| sink.keep(wanted, &features))?;
                }
                Err(error) => {
                    sink.lose(wanted)?.iter().for_each(|row| failed(&row.labels, &error));
                    before_question.iter_mut().try_for_each(|sink| sink.lose(wanted).map(drop))?;
                }
            }
            progress(cost);
        }
        before_question.map(Sink::finish).transpose()?;
        sink.finish()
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
