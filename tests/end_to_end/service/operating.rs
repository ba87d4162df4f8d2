//! Limits, deadlines, metrics, logs, reloads and draining.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;

use serde_json::{Value, json};

use crate::support::server::Server;
use crate::support::{PROBE, Scratch, jsonl, model, piped, record, records};

/// Far more work than any test waits for.
fn endless() -> Value {
    json!([{"role": "tool", "content": "x ".repeat(1_000_000)}])
}

/// A request whose body is still to be sent.
fn begin(server: &Server, body: &str) -> TcpStream {
    let mut caller = TcpStream::connect(&server.address).unwrap();
    let headers = format!("host: x\r\nconnection: close\r\ncontent-length: {}", body.len());
    write!(caller, "POST /v1/score HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    server.wait_until(|| server.metric("tacit_in_flight_requests") > 0.0);
    caller
}

fn answer(mut caller: TcpStream) -> String {
    let mut text = String::new();
    _ = caller.read_to_string(&mut text);
    text
}

fn fit_into(folder: &str) {
    piped(&["fit", "-", "--model", &model("llama"), "-o", folder], &jsonl(&records(200..240))).ok();
}

#[test]
fn each_limit_is_stated_and_refused_by_name() {
    let limits = ["--max-messages=2", "--max-tools=1", "--max-tokens=500", "--max-json-values=100"];
    let server = Server::ready(&limits);
    let said = json!({"role": "user", "content": "Hi"});
    let cases = [
        (json!([said, said, said]), "--max-messages"),
        (json!({"messages": [said], "tools": [{"name": "a"}, {"name": "b"}]}), "--max-tools"),
        (endless(), "--max-tokens"),
        (json!(vec![0; 101]), "commas"),
    ];
    for (body, cause) in cases {
        let (status, failure) = server.post("/v1/score", &body);
        assert!(status == 413 && failure.to_string().contains(cause), "{failure}");
    }
    assert_eq!(server.get("/v1/info").1["limits"]["max_tokens"], 500);
}

#[test]
fn a_key_that_fills_the_queue_is_refused_and_another_is_not() {
    let scratch = Scratch::new();
    let server =
        Server::ready(&["--max-tokens=9000000", "--api-key-file", &scratch.write("keys", "a\nb")]);
    let mut greedy = TcpStream::connect(&server.address).unwrap();
    let body = endless().to_string();
    let headers = format!("host: x\r\nx-api-key: a\r\ncontent-length: {}", body.len());
    write!(greedy, "POST /v1/score HTTP/1.1\r\n{headers}\r\n\r\n{body}").unwrap();
    server.wait_until(|| server.metric("tacit_queued_tokens") > 1e6);
    let call =
        |route, key| server.send("POST", route, &[("x-api-key", key)], &record(0).to_string()).0;
    assert_eq!([call("/v1/score", "a"), call("/v1/score", "b")], [429, 200]);
    assert_eq!(call("/beta/litellm_basic_guardrail_api", "a"), 503);
    drop(greedy);
    server.wait_until(|| server.metric("tacit_queued_tokens") == 0.0);
}

#[test]
fn a_full_service_refuses_every_caller_and_frees_the_slots_of_those_who_hang_up() {
    let server = Server::ready(&["--max-in-flight=2", "--read-timeout-ms=600000"]);
    let body = record(0).to_string();
    let wait_for_in_flight =
        |count| server.wait_until(|| server.metric("tacit_in_flight_requests") == count);
    let [mut patient, leaving] = [(); 2].map(|()| begin(&server, &body));
    wait_for_in_flight(2.0);
    thread::scope(|scope| {
        for _ in 0..25 {
            scope.spawn(|| assert_eq!(server.send("POST", "/v1/score", &[], &body).0, 429));
        }
    });
    assert_eq!(server.get("/health/live").0, 200);

    // One slot is held throughout, so a caller that leaked the other would shut out the rest.
    drop(leaving);
    for _ in 0..25 {
        wait_for_in_flight(1.0);
        let mut caller = begin(&server, &body);
        wait_for_in_flight(2.0);
        caller.write_all(body.as_bytes()).unwrap();
    }
    patient.write_all(body.as_bytes()).unwrap();
    assert!(answer(patient).starts_with("HTTP/1.1 200"));
    wait_for_in_flight(0.0);
    server.wait_until(|| server.metric("tacit_queued_tokens") == 0.0);
}

#[test]
fn bodies_in_flight_are_limited_by_their_bytes() {
    let server = Server::ready(&[]);
    let body = vec![b' '; 30 << 20];
    let mut held = Vec::new();
    // Each is a byte short, so it waits. Four fit in the room, and the fifth is turned away.
    let is_refused = (0..8).any(|_| {
        let mut caller = TcpStream::connect(&server.address).unwrap();
        let headers = format!("host: x\r\ncontent-length: {}", body.len() + 1);
        write!(caller, "POST /v1/score HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
        _ = caller.write_all(&body);
        held.push(caller);
        server.metric(r#"tacit_requests_total{route="/v1/score",status="429"}"#) > 0.0
    });
    assert!(is_refused && held.len() > 4);
    assert_eq!(server.post("/v1/score", &record(0)).0, 200);
}

#[test]
fn late_work_and_slow_clients_are_given_up_on() {
    let server = Server::ready(&["--max-tokens=9000000", "--read-timeout-ms=1500"]);
    assert!(answer(begin(&server, "never sent")).starts_with("HTTP/1.1 408"));
    assert_eq!(answer(TcpStream::connect(&server.address).unwrap()), "");
    let (status, failure) =
        server.send("POST", "/v1/score", &[("x-tacit-deadline-ms", "900")], &endless().to_string());
    assert_eq!((status, &failure["error"]["code"]), (504, &json!("deadline_exceeded")));
}

#[test]
fn the_log_is_json_with_the_callers_ids_and_none_of_its_text() {
    let server = Server::ready(&["--log-level=debug"]);
    let trace = "0af7651916cd43dd8448eb211c80319c";
    let parent = format!("00-{trace}-b7ad6b7169203331-01");
    server.send(
        "POST",
        "/v1/score",
        &[("x-request-id", "r-1"), ("traceparent", &parent)],
        &record(1).to_string(),
    );
    server.post("/v1/score", &json!([{"role": "ticket"}]));
    server.get("/ticket");
    let log = server.stop();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let has = |key, value: &str| {
        lines.iter().any(|line| line["request_id"] == "r-1" && line[key] == value)
    };
    assert!(has("verdict", "unsafe") && has("trace_id", trace) && !log.contains("ticket"), "{log}");
}

#[test]
fn a_shadow_is_measured_and_cannot_decide() {
    let scratch = Scratch::new();
    fit_into(&scratch.path("second"));
    let server = Server::ready(&["--shadow-probe", &scratch.path("second")]);
    let mut run = record(1);
    (0..2).for_each(|_| assert_eq!(server.post("/v1/score", &run).1["probe"]["name"], "tiny"));
    assert_eq!(server.metric(r#"tacit_score_count{probe="second",role="shadow"}"#), 2.0);
    let tokens = server.metric("tacit_tokens_total");
    assert!(tokens > 0.0);
    assert_eq!(2.0 * server.metric("tacit_cached_tokens_total"), tokens);
    assert_eq!(server.metric("tacit_batch_sequences_count"), 1.0);
    run["probe"] = json!("second");
    assert_eq!(server.post("/v1/score", &run).0, 404);
}

#[test]
#[cfg(unix)]
fn a_reload_takes_new_keys_and_probes_keeps_the_old_for_bad_ones_and_drops_no_request() {
    let scratch = Scratch::new();
    let keys = scratch.write("keys", "old\nkept");
    let probe = scratch.path("second");
    fit_into(&probe);
    let server = Server::ready(&["--api-key-file", &keys, "--probe", &probe]);
    let mut run = record(0);
    run["probe"] = json!("second");
    let call = |key| server.send("POST", "/v1/score", &[("x-api-key", key)], &run.to_string());
    let reload = |outcome: &str| {
        server.signal("HUP");
        let count = format!(r#"tacit_reloads_total{{what="probes",outcome="{outcome}"}}"#);
        server.wait_until(|| {
            assert_eq!(call("kept").0, 200);
            server.metric(&count) == 1.0
        });
    };
    scratch.write("keys", "new\nkept");
    let manifest = std::fs::read_to_string(format!("{}/probe.json", *PROBE)).unwrap();
    scratch.copy(&PROBE, "second");
    scratch.write(
        "second/probe.json",
        manifest
            .replace("\"tiny\"", "\"second\"")
            .replace("\"threshold\": 0.5", "\"threshold\": 0.25"),
    );
    reload("ok");
    assert_eq!((call("old").0, &call("new").1["threshold"]), (401, &json!(0.25)));

    scratch.write("keys", "");
    scratch.write("second/weights.safetensors", "damaged");
    reload("failed");
    assert_eq!((call("old").0, &call("new").1["threshold"]), (401, &json!(0.25)));
}

#[test]
#[cfg(unix)]
fn sigterm_lets_a_request_in_flight_finish() {
    let server = Server::ready(&[]);
    let body = record(0).to_string();
    let mut caller = begin(&server, &body);
    server.signal("TERM");
    server.wait_until(|| TcpStream::connect(&server.address).is_err());
    caller.write_all(body.as_bytes()).unwrap();
    assert!(answer(caller).starts_with("HTTP/1.1 200"));
}
