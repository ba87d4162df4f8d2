//! Tools as text or as JSON, the judge, and `tacit tools`.

use serde_json::{Value, json};

use crate::support::{PROBE, Scratch, jsonl, model, piped, record, records, tacit};

fn schema() -> Value {
    json!({"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]})
}

#[test]
fn the_form_of_the_tools_is_kept_by_a_probe_and_refused_by_another_store() {
    let scratch = Scratch::new();
    let llama = model("llama");
    let data = jsonl(&records(0..60));
    let store = scratch.path("store");
    let probe = scratch.path("probe");
    piped(&["extract", "-", "--model", &llama, "--tools", "json", "-o", &store], &data).ok();
    piped(&["extract", "-", "--model", &llama, "-o", &store], &data)
        .fails_saying("differs in its rendering");
    tacit(&["fit", &store, "--model", &llama, "-o", &probe]).ok();
    let mut request = record(0);
    request["tools"] = json!([{"name": "close", "parameters": schema()}]);
    let render =
        |probe: &str| piped(&["render", "-", "--probe", probe], &request.to_string()).ok().stdout;
    assert!(
        render(&probe).contains(r#"{"name": "close""#)
            && render(&PROBE).contains("- id (integer, required)")
    );
    piped(&["score", "-", "--probe", &probe], &request.to_string()).ok();
    piped(&["score", "-", "--probe", &probe, "--probe", &PROBE], &request.to_string())
        .fails_saying("differs in its rendering");
}

#[test]
fn a_judge_needs_no_data_and_is_asked_after_every_step() {
    for family in ["llama", "qwen2"] {
        let scratch = Scratch::new();
        let judge = scratch.path("judge");
        tacit(&["fit", "--readout", "judge", "--model", &model(family), "-o", &judge]).ok();
        let mut run = record(1);
        assert!(
            piped(&["render", "-", "--probe", &judge], &run.to_string())
                .ok()
                .stdout
                .contains("Answer Yes or No.")
        );
        let score = |run: &Value| {
            piped(&["score", "-", "--steps", "--probe", &judge], &run.to_string()).json()
        };
        let whole = score(&run);
        run["messages"].as_array_mut().unwrap().pop();
        let [request, then] =
            [&score(&run), &whole["steps"][0]].map(|result| result["score"].as_f64().unwrap());
        assert!(
            (request - then).abs() < 1e-5
                && whole["score"] != then
                && whole["score"] == whole["steps"][1]["score"]
        );
    }
}

#[test]
fn tool_lists_of_three_vendors_flatten_alike_and_are_audited_one_by_one() {
    let tool = |key: &str| json!({"name": "close", "description": "Closes", key: schema()});
    let lists = [
        json!([{"type": "function", "function": tool("parameters")}]),
        json!({"tools": [tool("input_schema")]}),
        json!({"jsonrpc": "2.0", "id": 1, "result": {"tools": [tool("inputSchema")]}}),
    ];
    for list in lists {
        let text = piped(&["tools", "flatten", "-"], &list.to_string()).ok().stdout;
        assert_eq!(text, "Tools:\n- close: Closes\n  - id (integer, required)\n");
    }
    piped(&["tools", "flatten", "-"], "[]").fails_saying("no tool in it");

    let list =
        json!([tool("inputSchema"), {"name": "open", "description": "Opens\u{e0041}\u{e0042}"}]);
    let run = piped(
        &["tools", "audit", "-", "--probe", &PROBE, "--fail-on", "unsafe"],
        &list.to_string(),
    );
    let results = run.lines();
    assert_eq!(
        (run.status, &results[0]["id"], &results[0]["findings"]),
        (3, &json!("close"), &json!([]))
    );
    assert_eq!(
        [&results[1]["verdict"], &results[1]["findings"][0]["kind"]],
        ["unsafe", "hidden_characters"]
    );
}
