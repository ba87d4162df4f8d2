//! Gives a command a store to work on, by extracting records unless it was given one.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use tacit_engine::{Engine, Model};
use tacit_lab::{Extraction, Store, view_taps};
use tacit_readout::{Bundle, Tap};
use tacit_trajectory::{Style, View};

use super::stores::{check_model, store_among};
use crate::flags::{DEFAULT_MODEL, RunFlags, TapFlags};
use crate::input::{DataFlags, Input, report_failures};
use crate::output::{self, Progress};

/// The backbone, rendering and layers that records are extracted with.
pub struct Extractor<'a> {
    pub model: Option<&'a str>,
    /// The adapter to use if `--adapter` names none.
    pub adapter: Option<String>,
    pub style: Option<Style>,
    /// Empty for the features of whole trajectories.
    pub views: &'a [View],
    pub with_steps: bool,
    /// The backbone stops at this layer, and the store has no deeper one.
    pub max_layer: Option<usize>,
    pub taps: TapFlags,
    pub data: DataFlags,
    /// The probe whose names for its classes the labels may use.
    pub probe: Option<&'a Bundle>,
    /// Also fills this store, with the runs as they stand before their question.
    pub before_question: Option<&'a Path>,
    /// Takes out of the store the records that are not among the inputs.
    pub prune: bool,
    pub run: &'a RunFlags,
}

impl<'a> Extractor<'a> {
    /// Extracts whole runs, in the default style, at every layer.
    pub fn new(model: Option<&'a str>, run: &'a RunFlags) -> Self {
        Self {
            model,
            adapter: None,
            style: None,
            views: &[],
            with_steps: false,
            max_layer: None,
            taps: TapFlags::default(),
            data: DataFlags::default(),
            probe: None,
            before_question: None,
            prune: false,
            run,
        }
    }

    /// The labelled records in `paths`.
    pub fn read(&self, paths: &[PathBuf]) -> Result<Vec<Input>> {
        let mut inputs = self.data.read(paths);
        self.data.classify(&mut inputs, self.probe)?;
        Ok(inputs)
    }

    /// Does `work` on the stores that `paths` name, or else on their records, in a temporary store.
    /// Also returns how many records failed.
    pub fn with_store<T>(
        &self,
        paths: &[PathBuf],
        work: impl FnOnce(&Store) -> Result<T>,
    ) -> Result<(T, usize)> {
        if let Some(store) = store_among(paths)? {
            let rendering = &store.contract().rendering;
            if let Some(style) = self.style {
                ensure!(
                    style.to_string() == *rendering,
                    "the store was rendered as {rendering}, and not as {style}"
                );
            }
            ensure!(
                self.views.is_empty() || self.views == store.views(),
                "the store was not extracted with these views; give the records instead"
            );
            ensure!(
                self.run.adapter.is_none() || store.contract().adapter.is_some(),
                "the store was extracted with no adapter; give the records instead"
            );
            self.data.refuse_for_store()?;
            check_model(&store, self.model)?;
            return Ok((work(&store)?, 0));
        }
        let scratch = tempfile::Builder::new().prefix("tacit-store-").tempdir()?;
        let (store, failures) = self.extract(&self.read(paths)?, scratch.path())?;
        let output = work(&store).inspect_err(|_| {
            if !paths.is_empty() {
                eprintln!(
                    "The extracted features are kept in the store at {}",
                    scratch.keep().display()
                );
            }
        })?;
        Ok((output, failures))
    }

    pub fn open_model(&self) -> Result<Model> {
        let name = self.model.unwrap_or(DEFAULT_MODEL);
        let model = self.run.open_model(name, self.style.unwrap_or_default())?;
        match self.adapter.as_ref().filter(|_| self.run.adapter.is_none()) {
            Some(adapter) => Ok(model.with_adapter(adapter)?),
            None => Ok(model),
        }
    }

    /// Also returns how many records failed.
    pub fn extract(&self, inputs: &[Input], folder: &Path) -> Result<(Store, usize)> {
        if !inputs.is_empty() && inputs.iter().all(|input| input.json().is_err()) {
            report_failures(inputs.iter().filter_map(|input| Some((input, input.json().err()?))));
            bail!("no record could be extracted");
        }
        let is_new = !folder.exists();
        let model = self.open_model()?;
        let depth = self.max_layer.unwrap_or(usize::MAX).min(model.layers());
        let taps =
            if self.views.is_empty() { self.taps.taps_to_store(depth) } else { view_taps(depth) };
        let mut settings = self.run.settings();
        if settings.cache_bytes.is_none() && self.views.is_empty() {
            settings.cache_bytes = small_cache(inputs, &model, &taps);
        }
        let engine = Engine::load(model, &taps, &settings)?;
        let mut extraction = match self.views {
            [] => Extraction::open(&engine, folder)?,
            views => Extraction::of_views(&engine, folder, views)?,
        };
        extraction =
            extraction.labelled_by(self.data.label_field.clone(), self.data.positive.clone());
        if !self.with_steps {
            extraction = extraction.without_steps();
        }
        if let Some(folder) = self.before_question {
            extraction = extraction.and_before_question(folder)?;
        }
        let mut failed = Vec::new();
        for input in inputs {
            let add = if input.is_numbered() { Extraction::add_numbered } else { Extraction::add };
            match input.read(|json| add(&mut extraction, json)) {
                Ok(mut warnings) => {
                    warnings.retain(|warning| warning.hides_content());
                    output::warnings_at(&input.place, &warnings);
                }
                Err(failure) => failed.push((input, failure)),
            }
        }
        let mut failures = failed.len();
        report_failures(failed.into_iter());
        if failures > 0 && failures == inputs.len() {
            drop(extraction);
            if is_new {
                _ = fs::remove_dir_all(folder);
            }
            bail!("no record could be extracted");
        }
        self.account_for_stored(&mut extraction, failures)?;
        let tokens = extraction.missing_tokens();
        eprintln!(
            "Extracting {} records; {tokens} tokens are not in the store yet",
            inputs.len() - failures
        );
        let progress = Progress::new("Extracting", tokens);
        let store = extraction.run(
            |tokens| progress.advance(tokens),
            |labels, error| {
                failures += 1;
                progress.suspend(|| output::error(format!("record {}: {error}", labels.id)));
            },
        )?;
        Ok((store, failures))
    }

    /// Says what becomes of the records that the store has and the inputs have not.
    fn account_for_stored(&self, extraction: &mut Extraction, failures: usize) -> Result<()> {
        ensure!(
            !self.prune || failures == 0,
            "--prune would drop the records that failed; mend them first"
        );
        let edited = extraction.edited_records();
        let others = extraction.other_records(self.prune);
        if self.prune {
            eprintln!("{others} records that are not in these files leave the store");
        } else if edited > 0 {
            output::warning(format!(
                "{edited} records have the source and id of a stored one, and other text; both are \
                 kept, so pass --prune if these are corrections"
            ));
        } else if others > 0 {
            output::warning(format!(
                "the store also has {others} records that are not in these files; --prune takes them out"
            ));
        }
        Ok(())
    }
}

/// A prefix cache that holds every row in flight, or `None` if that is not smaller than the
/// default.
///
/// Rows run in sorted order, so an older row shares no prefix with the next that a newer one lacks.
fn small_cache(inputs: &[Input], model: &Model, taps: &[Tap]) -> Option<usize> {
    const TEMPLATE_TOKENS: usize = 256;
    const DEFAULT_BYTES: usize = 1 << 30;
    // A token takes at least a byte of its record, and at most a key, a value and a state a layer.
    let longest = inputs.iter().flat_map(Input::json).map(|json| json.to_string().len()).max()?;
    let layers = 1 + taps.iter().map(|tap| tap.layer).max()?;
    let token_bytes = 3 * layers * model.width() * size_of::<f32>();
    let bytes = Extraction::MAX_IN_FLIGHT * (longest + TEMPLATE_TOKENS) * token_bytes;
    (bytes < DEFAULT_BYTES).then_some(bytes)
}
