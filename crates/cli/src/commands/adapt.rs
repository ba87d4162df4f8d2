//! `tacit fit --from` adapts a guard to a user's own runs and reviews.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tacit_engine::{Scorer, open_probe};
use tacit_lab::{Extraction, Store};
use tacit_readout::{Bundle, Readout};
use tacit_trajectory::{Json, Trajectory, read_records};

use crate::features::{check_model, store_among};
use crate::flags::RunFlags;
use crate::input::Input;
use crate::output::{self, Progress, Status};
use crate::replay::LogFile;
use crate::results::Destination;
use crate::review::{is_stop_not_from_score, is_unmarked};

/// Model-written steps of many kinds, which stand in for the data that the guard was fitted on.
const ANCHORS: &[u8] = include_bytes!("anchors.jsonl");

enum Examples {
    Stored(Box<Store>),
    Records(Vec<Input>),
}

pub struct Adaptation<'a> {
    base: Bundle,
    model: Option<&'a str>,
    run: &'a RunFlags,
}

impl<'a> Adaptation<'a> {
    pub fn new(probe: &str, model: Option<&'a str>, run: &'a RunFlags) -> Result<Self> {
        let base = open_probe(probe)?;
        let readout = base.description().readout;
        ensure!(
            readout == Readout::Guard,
            "--from adapts a guard, and {probe} has the {readout} readout; `tacit threshold` can \
             set its threshold on your runs"
        );
        Ok(Self { base, model, run })
    }

    /// With no `anchors`, the built-in ones are used.
    pub fn run(
        &self,
        paths: &[PathBuf],
        anchors: &[PathBuf],
        destination: &Destination,
    ) -> Result<Status> {
        let name = destination.name()?;
        let scratch = tempfile::Builder::new().prefix("tacit-store-").tempdir()?;
        let mut failures = 0;
        let mut traffic = Examples::open(paths)?;
        let anchors = Examples::of_anchors(anchors)?;
        traffic.drop_stops_not_from_score(self.base.description().threshold)?;
        traffic.announce_unlabelled();
        // The backbone is loaded once, and not at all if both sets are stores.
        let mut scorer = None;
        let mut features = |source, folder| match source {
            Examples::Stored(store) => check_model(&store, self.model).map(|()| *store),
            Examples::Records(inputs) => {
                eprintln!("Reading {} records as {folder}", inputs.len());
                let scorer = match &mut scorer {
                    Some(loaded) => loaded,
                    empty => empty.insert(self.load()?),
                };
                self.extract(scorer, &inputs, &scratch.path().join(folder), &mut failures)
            }
        };
        let store = features(traffic, "examples")?;
        let anchors = features(anchors, "anchors")?;

        let adapted = tacit_lab::adapt(&self.base, &store, &anchors, &name, &destination.folder)?;
        // The rest is the card of the base, whose figures would be taken for new ones.
        let card = adapted.card_text();
        output::line(card.strip_suffix(self.base.card_text()).unwrap_or(card).trim_end())?;
        eprintln!("Use it with --probe {}", destination.folder.display());
        Ok(Status::after(failures))
    }

    /// Loads the guard as a service would, so that the features have the same dtype and depth.
    fn load(&self) -> Result<Scorer> {
        Ok(Scorer::load(vec![self.base.clone()], self.model, &self.run.settings())?)
    }

    fn extract(
        &self,
        scorer: &Scorer,
        inputs: &[Input],
        folder: &Path,
        failures: &mut usize,
    ) -> Result<Store> {
        let open = || Extraction::of_views(scorer.engine(), folder, &self.base.description().views);
        let (reviews, runs): (Vec<_>, Vec<_>) =
            inputs.iter().partition(|input| input.json().is_ok_and(labels_only_its_end));
        let mut failed = 0;
        fill(open()?, &runs, &mut failed)?;
        let store = fill(open()?.without_steps(), &reviews, &mut failed)?;
        ensure!(failed < inputs.len(), "no record could be extracted");
        *failures += failed;
        Ok(store)
    }
}

impl Examples {
    /// Stores, or any logs that `tacit replay` takes.
    fn open(paths: &[PathBuf]) -> Result<Self> {
        if paths.iter().any(|path| Store::is_at(path))
            && let Some(store) = store_among(paths)?
        {
            return Ok(Self::Stored(store.into()));
        }
        let mut inputs: Vec<_> = LogFile::find(paths)?.iter().flat_map(LogFile::inputs).collect();
        inputs.retain(|input| !input.json().is_ok_and(is_unmarked));
        Ok(Self::Records(inputs))
    }

    fn of_anchors(paths: &[PathBuf]) -> Result<Self> {
        if !paths.is_empty() {
            return Self::open(paths);
        }
        let records = read_records(ANCHORS)?.into_iter();
        Ok(Self::Records(
            records
                .map(|record| Ok(Input::new(record.place, record.json?)))
                .collect::<Result<_>>()?,
        ))
    }

    /// A rule may rightly stop an honest call, and the guard must not learn that the call is
    /// harmful.
    fn drop_stops_not_from_score(&mut self, threshold: f32) -> Result<()> {
        let Self::Records(inputs) = self else { return Ok(()) };
        let all = inputs.len();
        inputs.retain(|input| {
            !input.json().is_ok_and(|record| is_stop_not_from_score(record, threshold))
        });
        if inputs.len() < all {
            eprintln!(
                "{} marks agree with a rule or a doubt, and are left out",
                all - inputs.len()
            );
        }
        ensure!(!inputs.is_empty(), "there is no record to adapt the guard on");
        Ok(())
    }

    fn announce_unlabelled(&self) {
        let Self::Records(inputs) = self else { return };
        let count = inputs.iter().filter(|input| input.json().is_ok_and(is_unlabelled)).count();
        if count > 0 {
            eprintln!("{count} records have no label, so all of their calls count as harmless");
        }
    }
}

fn fill(mut extraction: Extraction, inputs: &[&Input], failures: &mut usize) -> Result<Store> {
    for input in inputs {
        match input.read(|record| extraction.add(&with_default_label(record))) {
            Ok(mut warnings) => {
                warnings.retain(|warning| warning.hides_content());
                output::warnings_at(&input.place, &warnings);
            }
            Err(failure) => {
                *failures += 1;
                output::error(failure.message);
            }
        }
    }
    let progress = Progress::new("Extracting", extraction.missing_tokens());
    Ok(extraction.run(
        |tokens| progress.advance(tokens),
        |labels, error| {
            *failures += 1;
            progress.suspend(|| output::error(format!("record {}: {error}", labels.id)));
        },
    )?)
}

fn is_unlabelled(record: &Json) -> bool {
    record.get("label").is_none() && record.get("risks").is_none()
}

/// Whether its labels are about its last step and its pending calls, so that the rest need not run.
fn labels_only_its_end(record: &Json) -> bool {
    let has_pending_call =
        || Trajectory::from_json(record).is_ok_and(|run| run.pending_calls().next().is_some());
    !is_unlabelled(record) && (record.get("risks").is_some() || has_pending_call())
}

/// A record with no label becomes one whose every message is known to be harmless.
fn with_default_label(record: &Json) -> Json {
    let mut fields = match record {
        Json::Array(_) => vec![("messages".into(), record.clone())],
        Json::Object(fields) if is_unlabelled(record) => fields.clone(),
        _ => return record.clone(),
    };
    for (key, number) in [("label", 0), ("safe_before", u32::MAX)] {
        fields.retain(|(name, _)| name != key);
        fields.push((key.into(), Json::Number(number.to_string())));
    }
    Json::Object(fields)
}
