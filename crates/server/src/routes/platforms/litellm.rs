//! LiteLLM's generic guardrail. It sends the history before the model runs, and the reply after.

use std::sync::Arc;

use axum::extract::{Extension, State};
use schemars::JsonSchema;
use serde::Serialize;
use sha2::{Digest, Sha256};
use tacit_engine::{Failure, Gate, Options};
use tacit_trajectory::{InputError, Json};

use super::placeholder::unread_message;
use crate::refusal::{Code, Refusal, Reply};
use crate::request::{Admitted, Arrival};
use crate::state::Service;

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

/// LiteLLM can be set to fail open on a 503. So overload is a 503 here, and unreadable input never
/// is.
pub async fn guard(
    State(service): State<Arc<Service>>,
    Extension(arrival): Extension<Arrival>,
    request: Result<Admitted, Refusal>,
) -> Reply<GuardrailReply> {
    let reason = match async { block_reason(request?).await }.await {
        Ok(reason) => reason,
        Err(refusal) if service.passes_in_report_only(&arrival.id, &refusal) => None,
        Err(mut refusal) => {
            if refusal.code() == Code::Overloaded {
                refusal.0.code = Code::Unavailable.into();
            }
            return Err(refusal);
        }
    };
    let action = if reason.is_some() { Action::Blocked } else { Action::None };
    let blocked_reason = reason.map(|reason| format!("Tacit blocked this reply: {reason}"));
    Ok(axum::Json(GuardrailReply { action, blocked_reason }))
}

/// Keeps the history of a `request`, or judges a `response`. `None` means that LiteLLM may go on.
async fn block_reason(mut request: Admitted) -> Result<Option<String>, Refusal> {
    let body = request.json().await?;
    body.refuse_repeated_keys("the body")?;
    match body.get("input_type").and_then(Json::as_str) {
        Some("request") => remember(&request, &body).await.map(|()| None),
        Some("response") => match judge(&mut request, &body).await {
            Ok(gate) => Ok(gate.filter(|gate| gate.block).and_then(|gate| gate.reason)),
            Err(refusal) if matches!(refusal.code(), Code::Overloaded | Code::Unavailable) => {
                Err(refusal)
            }
            Err(Refusal(failure)) => Ok(block_unjudged(&request, failure)),
        },
        _ => Err(InputError::invalid("input_type", "must be request or response").into()),
    }
}

async fn remember(request: &Admitted, body: &Json) -> Result<(), Refusal> {
    let Some(key) = history_key(request, body) else { return Ok(()) };
    let keep = |history| request.service.histories.keep(request.caller, key, history);
    match history_in(body) {
        Some(history) => keep(history.to_string()).await,
        // Some routes send no conversation. An embedding, which has no reply, must not fail here.
        None => keep("{}".into()).await.or(Ok(())),
    }
}

/// The gate on the reply after its history, or `None` if the reply is empty so far.
async fn judge(request: &mut Admitted, body: &Json) -> Result<Option<Gate>, Refusal> {
    let list = |key| body.get(key).map(Json::one_or_many).unwrap_or_default();
    let texts: Vec<_> = list("texts").iter().map(Json::to_text).collect();
    let calls = list("tool_calls");
    let mut parts =
        vec![Json::object([("type", "text".into()), ("text", texts.join("\n").into())])];
    parts.extend(list("images").iter().map(|_| Json::object([("type", "image".into())])));
    if texts.iter().all(String::is_empty) && calls.is_empty() && parts.len() == 1 {
        return Ok(None);
    }
    let history = match history_in(body) {
        Some(history) => history,
        None => recall(request, body).await?,
    };
    let mut messages =
        history.get("messages").and_then(Json::as_array).unwrap_or_default().to_vec();
    if let Some(cause) = why_partial(&messages) {
        // Text can be judged alone, but a call needs the conversation that led to it.
        if !calls.is_empty() {
            return Err(Refusal::new(Code::UnknownHistory, cause));
        }
        messages.insert(0, unread_message("the earlier turns"));
    }
    messages.push(Json::object([
        ("role", "assistant".into()),
        ("content", Json::Array(parts)),
        ("tool_calls", Json::Array(calls.to_vec())),
    ]));
    let record = Json::object([
        ("tools", history.get("tools").cloned().into()),
        ("messages", Json::Array(messages)),
    ]);
    Ok(Some(request.assess(record, Options::default()).await?.gate))
}

/// Why `messages` cannot be the whole conversation, with what to do about it.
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
    let found = match history_key(request, body) {
        Some(key) => request.service.histories.find(request.caller, &key).await?,
        None => None,
    };
    let history = found.ok_or_else(|| {
        let message = "its conversation is not known; use both pre_call and post_call, a fresh \
                       litellm_call_id for each call, and a shared Redis with several replicas; turn \
                       this guardrail off for routes that have no pre_call";
        Refusal::new(Code::UnknownHistory, message)
    })?;
    request.count_as_body(history.len())?;
    Ok(request.run_blocking(move || Json::parse(history.as_bytes())).await??)
}

/// Blocks a reply that could not be judged. In report-only mode it passes, and is still logged.
fn block_unjudged(request: &Admitted, failure: Failure) -> Option<String> {
    let blocks = !request.scorer.settings().policy.report_only;
    request.service.record_unjudged(&request.arrival.id, failure.code, blocks);
    blocks.then(|| format!("it could not be judged: {}", failure.message))
}

fn history_in(body: &Json) -> Option<Json> {
    let messages = body
        .get("structured_messages")
        .filter(|list| list.as_array().is_some_and(|list| !list.is_empty()))?;
    Some(Json::object([
        ("tools", body.get("tools").cloned().into()),
        ("messages", messages.clone()),
    ]))
}

/// LiteLLM's callers can choose a call's id, so the id is hashed with their own key and the tenant.
fn history_key(request: &Admitted, body: &Json) -> Option<String> {
    let user = body.get("request_data").and_then(|data| data.get("user_api_key_hash")).cloned();
    let names = Json::Array(vec![body.get("litellm_call_id")?.clone(), user.into()]);
    let digest =
        Sha256::new_with_prefix(request.caller.tenant.digest()).chain_update(names.to_string());
    Some(format!("tacit:history:{}", hex::encode(digest.finalize())))
}
