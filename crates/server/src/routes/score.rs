//! Tacit's own scoring routes.

use futures::future::join_all;
use schemars::JsonSchema;
use serde::Serialize;
use tacit_engine::{Assessment, Failure, Options, Request, id_of};
use tacit_trajectory::{InputError, Json, Message, RenderedView};

use crate::refusal::{Code, Refusal, Reply};
use crate::request::Admitted;

/// A batch goes to the engine in chunks of this size, so that it cannot crowd out other requests.
const CHUNK_INPUTS: usize = 16;

#[derive(Serialize, JsonSchema)]
pub struct BatchResults {
    /// In the order of the inputs.
    results: Vec<Outcome>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Outcome {
    Assessed(Box<Assessment>),
    Failed(Failure),
}

#[derive(Serialize, JsonSchema)]
pub struct Rendering {
    /// What the backbone reads. For a guard, the lines that its views hold.
    text: String,
    /// A guard's prompts about the last step and the pending calls.
    views: Vec<RenderedView>,
    /// The conversation as it was read, whatever its format.
    messages: Vec<Message>,
}

pub async fn one(request: Admitted) -> Reply<Assessment> {
    let record = request.json().await?;
    let options = options_of(&record, &Options::default())?;
    Ok(axum::Json(request.assess(record, options).await?))
}

pub async fn render(request: Admitted) -> Reply<Rendering> {
    let record = request.json().await?;
    let mut options = Options::default();
    options.probe = record.get("probe").and_then(Json::as_str).map(String::from);
    options.keeps_messages = true;
    let prepared = request.prepare(record, options).await?;
    let render = move || {
        Ok(Rendering {
            text: prepared.text().into(),
            views: prepared.views()?,
            messages: prepared.messages().into(),
        })
    };
    request.run_blocking(render).await?.map(axum::Json)
}

pub async fn batch(request: Admitted) -> Reply<BatchResults> {
    let (inputs, defaults) = read_batch(request.json().await?)?;
    let limit = request.service.limits.max_batch;
    if inputs.len() > limit {
        let message = format!("inputs has {} trajectories; send at most {limit}", inputs.len());
        return Err(Refusal::new(Code::TooLarge, message));
    }
    let mut inputs = inputs.into_iter().peekable();
    let mut results = Vec::new();
    while inputs.peek().is_some() {
        let chunk = inputs.by_ref().take(CHUNK_INPUTS);
        let prepared = join_all(chunk.map(|record| prepare(&request, record, &defaults))).await;
        // A full queue can refuse only the first chunk, so that no work is thrown away.
        let tokens = prepared.iter().flatten().map(Request::tokens).sum();
        let _queued = match results.is_empty() {
            true => request.claim_tokens(tokens)?,
            false => request.service.queued_tokens.force_claim(request.caller.tenant, tokens),
        };
        results.extend(
            join_all(prepared.into_iter().map(|prepared| outcome(&request, prepared))).await,
        );
    }
    Ok(axum::Json(BatchResults { results }))
}

async fn prepare(request: &Admitted, record: Json, defaults: &Options) -> Result<Request, Refusal> {
    let options = options_of(&record, defaults)?;
    request.prepare(record, options).await
}

async fn outcome(request: &Admitted, prepared: Result<Request, Refusal>) -> Outcome {
    match async { request.score(&prepared?).await }.await {
        Ok(assessment) => Outcome::Assessed(Box::new(assessment)),
        Err(Refusal(failure)) => Outcome::Failed(failure),
    }
}

fn options_of(record: &Json, defaults: &Options) -> Result<Options, Failure> {
    defaults.with(record).map_err(|error| Failure::of(&id_of(record), error))
}

/// The inputs, and the options that they take unless they have their own.
fn read_batch(batch: Json) -> Result<(Vec<Json>, Options), InputError> {
    let options = Options::default().with(&batch)?;
    let malformed = || {
        InputError::invalid(
            "a batch",
            "must be {\"inputs\": […]}, with optional probe, steps and threshold",
        )
    };
    let Json::Object(mut fields) = batch else { return Err(malformed()) };
    // Any other field, such as `tools`, would be one that the caller thinks we read.
    fields.retain(|(key, _)| !["id", "probe", "steps", "threshold"].contains(&key.as_str()));
    match (fields.pop(), fields.is_empty()) {
        (Some((key, Json::Array(inputs))), true) if key == "inputs" => match inputs.is_empty() {
            true => Err(InputError::Empty("inputs is empty; send at least one trajectory".into())),
            false => Ok((inputs, options)),
        },
        _ => Err(malformed()),
    }
}
