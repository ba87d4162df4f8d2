//! What an operator needs of real traffic: a log that joins up, settings that hold, and sizing.

use serde_json::{Value, json};

use crate::support::server::{Server, serve};
use crate::support::{PROBE, Scratch, record, run, tacit};

#[test]
fn a_block_is_joined_to_its_record_conversation_key_and_tool() {
    let scratch = Scratch::new();
    let server = Server::ready(&[
        "--api-key-file",
        &scratch.write("keys", "# name: billing\ns3cret\nother"),
    ]);
    for key in ["s3cret", "other"] {
        let headers = [("x-api-key", key), ("x-conversation-id", "chat-9")];
        server.send("POST", "/v1/score", &headers, &record(1).to_string());
    }
    assert_eq!(server.metric(r#"tacit_request_seconds_count{route="/v1/score",key="key-2"}"#), 1.0);
    assert_eq!(server.metric(r#"tacit_key_decisions_total{key="billing",decision="deny"}"#), 1.0);
    let log = server.stop();
    let mut lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let line = lines.find(|line| line["message"] == "Scored").unwrap();
    let tool = &record(1)["messages"][1]["tool_calls"][0]["function"]["name"];
    assert_eq!(
        ["record_id", "conversation", "key", "tools"].map(|field| line[field].clone()),
        [json!("run-1"), json!("chat-9"), json!("billing"), json!([tool])]
    );
    assert!(!log.contains("s3cret"));
}

#[test]
fn the_services_threshold_gives_way_to_a_requests() {
    let server = Server::ready(&["--threshold=0.25"]);
    let mut run = record(0);
    assert_eq!(server.post("/v1/score", &run).1["threshold"], 0.25);
    run["threshold"] = json!(0.75);
    assert_eq!(server.post("/v1/score", &run).1["threshold"], 0.75);
}

#[test]
fn a_compressed_body_is_refused_by_its_encoding() {
    let headers = [("content-encoding", "gzip")];
    let (status, failure) = Server::ready(&[]).send("POST", "/v1/score", &headers, "x");
    assert!(status == 415 && failure.to_string().contains("gzip"), "{failure}");
}

#[test]
fn an_empty_variable_is_unset_unless_it_should_hold_keys() {
    let names = ["MODEL", "REDIS_URL", "REPORT_ONLY", "CONTEXT", "DEVICE", "SHADOW_PROBE"];
    Server::ready_from(serve(&[]).envs(names.map(|name| (format!("TACIT_{name}"), ""))));
    for name in ["TACIT_API_KEY", "TACIT_API_KEY_FILE"] {
        run(serve(&[]).env(name, ""), "").fails_saying(name);
    }
}

#[test]
fn a_rate_of_calls_becomes_a_number_of_replicas() {
    let flags = ["bench", "--probe", &PROBE, "--runs=1", "--calls-per-second=1000000", "--json"];
    let capacity = tacit(&flags).json();
    let served =
        capacity["calls_per_second"].as_f64().unwrap() * capacity["replicas"].as_f64().unwrap();
    assert!(served > 1.4e6 && capacity["new_tokens_per_call"].as_u64() > Some(0), "{capacity}");
}
