//! The store that a command works on: one that it is given, or one extracted for it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tacit_engine::{Engine, Model, Progress};
use tacit_lab::{Extraction, Store, every_tap, view_taps};
use tacit_trajectory::{Style, View};

use crate::flags::{DEFAULT_MODEL, RunFlags};
use crate::input::{self, Input};
use crate::output;

/// What to extract with.
pub struct Extractor<'a> {
    pub model: Option<&'a str>,
    pub style: Option<Style>,
    /// Empty for the features of whole trajectories.
    pub views: &'a [View],
    pub with_steps: bool,
    /// The backbone stops at this layer, and the store has no deeper one.
    pub max_layer: Option<usize>,
    pub run: &'a RunFlags,
}

impl Extractor<'_> {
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
            check_model(&store, self.model)?;
            return Ok((work(&store)?, 0));
        }
        let scratch = tempfile::Builder::new().prefix("tacit-store-").tempdir()?;
        let (store, failures) = self.extract(&input::read_all(paths), scratch.path(), None)?;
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
        let model = self.run.open_model(self.model.unwrap_or(DEFAULT_MODEL))?;
        Ok(model.with_style(self.style.unwrap_or_default()))
    }

    /// Also returns how many records failed.
    pub fn extract(
        &self,
        inputs: &[Input],
        folder: &Path,
        before_question: Option<&Path>,
    ) -> Result<(Store, usize)> {
        let model = self.open_model()?;
        let depth = self.max_layer.unwrap_or(usize::MAX).min(model.layers());
        let mut taps = if self.views.is_empty() { every_tap(&model) } else { view_taps(depth) };
        taps.retain(|tap| tap.layer <= depth);
        let engine = Engine::load(model, &taps, &self.run.settings())?;
        let mut extraction = match self.views {
            [] => Extraction::open(&engine, folder)?,
            views => Extraction::of_views(&engine, folder, views)?,
        };
        if !self.with_steps {
            extraction = extraction.without_steps();
        }
        if let Some(folder) = before_question {
            extraction = extraction.and_before_question(folder)?;
        }
        let mut failures = 0;
        for input in inputs {
            match input.read(|json| extraction.add(json)) {
                Ok(mut warnings) => {
                    warnings.retain(|warning| warning.hides_content());
                    output::warn(&input.place, &warnings);
                }
                Err(failure) => {
                    failures += 1;
                    output::complain(failure.message);
                }
            }
        }
        if failures > 0 && failures == inputs.len() {
            bail!("no record could be extracted");
        }
        let edited = extraction.edited_records();
        if edited > 0 {
            output::caution(format!(
                "{edited} records have the source and id of a stored one, and other text; both are \
                 kept, so use a new store if these are corrections"
            ));
        }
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
                progress.suspend(|| output::complain(format!("record {}: {error}", labels.id)));
            },
        )?;
        Ok((store, failures))
    }
}

/// A store needs no backbone, so one that is named must be its own.
pub fn check_model(store: &Store, name: Option<&str>) -> Result<()> {
    let Some(name) = name else { return Ok(()) };
    let style = Style::named(&store.contract().rendering).unwrap_or_default();
    let contract = Model::open(name)?.with_style(style).contract();
    store.contract().check(&contract).context("the store does not match --model")
}

/// The stores that `paths` name, read as one, or `None` if they are files of records.
pub fn store_among(paths: &[PathBuf]) -> Result<Option<Store>> {
    if !paths.iter().any(|path| path.is_dir()) {
        return Ok(None);
    }
    let open = |path: &PathBuf| match path {
        _ if Store::is_at(path) => Ok(Store::open(path)?),
        _ if path.is_dir() => bail!("{} is a folder, and not a store", path.display()),
        _ => bail!(
            "{} is not a store; give stores or files of records, and not both",
            path.display()
        ),
    };
    paths.iter().map(open).reduce(|all, next| Ok(all?.join(next?)?)).transpose()
}
