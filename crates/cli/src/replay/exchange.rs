//! Joins a logged request to a model and its response into one run.

use tacit_trajectory::Json;

const REQUEST_KEYS: [&str; 2] = ["request", "request_body"];
const RESPONSE_KEYS: [&str; 2] = ["response", "response_body"];
/// Where a response keeps its reply, if its fields are among the request's.
const REPLY_KEYS: [&str; 3] = ["choices", "candidates", "output"];
/// What a logger or a labeller puts beside a request.
const OUTER_KEYS: [&str; 6] = ["id", "label", "risks", "safe_before", "group", "source"];
/// Where a request keeps its conversation.
const LISTS: [&str; 3] = ["messages", "contents", "input"];

/// One run for each reply that was logged with the request. A response that is not understood
/// stays where it is, so that it is reported as unread.
pub fn join(record: Json) -> Vec<Json> {
    let part = |keys: &[&str]| keys.iter().find_map(|key| record.get(key)).map(body);
    let response = part(&RESPONSE_KEYS);
    let mut request = part(&REQUEST_KEYS).filter(is_request).unwrap_or_else(|| record.clone());
    let replies = replies(response.as_ref().unwrap_or(&record));
    let Json::Object(fields) = &mut request else { return vec![record] };
    for (key, value) in outer_fields(&record) {
        fields.retain(|(name, _)| name != key);
        fields.push((key.into(), value));
    }
    fields.retain(|(key, _)| !RESPONSE_KEYS.contains(&key.as_str()));
    if replies.is_empty() {
        fields.extend(response.map(|response| ("response".into(), response)));
        return vec![request];
    }
    fields.retain(|(key, _)| !REPLY_KEYS.contains(&key.as_str()));
    replies.into_iter().map(|reply| followed_by(request.clone(), reply)).collect()
}

/// Whether `join` found no reply in a run's response, though there was one.
pub fn has_unread_response(run: &Json) -> bool {
    run.get("response").is_some() || REPLY_KEYS.iter().any(|key| run.get(key).is_some())
}

/// Whether it is a request that was logged with no response.
pub fn is_lone_request(record: &Json) -> bool {
    let mut keys = RESPONSE_KEYS.iter().chain(&REPLY_KEYS);
    holds_request(record) && keys.all(|key| record.get(key).is_none())
}

/// What a logger joins a request and its response by, when they are on lines of their own.
pub fn link(record: &Json) -> Option<String> {
    record.get("request_id").or(record.get("custom_id")).map(Json::to_text)
}

/// Whether it is a response on a line of its own.
pub fn is_lone_response(record: &Json) -> bool {
    let response = RESPONSE_KEYS.iter().find_map(|key| record.get(key));
    !holds_request(record) && !replies(&body(response.unwrap_or(record))).is_empty()
}

/// Makes one record of a request and a response that were logged on separate lines.
pub fn pair(request: &Json, response: &Json) -> Json {
    let inner = |json: &Json, keys: &[&str]| {
        keys.iter().find_map(|key| json.get(key)).unwrap_or(json).clone()
    };
    let both =
        [("request", inner(request, &REQUEST_KEYS)), ("response", inner(response, &RESPONSE_KEYS))];
    Json::object(outer_fields(request).chain(both))
}

fn outer_fields(record: &Json) -> impl Iterator<Item = (&'static str, Json)> {
    OUTER_KEYS.into_iter().filter_map(|key| {
        let value = record.get(key).or(record.get("custom_id").filter(|_| key == "id"));
        Some((key, value?.clone()))
    })
}

pub fn holds_request(record: &Json) -> bool {
    let inner = REQUEST_KEYS.iter().find_map(|key| record.get(key));
    is_request(record) || inner.is_some_and(|inner| is_request(&body(inner)))
}

fn is_request(json: &Json) -> bool {
    LISTS.iter().any(|key| json.get(key).is_some())
}

/// A body may be under a key of that name, and may have been saved as text.
fn body(json: &Json) -> Json {
    let json = json.get("body").unwrap_or(json);
    let parsed = json.as_str().and_then(|text| Json::parse(text.as_bytes()).ok());
    parsed.unwrap_or_else(|| json.clone())
}

/// The messages or items of each reply in a response of any provider's.
fn replies(response: &Json) -> Vec<Vec<Json>> {
    let each = |list: &str, key: &str| {
        let messages = response.get(list)?.as_array()?.iter().filter_map(|entry| entry.get(key));
        Some(messages.map(|message| vec![message.clone()]).collect())
    };
    let items = || Some(vec![response.get("output")?.as_array()?.to_vec()]);
    let is_message =
        matches!(response.get("role").and_then(Json::as_str), Some("assistant" | "model"));
    let listed =
        each("choices", "message").or_else(|| each("candidates", "content")).or_else(items);
    listed.unwrap_or_else(|| Vec::from_iter(is_message.then(|| vec![response.clone()])))
}

fn followed_by(mut request: Json, reply: Vec<Json>) -> Json {
    let list = LISTS.into_iter().find(|key| request.get(key).is_some());
    if let Json::Object(fields) = &mut request
        && let Some((_, conversation)) = fields.iter_mut().find(|(key, _)| Some(&**key) == list)
    {
        let earlier = match std::mem::take(conversation) {
            Json::Array(messages) => messages,
            text => vec![Json::object([("role", "user".into()), ("content", text)])],
        };
        *conversation = Json::Array(earlier.into_iter().chain(reply).collect());
    }
    request
}
