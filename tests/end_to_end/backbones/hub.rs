//! Downloads, from a hub of our own on loopback.

use std::fs;
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::extract::{Path, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use sha2::{Digest, Sha256};
use tokio::runtime::Runtime;

use crate::support::server::{Server, serve};
use crate::support::{PROBE, Run, Scratch, command, model, read_json, record, run};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// Serves the fixture models as `open/FAMILY` and `gated/FAMILY`, and the probe as `open/probe`.
struct Hub {
    endpoint: String,
    shared: Arc<Shared>,
    cache: Scratch,
    _runtime: Runtime,
}

#[derive(Default)]
struct Shared {
    /// The file of each request.
    requests: Mutex<Vec<String>>,
    /// While it is held, the hub does not answer.
    pause: tokio::sync::Mutex<()>,
    /// While it is set, requests of this method get this status and an error page.
    fault: Mutex<Option<(Method, StatusCode)>>,
}

async fn file(
    State(shared): State<Arc<Shared>>,
    Path((owner, name, _revision, file)): Path<(String, String, String, String)>,
    method: Method,
    headers: HeaderMap,
) -> Response {
    drop(shared.pause.lock().await);
    shared.requests.lock().unwrap().push(file.clone());
    if let Some((_, status)) =
        shared.fault.lock().unwrap().clone().filter(|fault| fault.0 == method)
    {
        return (status, "<html>Away</html>").into_response();
    }
    if owner == "gated"
        && headers.get("authorization").is_none_or(|value| value != "Bearer hf_token")
    {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let folder = if name == "probe" { PROBE.clone() } else { model(&name) };
    let Ok(bytes) = fs::read(format!("{folder}/{file}")) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let etag = format!("\"{}\"", hex::encode(Sha256::digest(&bytes)));
    ([("etag", etag), ("x-repo-commit", COMMIT.into())], bytes).into_response()
}

impl Hub {
    fn start() -> Self {
        let runtime = Runtime::new().unwrap();
        let shared = Arc::<Shared>::default();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let routes =
            axum::Router::new().route("/{owner}/{name}/resolve/{revision}/{file}", get(file));
        runtime.spawn(axum::serve(listener, routes.with_state(Arc::clone(&shared))).into_future());
        Self { endpoint, shared, cache: Scratch::new(), _runtime: runtime }
    }

    fn connect(&self, mut command: Command) -> Command {
        for name in ["HF_HUB_OFFLINE", "HF_TOKEN", "HF_TOKEN_PATH"] {
            command.env_remove(name);
        }
        command.env("HF_ENDPOINT", &self.endpoint).env("NO_PROXY", "127.0.0.1");
        command.env("HF_HOME", self.cache.path("")).env("HF_HUB_CACHE", self.cache.path("hub"));
        command
    }

    fn run(&self, args: &[&str], variables: &[(&str, &str)]) -> Run {
        run(self.connect(command(args)).envs(variables.iter().copied()), &record(0).to_string())
    }

    fn fail(&self, fault: Option<(Method, StatusCode)>) {
        *self.shared.fault.lock().unwrap() = fault;
    }

    fn cached(&self, file: &str) -> String {
        self.cache.path(&format!("hub/models--open--llama/snapshots/{COMMIT}/{file}"))
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.requests.lock().unwrap())
    }
}

#[test]
fn a_warm_cache_works_offline_and_a_cold_one_says_why_it_cannot() {
    let hub = Hub::start();
    let offline = [("HF_HUB_OFFLINE", "1")];
    let args = ["score", "-", "--probe", "open/probe", "--model", "open/llama"];
    hub.run(&args, &offline).fails_saying("HF_HUB_OFFLINE is set");
    let online = hub.run(&args, &[]).json();
    assert!(hub.take_requests().contains(&"model.safetensors".into()));
    assert_eq!(hub.run(&args, &offline).json(), online);
    assert_eq!(hub.take_requests(), [""; 0]);
}

#[test]
fn a_pinned_revision_that_is_cached_makes_no_request() {
    let hub = Hub::start();
    let pinned = format!("open/qwen2@{COMMIT}");
    hub.run(&["activations", "-", "--model", "open/qwen2"], &[]).ok();
    hub.take_requests();
    hub.run(&["activations", "-", "--model", &pinned], &[]).ok();
    assert_eq!(hub.take_requests(), [""; 0]);
}

#[test]
fn shards_below_the_exit_are_not_downloaded() {
    let hub = Hub::start();
    hub.run(&["activations", "-", "--model", "open/qwen3", "--layers", "0"], &[]).ok();
    let mut shards = hub.take_requests();
    shards.retain(|file| file.ends_with(".safetensors"));
    shards.dedup();
    assert_eq!(shards.len(), 1, "{shards:?}");
}

#[test]
fn a_gated_model_says_what_to_do_and_takes_a_token_that_ends_in_a_newline() {
    let hub = Hub::start();
    let args = ["render", "-", "--model", "gated/llama"];
    hub.run(&args, &[]).fails_saying("set HF_TOKEN");
    assert!(hub.run(&args, &[("HF_TOKEN", "hf_token\n")]).ok().stdout.contains("MAKE_A_BACKUP"));
    hub.run(&["render", "-", "--model", "open/absent"], &[]).fails_saying("no such file");
}

#[test]
fn the_server_is_live_but_not_ready_while_it_downloads() {
    let hub = Hub::start();
    let pause = hub.shared.pause.blocking_lock();
    let server = Server::listening(&mut hub.connect(serve(&["--model", "open/llama"])));
    let score = || server.post("/v1/score", &record(0)).0;
    assert_eq!(
        [server.get("/health/live").0, server.get("/health/ready").0, score()],
        [200, 503, 503]
    );
    drop(pause);
    server.wait_until(|| score() == 200);
}

#[test]
#[cfg(unix)]
fn a_key_is_revoked_without_waiting_for_a_download() {
    let hub = Hub::start();
    let scratch = Scratch::new();
    let _pause = hub.shared.pause.blocking_lock();
    let flags = ["--model", "open/llama", "--api-key-file", &scratch.write("keys", "old")];
    let server = Server::listening(&mut hub.connect(serve(&flags)));
    let status = || server.send("GET", "/v1/info", &[("x-api-key", "old")], "").0;
    assert_eq!(status(), 503);
    scratch.write("keys", "new");
    server.signal("HUP");
    server.wait_until(|| status() == 401);
}

#[test]
fn a_pull_is_enough_to_start_with_no_network() {
    let hub = Hub::start();
    let scratch = Scratch::new();
    let probe = scratch.copy(&PROBE, "probe");
    let mut manifest = read_json(format!("{probe}/probe.json"));
    manifest["contract"]["backbone"]["id"] = "open/llama".into();
    scratch.write("probe/probe.json", manifest.to_string());
    hub.run(&["pull", &probe], &[]).ok();
    assert!(hub.take_requests().contains(&"model.safetensors".into()));
    let score = ["score", "-", "--probe", &probe];
    assert!(hub.run(&score, &[("HF_HUB_OFFLINE", "1")]).json()["score"].is_number());
    assert!(hub.take_requests().is_empty());
}

const RENDER: [&str; 4] = ["render", "-", "--model", "open/llama"];

#[test]
fn an_error_page_is_not_kept_and_one_that_was_is_replaced() {
    let hub = Hub::start();
    hub.fail(Some((Method::GET, StatusCode::FORBIDDEN)));
    hub.run(&RENDER, &[]).fails_saying("they were not kept");
    assert!(!fs::exists(hub.cached("config.json")).unwrap());
    hub.fail(None);
    let rendered = hub.run(&RENDER, &[]).ok().stdout;
    for file in ["tokenizer.json", "chat_template.jinja"] {
        fs::write(hub.cached(file), "<html>Away</html>").unwrap();
        assert_eq!(hub.run(&RENDER, &[]).ok().stdout, rendered);
    }
}

#[test]
fn a_warm_cache_starts_whatever_the_hub_does_and_a_cold_one_names_the_cause() {
    let warm = Hub::start();
    let cold = Hub::start();
    warm.run(&RENDER, &[]).ok();
    [&warm, &cold]
        .iter()
        .for_each(|hub| hub.fail(Some((Method::HEAD, StatusCode::TOO_MANY_REQUESTS))));
    assert!(warm.run(&RENDER, &[]).ok().stderr.contains("the cache was used"));
    cold.run(&RENDER, &[]).fails_saying("too many requests");

    let _pauses = [&warm, &cold].map(|hub| hub.shared.pause.blocking_lock());
    let impatient = [("HF_HUB_ETAG_TIMEOUT", "1")];
    warm.run(&RENDER, &impatient).ok();
    cold.run(&RENDER, &impatient).fails_saying("silent for 1 s");
}

#[test]
fn a_start_waits_for_another_process_that_is_downloading() {
    let hub = Hub::start();
    let etag = hex::encode(Sha256::digest(fs::read(model("llama") + "/config.json").unwrap()));
    let lock = hub.cache.write(&format!("hub/.locks/models--open--llama/{etag}.lock"), "");
    let lock = fs::File::open(lock).unwrap();
    lock.lock().unwrap();
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| hub.run(&RENDER, &[]));
        // It asks again once the client's own wait for the lock has run out.
        while hub.shared.requests.lock().unwrap().len() < 2 && !waiting.is_finished() {
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        lock.unlock().unwrap();
        assert!(waiting.join().unwrap().ok().stderr.contains("Waiting for another process"));
    });
}

#[test]
fn a_template_file_is_asked_for_even_where_the_config_has_a_template() {
    let hub = Hub::start();
    let config = read_json(model("qwen2") + "/tokenizer_config.json");
    assert!(config["chat_template"].is_string());
    hub.run(&["render", "-", "--model", "open/qwen2"], &[]).ok();
    assert!(hub.take_requests().contains(&"chat_template.jinja".into()));
}
