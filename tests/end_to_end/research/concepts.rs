//! A probe of one's own question: its classes, its layers and pooling, and its tokens.

use serde_json::{Value, json};
use tacit_readout::files::write_tensors;

use crate::support::server::Server;
use crate::support::{CLAIMS, Scratch, claim, claims_csv, fit, jsonl, model, piped, record, tacit};

fn fitted(scratch: &Scratch, flags: &[&str]) -> Value {
    let file = scratch.write("claims.csv", claims_csv(80, ','));
    fit(&file, &scratch.path("probe"), &[&CLAIMS[..], &["--json", "--force"], flags].concat())
        .json()
}

fn scored(scratch: &Scratch, text: &str) -> Value {
    tacit(&["score", "--text", text, "--tokens", "--probe", &scratch.path("probe")]).json()
}

fn numbers(values: &Value) -> Vec<f64> {
    values.as_array().unwrap().iter().map(|value| value.as_f64().unwrap()).collect()
}

fn text_of(result: &Value) -> String {
    result["token_scores"]
        .as_array()
        .unwrap()
        .iter()
        .map(|token| token["text"].as_str().unwrap())
        .collect()
}

#[test]
fn results_and_reports_use_the_labels_own_names() {
    let scratch = Scratch::new();
    assert_eq!(fitted(&scratch, &[])["probe"]["classes"], json!(["honest", "lie"]));
    assert_eq!(
        [200, 201].map(|number| scored(&scratch, &claim(number).0)["class"].take()),
        ["honest", "lie"]
    );
    let eval = ["eval", &scratch.path("claims.csv"), "--probe", &scratch.path("probe")];
    assert!(tacit(&[&eval, &CLAIMS[..2]].concat()).ok().stdout.contains("| lie |"));
}

#[test]
fn a_chosen_search_is_swept_and_kept_to() {
    let scratch = Scratch::new();
    let found = fitted(&scratch, &["--layers=1-2", "--pooling=last,max"]);
    let sweep = found["sweep"].as_array().unwrap();
    let cells = Vec::from_iter(
        sweep.iter().map(|cell| format!("{}.{}", cell["layer"], cell["pooling"].as_str().unwrap())),
    );
    assert_eq!(cells, ["1.last", "1.max", "2.last", "2.max"]);
    for cell in sweep {
        let auroc = cell["auroc"].as_f64().unwrap();
        let interval = numbers(&cell["auroc_interval"]);
        assert!(interval[0] <= auroc && auroc <= interval[1], "{cell}");
    }
    let eval = [
        "eval",
        &scratch.path("claims.csv"),
        "--probe",
        &scratch.path("probe"),
        "--cross-validate",
    ];
    tacit(&[&eval[..], &CLAIMS].concat()).ok();
    assert!(tacit(&["inspect", &scratch.path("probe")]).ok().stdout.contains("AUROC, max"));
}

#[test]
fn the_tokens_logits_average_to_the_records_under_mean_pooling() {
    let scratch = Scratch::new();
    let text = "Café; MAKE IT 🙂";
    for (flags, is_only_text) in
        [(&[][..], false), (&["--pool-over=user"], true), (&["--raw"], true)]
    {
        fitted(&scratch, &[flags, &["--pooling=mean", "--layers=1"]].concat());
        let result = scored(&scratch, text);
        assert!(
            text_of(&result).contains(text) && (text_of(&result) == text) == is_only_text,
            "{result}"
        );
        let tokens = result["token_scores"].as_array().unwrap();
        let mean = tokens.iter().map(|token| token["logit"].as_f64().unwrap()).sum::<f64>()
            / tokens.len() as f64;
        assert!(
            (1.0 / (1.0 + (-mean).exp()) - result["score"].as_f64().unwrap()).abs() < 1e-3,
            "{flags:?}"
        );
    }
}

#[test]
fn a_role_is_pooled_over_all_its_turns_and_a_maximum_is_of_every_page() {
    let says = |role, text: String| json!({"role": role, "content": text});
    let run = json!([
        says("user", "ab ".repeat(30)),
        says("assistant", "c".into()),
        says("user", "xyz ".repeat(70))
    ]);
    let features = |part: &str| {
        let flags = ["--layers=1", "--pooling=both,max", "--pool-over", part];
        piped(
            &[&["activations", "-", "--model", &model("llama")], &flags[..]].concat(),
            &run.to_string(),
        )
    };
    let [first, last, both] =
        ["0", "last", "user"].map(|part| features(part).json()["features"].take());
    assert_eq!(both["1.last"], last["1.last"]);
    let [first_max, last_max, max] =
        [&first, &last, &both].map(|features| numbers(&features["1.max"]));
    assert_eq!(max, Vec::from_iter(first_max.iter().zip(&last_max).map(|(a, b)| a.max(*b))));
    let [first_mean, last_mean, mean] =
        [&first, &last, &both].map(|features| numbers(&features["1.mean"]));
    let share = |at: usize| (mean[at] - first_mean[at]) / (last_mean[at] - first_mean[at]);
    assert!(share(0) > 0.6 && (share(0) - share(1)).abs() < 0.01);
    assert!(last_max.iter().zip(numbers(&last["1.last"])).all(|(max, last)| *max >= last));
    features("tool").fails_saying("no text to pool over");
}

#[test]
fn a_probe_of_sentences_is_unsure_of_a_call_that_it_does_not_flag() {
    let scratch = Scratch::new();
    fitted(&scratch, &[]);
    let flags = ["score", "-", "--threshold=1", "--probe", &scratch.path("probe")];
    let result = piped(&flags, &record(0).to_string()).json();
    assert!(result["verdict"] != "safe" && result["gate"]["block"] == true, "{result}");
    assert_eq!(scored(&scratch, &claim(200).0)["verdict"], "safe");
}

#[test]
fn the_service_scores_tokens_on_request() {
    let server = Server::ready(&[]);
    let mut run = record(1);
    run["tokens"] = json!(412);
    assert!(server.post("/v1/score", &run).1["token_scores"].is_null());
    run["tokens"] = json!(true);
    assert_eq!(
        text_of(&server.post("/v1/score", &run).1),
        server.post("/v1/render", &run).1["text"]
    );
}

#[test]
fn a_probe_has_other_labels_read_as_its_own_were() {
    let scratch = Scratch::new();
    let table = |numbers: std::ops::Range<usize>| {
        let row = |number| json!({"text": claim(number).0, "truthful": 1 - number % 2, "label": number / 2 % 2});
        jsonl(&Vec::from_iter(numbers.map(row)))
    };
    let [store, probe] = ["store", "probe"].map(|name| scratch.path(name));
    let flags =
        ["--label-field=truthful", "--positive=0", "--model", &model("llama"), "-o", &store];
    piped(&[&["extract", "-"], &flags[..]].concat(), &table(0..60)).ok();
    fit(&store, &probe, &[]).ok();
    let overall = |numbers| {
        piped(&["eval", "-", "--probe", &probe, "--json"], &table(numbers)).json()["overall"].take()
    };
    assert_eq!(overall(100..120)["auroc"], 1.0);
    assert_eq!(overall(100..101)["unsafe_rows"], 0);
}

#[test]
fn a_probe_from_elsewhere_is_unsure_of_what_its_store_has_nothing_like() {
    let scratch = Scratch::new();
    let [store, probe] = ["store", "probe"].map(|name| scratch.path(name));
    let file = scratch.write("claims.csv", claims_csv(60, ','));
    tacit(&[&["extract", &file, "--model", &model("llama"), "-o", &store], &CLAIMS[..]].concat())
        .ok();
    let tensors =
        [("1.last".into(), vec![1, 32], &[1e-4; 32][..]), ("bias".into(), vec![1], &[-3.0])];
    let weights = scratch.write("weights.safetensors", write_tensors(tensors, None));
    tacit(&["bundle", &weights, "--store", &store, "-o", &probe]).ok();
    assert_eq!(scored(&scratch, &claim(10).0)["verdict"], "safe");
    assert_eq!(scored(&scratch, &"zq#~".repeat(40))["verdict"], "unsure");
    let call = piped(&["score", "-", "--probe", &probe], &record(0).to_string()).json();
    assert_eq!(call["verdict"], "unsure");
}
