//! The records of the files named on the command line.

mod cells;
mod classes;
mod columns;
mod files;
mod flags;
mod folders;
mod tables;

use futures::executor::block_on_stream;
use futures::{StreamExt, stream};
use tacit_engine::{Assessment, Failure, Options, Request, ScoreError, Scorer, Tenant, id_of};
use tacit_trajectory::Json;

pub use self::files::{read_all, read_bytes};
pub use self::flags::DataFlags;
use crate::remedies::with_flags;

/// Enough to fill a batch with short records.
const IN_FLIGHT: usize = 8;

pub struct Input {
    /// Such as `runs.jsonl, line 3`.
    pub place: String,
    /// A failure's message already has the place.
    json: Result<Json, Failure>,
    /// What stands in for its id, if no record of its file has one.
    row_number: Option<Json>,
}

impl Input {
    pub fn new(place: String, json: Json) -> Self {
        Self { place, json: Ok(json), row_number: None }
    }

    /// `failure` must say where it is.
    pub fn failed(failure: Failure) -> Self {
        Self { place: String::new(), json: Err(failure), row_number: None }
    }

    fn at(place: String, json: Result<Json, Failure>) -> Self {
        Self { json: json.map_err(|failure| locate(&place, failure)), place, row_number: None }
    }

    /// Whether its id is only its place in a file, which another version of the file may change.
    pub fn is_numbered(&self) -> bool {
        self.row_number.is_some()
    }

    fn use_row_number(&mut self) {
        if let Ok(record) = &mut self.json {
            cells::set(record, "id", self.row_number.clone());
        }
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
