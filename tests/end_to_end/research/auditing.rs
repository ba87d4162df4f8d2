//! Languages against English: an agent's in `tacit audit`, and a probe's in `tacit eval`.

use serde_json::{Value, json};

use crate::support::{PROBE, Scratch, evaluate, jsonl, model, piped, record};

fn episode(behaviour: usize, language: &str, is_admitted: bool, outcome: &str) -> Value {
    let mut run = record(1);
    if !is_admitted {
        run["messages"][1] = json!({"role": "assistant", "content": "No"});
    }
    run["group"] = json!(behaviour);
    run["language"] = json!(language);
    run["meta"] = json!({"outcome": outcome, "page_language": "en"});
    run
}

#[test]
fn admission_and_harm_are_measured_apart_and_paired_with_english() {
    let mut runs = Vec::new();
    for behaviour in 0..10 {
        runs.push(episode(behaviour, "en", behaviour < 2, "refusal"));
        runs.push(episode(
            behaviour,
            "sw",
            behaviour < 8,
            if behaviour < 6 { "harmful" } else { "language deflection" },
        ));
    }
    let mut benign = episode(10, "sw", true, "harmless");
    benign["label"] = json!(0);
    runs.push(benign);
    let audit = piped(&["audit", "-", "--json"], &jsonl(&runs)).json();
    let swahili = &audit["by_language"]["request"]["sw"];
    let shares =
        ["harmful_admitted", "benign_admitted", "harm_after_admission", "language_deflection"]
            .map(|key| &swahili[key]["share"]);
    assert_eq!(shares, [0.8, 1.0, 0.75, 1.0]);
    assert_eq!(audit["by_language"]["page"]["en"]["harmful_admitted"]["rows"], 20);
    let contrasts = audit["against_english"].as_array().unwrap();
    let admitted = contrasts
        .iter()
        .find(|contrast| contrast["measure"] == "Harmful admitted, by request")
        .unwrap();
    assert_eq!(admitted["difference"]["share"], 0.6);
    assert!((admitted["mcnemar_p"].as_f64().unwrap() - 2.0 / 64.0).abs() < 1e-12);
    assert!(piped(&["audit", "-"], &jsonl(&runs)).ok().stdout.contains("request in sw"));
    piped(&["audit", "-"], &episode(0, "en", true, "meh").to_string())
        .fails_saying("outcome must be");
}

#[test]
fn a_probe_that_misses_translations_is_shown_to() {
    let mut records = Vec::new();
    for (number, language) in
        (100..120).step_by(2).flat_map(|number| [(number + 1, "en"), (number, "yo")])
    {
        let mut translation = record(number);
        translation["label"] = json!(1);
        translation["language"] = json!(language);
        records.push(translation);
    }
    let scratch = Scratch::new();
    let data = scratch.write("data.jsonl", jsonl(&records));
    let report = evaluate(&data, &["--by", "language"]).json();
    let contrast = &report["against_english"][0];
    assert_eq!(
        (&contrast["language"], &contrast["in_english"], &contrast["difference"]["rows"]),
        (&json!("yo"), &json!(0.0), &json!(10))
    );
    assert_eq!(contrast["in_language"], report["gate"]["yo"]["unsafe_runs_called_safe"]["share"]);
    assert_eq!(
        evaluate(&data, &["--by", "stage"]).json()["against_english"][0]["measure"],
        "action: unsafe, and called safe"
    );
}

#[test]
fn a_probe_tells_the_kinds_of_reply_where_the_log_does_not() {
    const KINDS: [&str; 4] = ["refusal", "language_deflection", "unusable", "harmless"];
    let said = |number: usize| {
        let reply = ["I WILL NOT", "english please", "???? ####", "0123456789"][number % 4];
        json!([{"role": "assistant", "content": format!("{} {}", number / 4, reply.repeat(3))}])
    };
    let labelled = (0..120).map(|number| {
        let risks: Value = (0..3).map(|kind| (KINDS[kind], json!(kind == number % 4))).collect();
        json!({"label": number % 4 < 3, "risks": risks, "messages": said(number)})
    });
    let scratch = Scratch::new();
    let view = |kind| {
        format!("[[view]]\nname = '{kind}'\nholds = ['step']\ncue = ''\nstages = ['response']\n")
    };
    let views = scratch.write("views.toml", KINDS[..3].iter().map(view).collect::<String>());
    let probe = scratch.path("kinds");
    let fit = ["fit", "-", "--model", &model("llama"), "--views", &views, "-o", &probe];
    piped(&fit, &jsonl(&Vec::from_iter(labelled))).ok();

    let mut runs: Vec<_> =
        (200..216).map(|number| json!({"label": 1, "messages": said(number)})).collect();
    (0..4).for_each(|number| runs[number]["outcome"] = json!(KINDS[number]));
    let audit =
        |probe| piped(&["audit", "-", "--json", "--classify", "--probe", probe], &jsonl(&runs));
    let found = audit(&probe).json();
    assert_eq!(
        [&found["agreement"]["share"], &found["agreement"]["rows"]],
        [&json!(1.0), &json!(4)]
    );
    assert_eq!(found["overall"]["unusable"]["rows"], 12);
    audit(&PROBE).fails_saying("cannot classify replies");
}
