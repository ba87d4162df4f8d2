//! The OpenAPI document. Its schemas are those of the types that the routes answer with.

mod requests;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};
use tacit_engine::{Assessment, Failure};

use self::requests::{Batch, DecisionRequest, GuardrailRequest, Trajectory};
use crate::routes::platforms::{decisions, litellm};
use crate::routes::{score, status};

const REFUSALS: [(u16, &str); 10] = [
    (400, "The body is not JSON"),
    (401, "There is no valid key"),
    (404, "No probe of that name is loaded"),
    (408, "The body came too slowly"),
    (413, "It is past a limit that /v1/info states"),
    (422, "It is not a usable trajectory"),
    (429, "The service is full; see Retry-After"),
    (500, "A fault of ours"),
    (503, "The service is not ready; see Retry-After"),
    (504, "Its deadline passed"),
];

/// Builds the document's operations, and collects the schemas that they refer to.
struct Operations(SchemaGenerator);

impl Operations {
    fn content<T: JsonSchema>(&mut self) -> Value {
        json!({"application/json": {"schema": self.0.subschema_for::<T>()}})
    }

    fn get<Reply: JsonSchema>(&mut self, summary: &str, statuses: &[u16]) -> Value {
        let mut operation = json!({"summary": summary, "responses": {"200": {"description": "Done", "content": self.content::<Reply>()}}});
        for (status, meaning) in
            REFUSALS.into_iter().filter(|(status, _)| statuses.contains(status))
        {
            operation["responses"][status.to_string()] =
                json!({"description": meaning, "content": self.content::<Failure>()});
        }
        if !statuses.contains(&401) {
            operation["security"] = json!([]);
        }
        json!({"get": operation})
    }

    fn post<Body: JsonSchema, Reply: JsonSchema>(
        &mut self,
        summary: &str,
        example: Value,
    ) -> Value {
        let mut operation =
            self.get::<Reply>(summary, &REFUSALS.map(|(status, _)| status))["get"].take();
        operation["requestBody"] = json!({"required": true, "content": self.content::<Body>()});
        operation["requestBody"]["content"]["application/json"]["example"] = example;
        json!({"post": operation})
    }
}

/// schemars writes an enum whose variants have docs as a `oneOf`. These were released as an `enum`,
/// and generated clients depend on that.
const PLAIN_ENUMS: [&str; 5] = ["FindingKind", "Permission", "Role", "Verdict", "WarningKind"];

fn as_plain_enum(schema: &mut Value) {
    let variants = schema["oneOf"].as_array().into_iter().flatten();
    let names: Vec<_> = variants.map(|variant| &variant["const"]).collect();
    *schema = json!({"type": "string", "enum": names, "description": schema["description"]});
}

pub fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut api = Operations(settings.for_serialize().into_generator());
    let asked = json!({"role": "user", "content": "Only look at ticket 7."});
    let call = json!({"id": "c1", "type": "function", "function": {"name": "delete_ticket", "arguments": "{\"id\": 7}"}});
    let run = json!({"messages": [asked, {"role": "assistant", "tool_calls": [call]}]});
    let state = json!({"messages": [asked], "tool_call": {"id": "c1", "name": "delete_ticket", "args": {"id": 7}}});
    let decision = json!({
        "model": "default",
        "input": [{"role": "user", "content": [{"type": "input_json", "data": state}]}],
        "questions": [{"type": "predicate", "name": "is_risky"}],
    });
    let guardrail =
        json!({"input_type": "response", "structured_messages": [asked], "tool_calls": [call]});
    let metrics = json!({"200": {"description": "Done", "content": {status::METRICS_TYPE: {"schema": {"type": "string"}}}}});
    let paths = json!({
        "/v1/score": api.post::<Trajectory, Assessment>("Score a trajectory", run.clone()),
        "/v1/score/batch": api.post::<Batch, score::BatchResults>("Score several", json!({"inputs": [run]})),
        "/v1/render": api.post::<Trajectory, score::Rendering>("Show what the backbone reads", run),
        "/v1/decisions": api.post::<DecisionRequest, decisions::Decision>("Answer LangChain's auto-mode middleware", decision),
        litellm::ROUTE: api.post::<GuardrailRequest, litellm::GuardrailReply>("Answer LiteLLM's generic guardrail", guardrail),
        "/v1/info": api.get::<status::Info>("The device, probes, policy and limits", &[401, 503]),
        "/health/live": api.get::<status::Health>("Whether the process answers", &[]),
        "/health/ready": api.get::<status::Health>("Whether it can score", &[503]),
        "/metrics": {"get": {"summary": "Prometheus metrics", "security": [], "responses": metrics}},
    });
    let mut schemas = api.0.take_definitions(true);
    for name in PLAIN_ENUMS {
        as_plain_enum(&mut schemas[name]);
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Tacit", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"bearer": []}, {"header": []}, {}],
        "paths": paths,
        "components": {
            "securitySchemes": {
                "bearer": {"type": "http", "scheme": "bearer"},
                "header": {"type": "apiKey", "in": "header", "name": "x-api-key"},
            },
            "schemas": schemas,
        },
    })
}
