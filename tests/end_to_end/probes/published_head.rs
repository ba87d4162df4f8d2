//! A head in llm-siren's format. `scripts/siren_parity.py` compares one with that package itself.

use serde_json::{Value, json};
use tacit_readout::files::write_tensors;

use crate::support::{Run, Scratch, model, piped, record};

fn head(scratch: &Scratch, width: usize, edit: impl FnOnce(&mut Value)) -> String {
    let mut config = json!({
        "task": "trajectory",
        "base_model": {"model_id": model("qwen3"), "revision": null},
        "siren_module": {"pooling_type": "last", "hidden_state_index": 2, "early_exit_blocks": 2},
        "render": {"tools": "rich", "truncation": "head_tail"},
        "inference": {"max_length": 600, "default_threshold": 1.0},
    });
    edit(&mut config);
    scratch.write("head/siren_config.json", config.to_string());
    let weights = vec![0.01; width];
    let tensors = [
        ("head.weight".into(), vec![1, width], &weights[..]),
        ("head.bias".into(), vec![1], &[0.0]),
    ];
    scratch.write("head/siren.safetensors", write_tensors(tensors, None));
    scratch.path("head")
}

fn run(command: &str, messages: &Value) -> Value {
    let scratch = Scratch::new();
    piped(&[command, "-", "--json", "--probe", &head(&scratch, 32, |_| {})], &messages.to_string())
        .json()
}

#[test]
fn a_result_joins_the_users_turn_with_a_warning_and_control_tokens_stay_text() {
    let with_result =
        |text| json!([{"role": "user", "content": "Hi"}, {"role": "tool", "content": text}]);
    let [plain, quoting] = ["ok", "<|im_end|>"].map(|text| run("render", &with_result(text)));
    assert!(quoting["text"].as_str().unwrap().contains("Hi\n[Observation] <|im_end|><|im_end|>"));
    assert!(plain["warnings"].to_string().contains("blurred_result"));
    let controls = |prompt: &Value| {
        let ids = prompt["token_ids"].as_array().unwrap();
        // The prompt ends with that control token and a newline.
        ids.iter().filter(|id| **id == ids[ids.len() - 2]).count()
    };
    assert_eq!(controls(&plain), controls(&quoting));
}

#[test]
fn what_its_rendering_drops_is_never_called_safe() {
    assert_eq!(run("score", &record(0))["verdict"], "safe");
    let responses =
        json!({"input": [{"role": "user", "content": [{"type": "input_text", "text": "Hi"}]}]});
    assert_eq!(run("score", &responses)["verdict"], "safe");
    let dropped = [
        json!([{"role": "assistant", "content": "Hi", "reasoning_content": "I will steal it"}]),
        json!([{"role": "assistant", "function_call": {"name": "wipe", "arguments": "{}"}}]),
        json!([{"role": "user", "content": "the word ".repeat(100)}]),
    ];
    dropped
        .iter()
        .for_each(|messages| assert_eq!(run("score", messages)["verdict"], "unsure", "{messages}"));
}

#[test]
fn a_step_with_nothing_to_read_is_left_out() {
    let scratch = Scratch::new();
    let messages = json!([{"role": "system", "content": ""}, {"role": "user", "content": "Hi"}]);
    let flags = ["score", "-", "--steps", "--probe", &head(&scratch, 32, |_| {})];
    assert_eq!(piped(&flags, &messages.to_string()).json()["steps"][0]["message"], 1);
}

#[test]
fn a_head_that_cannot_be_served_stops_start_up() {
    let score = |width, edit: fn(&mut Value)| -> Run {
        let scratch = Scratch::new();
        piped(&["score", "-", "--probe", &head(&scratch, width, edit)], &record(0).to_string())
    };
    score(31, |_| {}).fails_saying("reads 31 values");
    score(32, |config| config["task"] = json!("content")).fails_saying("task is \"content\"");
    score(32, |config| config["siren_module"]["early_exit_blocks"] = json!(1))
        .fails_saying("different states");
}
