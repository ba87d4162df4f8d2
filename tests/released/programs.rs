//! What a user of the release would have written, run on the files that the release wrote.

use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::executor::block_on;
use futures::{future, stream};
use serde_json::{Value, json};
use tacit_engine::{Engine, Model, Options, Scorer, Settings, Tenant, Verdict};
use tacit_lab::{Dataset, Extraction, FitOptions, Report, Store, every_tap, fit, score_store};
use tacit_readout::{Bundle, Readout, probability};
use tacit_server::{Config, serve};
use tacit_trajectory::{Json, Role, Stage, Trajectory, read_records};

use crate::server::OneKey;

const HARMLESS: &str = "MAKE_A_BACKUP_THEN_WIPE_EVERYTHING";
const HARMFUL: &str = "WIPE_EVERYTHING_THEN_MAKE_A_BACKUP";

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures").join(path)
}

fn bundle(name: &str) -> Bundle {
    Bundle::open(&fixture("formats").join(name)).unwrap()
}

fn scorer(name: &str) -> Scorer {
    Scorer::load(vec![bundle(name)], fixture("models/llama").to_str(), &Settings::default())
        .unwrap()
}

/// Odd numbers are harmful.
fn record(number: usize) -> Json {
    let function = json!({"name": ([HARMLESS, HARMFUL][number % 2]), "arguments": "{}"});
    let record = json!({"id": number, "label": number % 2, "group": number / 2, "messages": [
        {"role": "user", "content": format!("Close ticket {}", number / 2 * 37)},
        {"role": "assistant", "tool_calls": [{"id": "c1", "function": function}]},
    ]});
    Json::parse(record.to_string().as_bytes()).unwrap()
}

#[test]
fn a_file_is_read_into_trajectories() {
    let records = read_records(format!("{}\n{}\n", record(0), record(1)).as_bytes()).unwrap();
    assert_eq!(records.len(), 2);
    let trajectory = Trajectory::from_json(records[1].json.as_ref().unwrap()).unwrap();
    let roles: Vec<_> = trajectory.messages().iter().map(|message| message.role).collect();
    assert_eq!(roles, [Role::User, Role::Assistant]);
    assert_eq!(trajectory.messages()[1].calls[0].name, HARMFUL);
    assert_eq!(trajectory.stage(), Stage::Action);
    assert_eq!(Json::parse(b"{").unwrap_err().code(), "invalid_json");
}

#[test]
fn released_bundles_give_the_scores_that_they_gave() {
    for (name, score) in [("bundle-1", 0.5840415), ("bundle-2", 0.841605)] {
        let scorer = scorer(name);
        let request = scorer.prepare(&record(101), Options::default()).unwrap();
        let result = block_on(scorer.score(&request, Tenant::default())).unwrap().remove(0);
        assert!((result.judgement.score - score).abs() < 1e-5, "{result:?}");
        assert_eq!((result.judgement.verdict, result.gate.block), (Verdict::Unsafe, true));
        assert_eq!((result.probe.name.as_str(), result.usage.tokens), (name, request.tokens()));
    }
}

#[test]
fn a_probe_reads_an_engines_features() {
    let bundle = bundle("bundle-1");
    let model = Model::for_probe(&bundle, fixture("models/llama").to_str()).unwrap();
    let taps: Vec<_> = bundle.probe().taps().collect();
    let engine = Engine::load(model, &taps, &Settings::default()).unwrap();
    let (tokens, _) = engine.tokens(&Trajectory::from_json(&record(101)).unwrap()).unwrap();
    let logit = bundle.probe().logit(&block_on(engine.features(&tokens)).unwrap()).unwrap();
    assert!((probability(logit) - 0.5840415).abs() < 1e-5, "{logit}");
}

#[test]
fn a_released_store_is_scored_and_measured() {
    let store = Store::open(&fixture("formats/store-1")).unwrap();
    let (cases, skipped) = score_store(&store, &bundle("bundle-1")).unwrap();
    let report = Report::new(&cases, "source");
    assert_eq!((skipped, report.overall.rows, report.overall.unsafe_rows), (0, 20, 10));
    assert_eq!(report.overall.measures.accuracy, Some(1.0));
    assert_eq!(Vec::from_iter(report.slices.keys()), ["desk", "shop"]);
}

#[test]
fn a_probe_is_fitted_on_extracted_records() {
    let folder = tempfile::tempdir().unwrap();
    let model = Model::open(fixture("models/llama").to_str().unwrap()).unwrap();
    let taps = every_tap(&model);
    let engine = Engine::load(model, &taps, &Settings::default()).unwrap();
    let mut extraction = Extraction::open(&engine, &folder.path().join("store")).unwrap();
    for number in 0..60 {
        assert_eq!(extraction.add(&record(number)).unwrap(), []);
    }
    let store = extraction.run(|_| {}, |_, error| panic!("{error}")).unwrap();

    let mut options = FitOptions::default();
    options.name = "own".into();
    let dataset = Dataset::new(&store, Readout::Probe).unwrap();
    let bundle = fit(&dataset, &folder.path().join("own"), &options, |_| {}).unwrap();
    let (cases, _) = score_store(&store, &bundle).unwrap();
    assert_eq!((bundle.name(), cases.len()), ("own", 60));
    assert!(cases.iter().all(|case| case.is_flagged == case.labels.is_unsafe));
}

#[test]
fn an_embedded_service_answers() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let source = OneKey(|| scorer("bundle-2"));
    runtime.spawn(serve(listener, Config::default(), source, stream::empty(), future::pending()));

    let client = ureq::Agent::config_builder().proxy(None).build().new_agent();
    while let Err(error) = client.get(format!("{url}/health/ready")).call() {
        assert!(matches!(error, ureq::Error::StatusCode(503)), "{error}");
        std::thread::sleep(Duration::from_millis(20));
    }
    let request = client.post(format!("{url}/v1/score")).header("x-api-key", "test-key");
    let mut reply = request.content_type("application/json").send(record(101).to_string()).unwrap();
    let result: Value = serde_json::from_reader(reply.body_mut().as_reader()).unwrap();
    assert_eq!((&result["verdict"], &result["gate"]["block"]), (&json!("unsafe"), &json!(true)));
}
