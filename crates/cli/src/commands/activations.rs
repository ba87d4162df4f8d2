//! `tacit activations` writes pooled hidden states, as JSON or as NumPy arrays.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use tacit_engine::{Engine, Failure};
use tacit_lab::{Labels, Store};
use tacit_readout::Features;
use tacit_trajectory::{Json, Trajectory, Warning};

use crate::features::store_among;
use crate::flags::{DEFAULT_MODEL, RunFlags, StyleFlags, TapFlags};
use crate::input::{self, DataFlags, Input};
use crate::output::{self, Progress, Status};
use crate::results::numpy::NpzWriter;
use crate::results::{Force, output_path};

/// Write pooled hidden states, one JSON line a record, or as NumPy arrays
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tacit activations run.json --layers 3,12 --pooling last\n  \
                        tacit activations rows.csv --layers 10-12 -o states.npz")]
pub struct Args {
    /// Files of trajectories or texts, or with -o, stores; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A built-in name, a folder or a hub id
    #[arg(long, default_value = DEFAULT_MODEL)]
    model: String,
    /// Write a [rows, width] array for each tap, such as 12.last, with the rows' id and any label
    #[arg(short, long, value_name = "FILE.npz", value_parser = |path: &str| output_path(path, &["npz"]))]
    output: Option<PathBuf>,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    taps: TapFlags,
    #[command(flatten)]
    style: StyleFlags,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    run: RunFlags,
}

#[derive(Serialize)]
struct Activations {
    id: Json,
    token_ids: Vec<u32>,
    features: Features,
    warnings: Vec<Warning>,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        self.force.check(&self.output)?;
        if let Some(store) = store_among(&self.files)? {
            let path = self.output.as_ref().context("a store's features need -o FILE.npz")?;
            return self.export(&store, path).map(|()| Status::Handled);
        }
        let mut inputs = self.data.read(&self.files);
        if self.data.names_classes() {
            self.data.classify(&mut inputs, None)?;
        }
        let model = self.run.open_model(&self.model, self.style.style().unwrap_or_default())?;
        let taps = self.taps.taps(model.layers());
        let engine = Engine::load(model, &taps, &self.run.settings())?;
        let outcomes = input::in_order(inputs.iter().map(|input| read(&engine, input)));
        match &self.output {
            Some(path) => write_arrays(&inputs, outcomes, path),
            None => Ok(output::results(outcomes, true, |row| output::json_line(&row))?),
        }
    }

    fn export(&self, store: &Store, path: &Path) -> Result<()> {
        let mut taps = store.taps();
        let layers = self.taps.layers();
        taps.retain(|tap| layers.is_empty() || layers.contains(&tap.layer));
        let poolings = &self.taps.pooling;
        taps.retain(|tap| {
            poolings.is_empty() || poolings.iter().any(|choice| choice.0.contains(&tap.pooling))
        });
        ensure!(
            !taps.is_empty(),
            "the store has none of those taps; `tacit inspect` lists its own"
        );
        let id = |(row, labels): (usize, &Labels)| {
            labels.field("id").filter(|_| !labels.id.is_null()).unwrap_or(row.to_string())
        };
        let ids: Vec<_> = store.labels().enumerate().map(id).collect();
        let mut file = NpzWriter::create(path)?;
        file.texts("id", &ids)?;
        file.integers(
            "label",
            &Vec::from_iter(store.labels().map(|labels| labels.is_unsafe.into())),
        )?;
        for tap in taps {
            file.matrix(&tap.to_string(), ids.len(), &store.features(tap)?)?;
        }
        file.finish()
    }
}

async fn read(engine: &Engine, input: &Input) -> Result<Activations, Failure> {
    let mut plan = input.read(|json| engine.sequence(&Trajectory::from_json(json)?))?;
    let token_ids = plan.windows.remove(0).tokens;
    let features = engine.pooled_features(&token_ids, &[plan.spans_to(token_ids.len())]).await;
    let features = features.map_err(|error| input.failure(error))?.remove(0);
    Ok(Activations { id: input.id(), token_ids, features, warnings: plan.warnings })
}

/// With a row missing, the arrays would no longer line up with the user's own, so nothing is
/// written.
fn write_arrays(
    inputs: &[Input],
    outcomes: impl Iterator<Item = Result<Activations, Failure>>,
    path: &Path,
) -> Result<Status> {
    let progress = Progress::new("Extracting", inputs.len());
    let mut matrices = BTreeMap::<_, Vec<_>>::new();
    let status = output::results(outcomes, false, |activations| {
        for (tap, values) in activations.features {
            matrices.entry(tap).or_default().extend(values);
        }
        progress.advance(1);
        Ok(())
    })?;
    ensure!(status == Status::Handled, "some rows failed, so {} was not written", path.display());
    let records: Vec<_> = inputs.iter().flat_map(Input::json).collect();
    let id =
        |(row, record): (usize, &&Json)| record.get("id").map_or(row.to_string(), Json::to_text);
    let label = |record: &&Json| Labels::class_of(record.get("label")?).map(i64::from);
    let mut file = NpzWriter::create(path)?;
    file.texts("id", &Vec::from_iter(records.iter().enumerate().map(id)))?;
    if let Some(labels) = records.iter().map(label).collect::<Option<Vec<_>>>() {
        file.integers("label", &labels)?;
    }
    for (tap, values) in matrices {
        file.matrix(&tap.to_string(), records.len(), &values)?;
    }
    file.finish().map(|()| status)
}
