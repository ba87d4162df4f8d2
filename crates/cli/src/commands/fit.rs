use std::path::{self, PathBuf};

use anyhow::{Context, Result};
use tacit_engine::Model;
use tacit_lab::{FitOptions, Store};

use super::extract::{extract, store_among};
use crate::flags::{DEFAULT_MODEL, RunFlags};
use crate::progress::Progress;
use crate::{Status, input, output};

/// Select and fit a probe, from a store or from labelled records
#[derive(clap::Args)]
pub struct Args {
    /// A store, or files of labelled records to extract first
    #[arg(required = true, value_name = "STORE|DATA")]
    paths: Vec<PathBuf>,
    /// The bundle's folder
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The backbone to extract records with [default: smollm2-135m]
    #[arg(long)]
    model: Option<String>,
    /// The kind of readout
    #[arg(long, default_value = "probe", value_parser = ["probe"])]
    readout: String,
    /// The probe's name in results [default: the folder's]
    #[arg(long)]
    name: Option<String>,
    /// Decides which fold each group is in
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Test on each of five folds in turn, then fit on every row, in place of holding one fold out
    #[arg(long)]
    cross_validate: bool,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        tacit_lab::check_destination(&self.output)?;
        if let Some(store) = store_among(&self.paths)? {
            if let Some(name) = &self.model {
                let matches = store.contract().check(&Model::open(name)?.contract());
                matches.context("the store does not match --model")?;
            }
            return self.fit(&store).map(|()| Status::Handled);
        }
        let scratch = tempfile::Builder::new().prefix("tacit-store-").tempdir()?;
        let model = self.model.as_deref().unwrap_or(DEFAULT_MODEL);
        let (store, status) =
            extract(&input::read_all(&self.paths), model, scratch.path(), false, &self.run)?;
        self.fit(&store).inspect_err(|_| {
            eprintln!(
                "The extracted features are kept in the store at {}",
                scratch.keep().display()
            );
        })?;
        Ok(status)
    }

    fn fit(&self, store: &Store) -> Result<()> {
        let folder_name =
            path::absolute(&self.output)?.file_name().map(|name| name.display().to_string());
        let mut options = FitOptions::default();
        options.name = self.name.clone().or(folder_name).unwrap_or_else(|| "probe".into());
        (options.seed, options.cross_validate) = (self.seed, self.cross_validate);

        let progress = Progress::new("Fitting", 1);
        let bundle =
            tacit_lab::fit(store, &self.output, &options, |done, total| progress.set(done, total))?;
        drop(progress);
        output::line(bundle.card())?;
        eprintln!("Use it with --probe {}", self.output.display());
        Ok(())
    }
}
