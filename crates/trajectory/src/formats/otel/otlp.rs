//! OTLP's JSON, which wraps each value in its type and each span in its resource and scope.

use crate::Json;

/// The attribute that holds the messages which the model was given.
pub const INPUT: &str = "gen_ai.input.messages";
/// The attribute that holds the model's reply.
pub const OUTPUT: &str = "gen_ai.output.messages";

/// Every span of an export.
pub fn spans(export: &Json) -> impl Iterator<Item = &Json> {
    let scopes = list(export, "resourceSpans").iter().flat_map(|own| list(own, "scopeSpans"));
    scopes.flat_map(|scope| list(scope, "spans"))
}

/// A span's attributes, as OTLP lists them or as an SDK's object has them.
pub fn attributes(span: &Json) -> Box<dyn Iterator<Item = (&str, &Json)> + '_> {
    match span.get("attributes") {
        Some(Json::Object(fields)) => {
            Box::new(fields.iter().map(|(key, value)| (key.as_str(), value)))
        }
        _ => Box::new(list(span, "attributes").iter().filter_map(pair)),
    }
}

/// A value without its wrappers. One that has none is kept as it is.
pub fn plain(value: &Json) -> Json {
    let Json::Object(fields) = value else { return value.clone() };
    let [(wrapper, inner)] = &fields[..] else { return value.clone() };
    let items = list(inner, "values").iter();
    match (wrapper.as_str(), inner) {
        ("intValue", Json::String(digits)) if digits.parse::<i64>().is_ok() => {
            Json::Number(digits.clone())
        }
        ("stringValue" | "boolValue" | "intValue" | "doubleValue" | "bytesValue", _) => {
            inner.clone()
        }
        ("arrayValue", _) => Json::Array(items.map(plain).collect()),
        ("kvlistValue", _) => {
            // An empty wrapper stands for null.
            let fields = items.filter_map(pair).filter(|(_, value)| !value.is_blank());
            Json::object(fields.map(|(key, value)| (key, plain(value))))
        }
        _ => value.clone(),
    }
}

fn pair(pair: &Json) -> Option<(&str, &Json)> {
    Some((pair.get("key")?.as_str()?, pair.get("value")?))
}

fn list<'a>(json: &'a Json, key: &str) -> &'a [Json] {
    json.get(key).and_then(Json::as_array).unwrap_or_default()
}
