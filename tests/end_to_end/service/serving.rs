//! `tacit serve`.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::server::{Server, serve};
use crate::support::{PROBE, Scratch, jsonl, model, piped, record, records, run};

fn with(key: &str, value: Value) -> Value {
    let mut request = record(0);
    request[key] = value;
    request
}

#[test]
fn each_kind_of_bad_request_has_its_status_and_code() {
    let server =
        Server::ready(&["--max-body-bytes", "9000", "--max-batch", "2", "--overflow", "refuse"]);
    let long = |length| json!([{"role": "user", "content": "x".repeat(length)}]).to_string();
    let cases = [
        ("/v1/score", String::new(), 400, "invalid_json"),
        ("/v1/score", "{oops".into(), 400, "invalid_json"),
        ("/v1/score", "{}".into(), 422, "invalid_trajectory"),
        ("/v1/score", "[]".into(), 422, "empty_input"),
        ("/v1/score", with("steps", json!("yes")).to_string(), 422, "invalid_trajectory"),
        ("/v1/score", with("threshold", json!(1.5)).to_string(), 422, "invalid_trajectory"),
        ("/v1/score", with("probe", json!(*PROBE)).to_string(), 404, "unknown_probe"),
        ("/v1/score", long(5000), 413, "too_long"),
        ("/v1/score", long(9000), 413, "too_large"),
        ("/v1/score/batch", json!({"inputs": records(0..3)}).to_string(), 413, "too_large"),
        ("/v1/score/batch", json!({"inputs": []}).to_string(), 422, "empty_input"),
        (
            "/v1/score/batch",
            json!({"inputs": [record(0)], "tools": [1]}).to_string(),
            422,
            "invalid_trajectory",
        ),
        ("/v1/info", String::new(), 405, "wrong_method"),
        ("/v2/score", String::new(), 404, "unknown_route"),
    ];
    for (route, body, status, code) in cases {
        let (answered, failure) = server.send("POST", route, &[], &body);
        assert_eq!((answered, &failure["error"]["code"]), (status, &json!(code)), "{failure}");
    }
    assert_eq!(server.post("/v1/score", &record(0)).0, 200);
}

#[test]
fn a_batch_keeps_its_order_with_failures_in_place_and_passes_its_options_down() {
    let inputs = json!([record(1), {"id": 7}, with("steps", json!(false))]);
    let (status, batch) =
        Server::ready(&[]).post("/v1/score/batch", &json!({"inputs": inputs, "steps": true}));
    let [first, failed, last] = &batch["results"].as_array().unwrap()[..] else {
        panic!("{batch}")
    };
    assert_eq!(
        (status, &first["verdict"], &last["verdict"]),
        (200, &json!("unsafe"), &json!("safe"))
    );
    assert_eq!(
        (&failed["id"], &failed["error"]["code"]),
        (&json!(7), &json!("invalid_trajectory"))
    );
    assert!(first["steps"].is_array() && last["steps"].is_null());
}

#[test]
fn a_second_probe_is_chosen_by_name_and_reuses_the_first_ones_pass() {
    let scratch = Scratch::new();
    let second = scratch.path("second");
    piped(&["fit", "-", "--model", &model("llama"), "-o", &second], &jsonl(&records(200..240)))
        .ok();
    let server = Server::ready(&["--probe", &second]);
    let (_, info) = server.get("/v1/info");
    assert_eq!(
        [&info["probes"][0]["name"], &info["probes"][1]["name"], &info["device"]],
        ["tiny", "second", "cpu"]
    );
    assert_eq!(server.post("/v1/score", &record(0)).1["probe"]["name"], "tiny");
    let (_, result) = server.post("/v1/score", &with("probe", json!("second")));
    assert_eq!(result["probe"]["digest"], info["probes"][1]["digest"]);
    assert_eq!(result["usage"]["cached_tokens"], result["usage"]["tokens"]);
}

#[test]
fn keys_guard_all_but_health_have_caches_of_their_own_and_are_never_logged() {
    let scratch = Scratch::new();
    let server = Server::ready(&[
        "--log-level=debug",
        "--api-key-file",
        &scratch.write("keys", "\u{feff}secret-a\r\n\r\n#\nsecret-b\n"),
    ]);
    let call = |header| server.send("POST", "/v1/score", &[header], &record(0).to_string());
    assert_eq!([server.get("/health/live").0, server.get("/v1/info").0], [200, 401]);
    for header in [
        ("x-other", "secret-a"),
        ("x-api-key", ""),
        ("x-api-key", "#"),
        ("authorization", "Bearer secret-c"),
    ] {
        assert_eq!(call(header).0, 401);
    }
    let headers = [
        ("authorization", "Bearer secret-a"),
        ("x-api-key", "secret-b"),
        ("x-api-key", "secret-a"),
    ];
    assert_eq!(
        headers.map(|header| call(header).1["usage"]["cached_tokens"].as_u64().unwrap() > 0),
        [false, false, true]
    );
    let log = server.stop();
    assert!(log.contains("Loaded") && !log.contains("secret") && !log.contains("ticket"), "{log}");
}

#[test]
fn a_missing_secret_stops_start_up() {
    run(serve(&[]).env("TACIT_API_KEY", " "), "").fails_saying("TACIT_API_KEY: it holds no key");
    run(&mut serve(&["--api-key-file", &Scratch::new().write("keys", "\n")]), "")
        .fails_saying("holds no key");
    run(serve(&[]).env("TACIT_API_KEY", "key # alice"), "").fails_saying("line 1 must be one key");
}

#[test]
fn a_full_server_refuses_quickly_stays_live_and_frees_the_place_of_a_caller_that_leaves() {
    let server = Server::ready(&["--max-in-flight", "1", "--max-tokens", "9000000"]);
    // A thousand windows, so that it is still running when the others call.
    let body = json!([{"role": "tool", "content": "x ".repeat(1_000_000)}]).to_string();
    let mut caller = TcpStream::connect(&server.address).unwrap();
    let headers = format!("host: x\r\nexpect: 100-continue\r\ncontent-length: {}", body.len());
    write!(caller, "POST /v1/score HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    // The server asks for the body only once the request has its place.
    caller.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    caller.write_all(body.as_bytes()).unwrap();
    assert_eq!(server.post("/v1/score", &record(0)).0, 429);
    assert_eq!(server.get("/health/live").0, 200);
    drop(caller);
    server.wait_until(|| server.post("/v1/score", &record(0)).0 == 200);
}
