//! One record of input, with its place in its file, and the ways to score it.

use std::collections::HashMap;

use futures::executor::block_on_stream;
use futures::{StreamExt, stream};
use tacit_engine::{Assessment, Failure, Options, Request, ScoreError, Scorer, Tenant, id_of};
use tacit_trajectory::Json;

use super::cells;
use crate::output;
use crate::output::remedies::with_flags;

/// This many records run at once, which fills a batch when they are short.
const IN_FLIGHT: usize = 8;

pub struct Input {
    /// Such as `runs.jsonl, line 3`.
    pub place: String,
    /// A failure's message already has the place.
    pub(super) json: Result<Json, Failure>,
    /// What stands in for its id, if no record of its file has one.
    pub(super) row_number: Option<Json>,
}

impl Input {
    pub fn new(place: String, json: Json) -> Self {
        Self { place, json: Ok(json), row_number: None }
    }

    /// `failure` must say where it is.
    pub fn failed(failure: Failure) -> Self {
        Self { place: String::new(), json: Err(failure), row_number: None }
    }

    pub(super) fn at(place: String, json: Result<Json, Failure>) -> Self {
        Self { json: json.map_err(|failure| locate(&place, failure)), place, row_number: None }
    }

    /// Whether its id is only its place in a file, which another version of the file may change.
    pub fn is_numbered(&self) -> bool {
        self.row_number.is_some()
    }

    pub(super) fn use_row_number(&mut self) {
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

    pub(super) fn locate(&self, failure: Failure) -> Failure {
        locate(&self.place, failure)
    }
}

pub fn locate(place: &str, mut failure: Failure) -> Failure {
    failure.message = format!("{place}: {}", with_flags(&failure.message));
    failure
}

/// Runs a few futures at a time, so that they can share a batch, and yields their outputs in order.
pub fn in_order<F: Future>(
    work: impl Iterator<Item = F> + Unpin,
) -> impl Iterator<Item = F::Output> {
    block_on_stream(stream::iter(work).buffered(IN_FLIGHT))
}

/// Reports each problem once, at the first record that has it.
pub fn report_failures<'a>(failures: impl Iterator<Item = (&'a Input, Failure)>) {
    let mut firsts = Vec::new();
    let mut counts = HashMap::<_, usize>::new();
    for (input, Failure { message, .. }) in failures {
        let problem = message.strip_prefix(&input.place).unwrap_or(&message).to_owned();
        let count = counts.entry(problem.clone()).or_default();
        *count += 1;
        firsts.extend((*count == 1).then_some((problem, message)));
    }
    for (problem, message) in firsts {
        match counts[&problem] - 1 {
            0 => output::error(message),
            more => output::error(format!("{message} (and in {more} more records)")),
        }
    }
}
