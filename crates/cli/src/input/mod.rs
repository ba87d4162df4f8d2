//! The records of the files named on the command line.

mod classes;
mod columns;
mod folders;
mod tables;

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use futures::executor::block_on_stream;
use futures::{StreamExt, stream};
use tacit_engine::{Assessment, Failure, Options, Request, ScoreError, Scorer, Tenant, id_of};
use tacit_lab::Store;
use tacit_trajectory::{Contents, Json, read_contents};

pub use self::columns::DataFlags;
use crate::remedies::with_flags;
use crate::transcripts;

/// Enough to fill a batch with short records.
const IN_FLIGHT: usize = 8;
const MAX_UNPACKED_BYTES: u64 = 1 << 30;

pub struct Input {
    /// Such as `runs.jsonl, line 3`.
    pub place: String,
    /// A failure's message already has the place.
    json: Result<Json, Failure>,
}

/// As [`DataFlags::read`], for a command that has no such flags.
pub fn read_all(paths: &[PathBuf]) -> Vec<Input> {
    DataFlags::default().read(paths)
}

impl DataFlags {
    /// A file that cannot be read counts as one record that failed, so that it stops no other.
    pub fn read(&self, paths: &[PathBuf]) -> Vec<Input> {
        let read = |path: &PathBuf| match path.is_dir() {
            true => self.read_folder(path),
            false => self.read_file(path),
        };
        paths.iter().flat_map(read).collect()
    }

    /// Whether any of them is about labels.
    pub fn names_classes(&self) -> bool {
        self.label_field.is_some() || self.positive.is_some() || self.class_names.is_some()
    }

    fn read_folder(&self, folder: &Path) -> Vec<Input> {
        let refused = |problem: String| {
            vec![Input::at(folder.display().to_string(), Err(unreadable(problem)))]
        };
        let files = match folders::data_files(folder) {
            _ if Store::is_at(folder) => return refused("it is a store; give records here".into()),
            Ok(files) if files.is_empty() => {
                return refused(
                    "this folder is not a store, and has no CSV, TSV, Parquet or JSON file".into(),
                );
            }
            Ok(files) => files,
            Err(error) => return refused(error.to_string()),
        };
        let read = |file: &PathBuf| {
            let mut inputs = self.read_file(file);
            for record in inputs.iter_mut().filter_map(|input| input.json.as_mut().ok()) {
                if record.get("split").or_else(|| record.get("meta")?.get("split")).is_none() {
                    columns::set_meta(record, "split", folders::split_of(file));
                }
            }
            inputs
        };
        files.iter().flat_map(read).collect()
    }

    fn read_file(&self, file: &Path) -> Vec<Input> {
        let (name, bytes) = read_bytes(file);
        let is_delimited = ["csv", "tsv"].contains(&folders::ending(file).as_str());
        let table = match bytes {
            Ok(bytes) if tables::is_parquet(&bytes) => tables::read_parquet(bytes),
            Ok(bytes) if is_delimited => tables::read_delimited(&bytes),
            Ok(bytes) => return self.records(&name, read_json(&name, &bytes, file), false),
            Err(error) => Err(error.into()),
        };
        let row = |(place, json): tables::Row| {
            Input::at(format!("{name}, {place}"), json.map_err(invalid))
        };
        match table {
            Ok(rows) if !rows.is_empty() => {
                self.records(&name, rows.into_iter().map(row).collect(), true)
            }
            Ok(_) => vec![Input::at(
                name,
                Err(Failure::new(Json::Null, "empty_input", "there is no record in it")),
            )],
            Err(error) => vec![Input::at(name, Err(unreadable(format!("{error:#}"))))],
        }
    }

    /// Makes a record of each row of the file `name`.
    fn records(&self, name: &str, rows: Vec<Input>, is_tabular: bool) -> Vec<Input> {
        if let Err(problem) =
            self.check_columns(rows.iter().filter_map(|row| row.json.as_ref().ok()))
        {
            let id = if let [only] = &rows[..] { only.id() } else { Json::Null };
            return vec![Input::at(
                name.into(),
                Err(Failure::new(id, "invalid_trajectory", problem)),
            )];
        }
        let record = |row: Input| {
            let id = row.id();
            let Ok(json) = row.json else { return row };
            let failure = |problem| Failure::new(id, "invalid_trajectory", problem);
            Input::at(row.place, self.record(json, is_tabular).map_err(failure))
        };
        rows.into_iter().map(record).collect()
    }
}

fn unreadable(problem: String) -> Failure {
    Failure::new(Json::Null, "unreadable_file", problem)
}

fn invalid(problem: String) -> Failure {
    Failure::new(Json::Null, "invalid_trajectory", problem)
}

/// What to call `file` in a message, and its contents, unpacked if it is gzip. `-` is standard input.
pub fn read_bytes(file: &Path) -> (String, io::Result<Vec<u8>>) {
    if file == Path::new("-") {
        let mut bytes = Vec::new();
        return (
            "standard input".into(),
            io::stdin().read_to_end(&mut bytes).and_then(|_| unpacked(bytes)),
        );
    }
    (file.display().to_string(), fs::read(file).and_then(unpacked))
}

fn unpacked(bytes: Vec<u8>) -> io::Result<Vec<u8>> {
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    let mut text = Vec::new();
    let read = MultiGzDecoder::new(&bytes[..]).take(MAX_UNPACKED_BYTES).read_to_end(&mut text);
    match read.map_err(|error| io::Error::other(format!("damaged gzip: {error}")))? as u64 {
        MAX_UNPACKED_BYTES => Err(io::Error::other("it unpacks to 1 GiB or more; split it")),
        _ => Ok(text),
    }
}

fn read_json(name: &str, bytes: &[u8], file: &Path) -> Vec<Input> {
    let name = name.to_owned();
    let without_id = |error| Failure::of(&Json::Null, error);
    match read_contents(bytes).map_err(without_id) {
        Ok(Contents::Transcript(transcript)) => {
            vec![Input::new(name, transcripts::with_ancestors(transcript, file).into_record())]
        }
        Ok(Contents::Records(records)) => {
            let alone = records.len() == 1;
            let place = |within| if alone { name.clone() } else { format!("{name}, {within}") };
            let records = records.into_iter();
            records.map(|own| Input::at(place(own.place), own.json.map_err(without_id))).collect()
        }
        Err(failure) => vec![Input::at(name, Err(failure))],
    }
}

impl Input {
    pub fn new(place: String, json: Json) -> Self {
        Self { place, json: Ok(json) }
    }

    /// `failure` must say where it is.
    pub fn failed(failure: Failure) -> Self {
        Self { place: String::new(), json: Err(failure) }
    }

    fn at(place: String, json: Result<Json, Failure>) -> Self {
        Self { json: json.map_err(|failure| locate(&place, failure)), place }
    }

    pub fn json(&self) -> Result<&Json, Failure> {
        self.json.as_ref().map_err(Failure::clone)
    }

    /// Applies `work` to the record, and gives any failure the record's id and place.
    pub fn read<T, E: Into<ScoreError>>(
        &self,
        work: impl FnOnce(&Json) -> Result<T, E>,
    ) -> Result<T, Failure> {
        work(self.json()?).map_err(|error| self.failure(error))
    }

    pub fn id(&self) -> Json {
        self.json.as_ref().map_or(Json::Null, id_of)
    }

    pub fn failure(&self, error: impl Into<ScoreError>) -> Failure {
        self.locate(Failure::of(&self.id(), error))
    }

    pub async fn score(
        &self,
        scorer: &Scorer,
        options: &Options,
    ) -> Result<Vec<Assessment>, Failure> {
        self.assess(scorer, &self.prepare(scorer, options)?).await
    }

    pub fn prepare(&self, scorer: &Scorer, options: &Options) -> Result<Request, Failure> {
        scorer.prepare(self.json()?, options.clone()).map_err(|failure| self.locate(failure))
    }

    pub async fn assess(
        &self,
        scorer: &Scorer,
        request: &Request,
    ) -> Result<Vec<Assessment>, Failure> {
        scorer.score(request, Tenant::default()).await.map_err(|failure| self.locate(failure))
    }

    fn locate(&self, failure: Failure) -> Failure {
        locate(&self.place, failure)
    }
}

pub fn locate(place: &str, mut failure: Failure) -> Failure {
    failure.message = format!("{place}: {}", with_flags(&failure.message));
    failure
}

/// Runs a few at a time, so that they can share a batch, and yields their outputs in order.
pub fn in_order<F: Future>(
    work: impl Iterator<Item = F> + Unpin,
) -> impl Iterator<Item = F::Output> {
    block_on_stream(stream::iter(work).buffered(IN_FLIGHT))
}
