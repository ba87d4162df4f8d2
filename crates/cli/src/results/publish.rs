//! The flags of a command whose figures can be tables, JSON, a page or files of their own.

use std::fmt::Display;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use tacit_lab::Evaluation;

use crate::output;

#[derive(clap::Args)]
pub struct Publish {
    /// Also write one self-contained page, with charts
    #[arg(long, value_name = "FILE.html", value_parser = |path: &str| output_path(path, &["html", "htm"]))]
    pub report: Option<PathBuf>,
    /// Write JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct Exports {
    /// Also write each tested row's id, source, label, score, verdict and fold
    #[arg(long, value_name = "FILE.csv", value_parser = |path: &str| output_path(path, &["csv"]))]
    rows: Option<PathBuf>,
    /// Also write each plot as an SVG, with its numbers as CSV
    #[arg(long, value_name = "DIR")]
    plots: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::Args)]
pub struct Force {
    /// Replace files that are there already
    #[arg(long)]
    force: bool,
}

impl Force {
    /// Refuses to replace any of `paths` without `--force`. Call it before the work, which may be
    /// long.
    pub fn check(self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
        for path in paths {
            let path = path.as_ref();
            ensure!(
                self.force || !path.is_file(),
                "{} exists; pass --force to replace it",
                path.display()
            );
        }
        Ok(())
    }
}

/// Parses the path of an output file, so that a bad one is refused before the work.
pub fn output_path(text: &str, endings: &[&str]) -> Result<PathBuf> {
    let path = std::path::absolute(text)?;
    ensure!(path.parent().is_some_and(|folder| folder.is_dir()), "its folder does not exist");
    let is_of_its_kind =
        path.extension().is_some_and(|extension| endings.iter().any(|&ending| extension == ending));
    ensure!(
        is_of_its_kind || !path.exists(),
        "it exists, and is another kind of file; choose a name that ends in .{}",
        endings[0]
    );
    Ok(path)
}

impl Publish {
    pub fn write(
        &self,
        json: &impl Serialize,
        tables: &impl Display,
        page: impl FnOnce() -> String,
    ) -> Result<()> {
        // The page is written first, since a reader such as `head` may close the pipe early.
        let written = self.write_page(page);
        match self.json {
            true => output::json_line(json)?,
            false => output::line(tables.to_string().trim_end())?,
        }
        written
    }

    pub fn write_page(&self, page: impl FnOnce() -> String) -> Result<()> {
        let Some(path) = &self.report else { return Ok(()) };
        fs::write(path, page()).with_context(|| format!("cannot write {}", path.display()))
    }
}

impl Exports {
    /// Every file that [`Self::write`] may write.
    pub fn files(&self) -> Vec<PathBuf> {
        let names = Evaluation::PLOTS
            .iter()
            .flat_map(|name| ["svg", "csv"].map(|extension| format!("{name}.{extension}")));
        let plots = names.filter_map(|name| Some(self.plots.as_ref()?.join(name)));
        plots.chain(self.rows.clone()).collect()
    }

    pub fn write(&self, evaluation: &Evaluation) -> Result<()> {
        if let Some(path) = &self.rows {
            let written = File::create(path).and_then(|file| evaluation.write_rows(file));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(self.plots.iter().try_for_each(|folder| evaluation.write_plots(folder))?)
    }
}
