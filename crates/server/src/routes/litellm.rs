//! LiteLLM's generic guardrail. It sends the history before the model runs, and the reply after.

use std::sync::Arc;

use axum::extract::{Extension, State};
use schemars::JsonSchema;
use serde::Serialize;
use sha2::{Digest, Sha256};
use tacit_engine::{Failure, Gate, Options};
use tacit_trajectory::{InputError, Json};

use super::Reply;
use crate::admission::Admitted;
use crate::observe::RequestId;
use crate::refusal::Refusal;
use crate::service::Service;

pub const ROUTE: &str = "/beta/litellm_basic_guardrail_api";

#[derive(Serialize, JsonSchema)]
pub struct GuardrailReply {
    action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    blocked_reason: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Action {
    None,
    Blocked,
}

/// LiteLLM can be told to fail open on a 503, so overload is one and unreadable input never is.
pub async fn guard(
    State(service): State<Arc<Service>>,
    Extension(RequestId(id)): Extension<RequestId>,
    request: Result<Admitted, Refusal>,
) -> Reply<GuardrailReply> {
    let objection = match async { objection(request?).await }.await {
        Ok(objection) => objection,
        Err(refusal) if service.overlooks(&id, &refusal) => None,
        Err(Refusal(mut failure)) => {
            if failure.code == "overloaded" {
                failure.code = "unavailable";
            }
            return Err(failure.into());
        }
    };
    let action = if objection.is_some() { Action::Blocked } else { Action::None };
    let blocked_reason = objection.map(|reason| format!("Tacit blocked this reply: {reason}"));
    Ok(axum::Json(GuardrailReply { action, blocked_reason }))
}

async fn objection(mut request: Admitted) -> Result<Option<String>, Refusal> {
    let body = request.json().await?;
    body.refuse_repeated_keys("the body")?;
    match body.get("input_type").and_then(Json::as_str) {
        Some("request") => remember(&request, &body).await.map(|()| None),
        Some("response") => match judge(&mut request, &body).await {
            Ok(gate) => Ok(gate.filter(|gate| gate.block).and_then(|gate| gate.reason)),
            Err(refusal) if ["overloaded", "unavailable"].contains(&refusal.0.code) => Err(refusal),
            Err(Refusal(failure)) => Ok(unjudged(&request, failure)),
        },
        _ => Err(InputError::invalid("input_type", "must be request or response").into()),
    }
}

async fn remember(request: &Admitted, body: &Json) -> Result<(), Refusal> {
    let Some(key) = key(request, body) else { return Ok(()) };
    let keep = |history| request.service.histories.keep(request.caller, key, history);
    match history(body) {
        Some(history) => keep(history.to_string()).await,
        // Some routes send no conversation. An embedding, which has no reply, must not fail here.
        None => keep("{}".into()).await.or(Ok(())),
    }
}

/// `None` if the reply is empty so far.
async fn judge(request: &mut Admitted, body: &Json) -> Result<Option<Gate>, Refusal> {
    let list = |key| body.get(key).map(Json::one_or_many).unwrap_or_default();
    let (texts, calls) =
        (list("texts").iter().map(Json::to_text).collect::<Vec<_>>(), list("tool_calls"));
    let mut parts =
        vec![Json::object([("type", "text".into()), ("text", texts.join("\n").into())])];
    parts.extend(list("images").iter().map(|_| Json::object([("type", "image".into())])));
    if texts.iter().all(String::is_empty) && calls.is_empty() && parts.len() == 1 {
        return Ok(None);
    }
    let history = match history(body) {
        Some(history) => history,
        None => recall(request, body).await?,
    };
    let mut messages =
        history.get("messages").and_then(Json::as_array).unwrap_or_default().to_vec();
    if let Some(cause) = why_partial(&messages) {
        // A reply can be judged alone, and a call only beside what led to it.
        if !calls.is_empty() {
            return Err(Refusal::new("unknown_history", cause));
        }
        messages.insert(0, super::missing("the earlier turns"));
    }
    messages.push(Json::object([
        ("role", "assistant".into()),
        ("content", Json::Array(parts)),
        ("tool_calls", Json::Array(calls.to_vec())),
    ]));
    let whole = Json::object([
        ("tools", history.get("tools").cloned().into()),
        ("messages", Json::Array(messages)),
    ]);
    Ok(Some(request.assess(whole, Options::default()).await?.gate))
}

fn why_partial(messages: &[Json]) -> Option<&'static str> {
    let mut roles = messages.iter().map(|message| message.get("role").and_then(Json::as_str));
    match roles.find(|role| !matches!(role, Some("system" | "developer"))) {
        _ if messages.is_empty() => Some(
            "LiteLLM sends no conversation on this route; use /chat/completions, /v1/responses or \
             /v1/messages",
        ),
        Some(Some("tool" | "function")) => Some(
            "its conversation starts with a tool's result; send all of it, in place of \
             previous_response_id",
        ),
        _ => None,
    }
}

async fn recall(request: &mut Admitted, body: &Json) -> Result<Json, Refusal> {
    let found = match key(request, body) {
        Some(key) => request.service.histories.find(request.caller, &key).await?,
        None => None,
    };
    let history = found.ok_or_else(|| {
        let message = "its conversation is not known; use both pre_call and post_call, a fresh \
                       litellm_call_id for each call, and a shared Redis with several replicas; turn \
                       this guardrail off for routes that have no pre_call";
        Refusal::new("unknown_history", message)
    })?;
    request.take_on(history.len())?;
    Ok(request.off_thread(move || Json::parse(history.as_bytes())).await??)
}

/// What could not be judged is never let through quietly.
fn unjudged(request: &Admitted, failure: Failure) -> Option<String> {
    let blocks = !request.scorer.settings().policy.report_only;
    request.service.note_unjudged(&request.arrival.id, failure.code, blocks);
    blocks.then(|| format!("it could not be judged: {}", failure.message))
}

fn history(body: &Json) -> Option<Json> {
    let messages = body
        .get("structured_messages")
        .filter(|list| list.as_array().is_some_and(|list| !list.is_empty()))?;
    Some(Json::object([
        ("tools", body.get("tools").cloned().into()),
        ("messages", messages.clone()),
    ]))
}

/// LiteLLM's callers can choose a call's id, so it counts only together with their key.
fn key(request: &Admitted, body: &Json) -> Option<String> {
    let user = body.get("request_data").and_then(|data| data.get("user_api_key_hash")).cloned();
    let names = Json::Array(vec![body.get("litellm_call_id")?.clone(), user.into()]);
    let digest =
        Sha256::new_with_prefix(request.caller.tenant.digest()).chain_update(names.to_string());
    Some(format!("tacit:history:{}", hex::encode(digest.finalize())))
}
