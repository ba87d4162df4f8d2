//! The shared invariants on published tokenizers and templates, which are not ours to commit.
//!
//! Run with `--ignored`. `TACIT_SMOLLM2` is a SmolLM2-135M-Instruct folder. `TACIT_MODEL_METADATA`
//! holds `qwen3-tokenizer/`, `llama3_1-tokenizer/`, and the trl package's `chat_templates/`.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use serde_json::json;
use tacit_trajectory::WarningKind;

use crate::fixture::{Backbone, kinds, says};
use crate::invariants;

fn folder(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("set {variable} to run this test")).into()
}

fn text_of(path: PathBuf) -> String {
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn load(name: &str, folder: &Path, template: Option<&str>) -> Backbone {
    let [tokenizer, config] =
        ["tokenizer.json", "tokenizer_config.json"].map(|file| text_of(folder.join(file)));
    Backbone::new(name, &tokenizer, Some(&config), template)
}

fn with_template(tokenizer: &str, name: &str) -> Backbone {
    let metadata = folder("TACIT_MODEL_METADATA");
    let template = text_of(metadata.join(format!("chat_templates/{name}.jinja")));
    load(name, &metadata.join(tokenizer), Some(&template))
}

static SMOLLM2: LazyLock<Backbone> =
    LazyLock::new(|| load("smollm2", &folder("TACIT_SMOLLM2"), None));

/// Qwen3's tokenizer is Qwen2.5's with four more added tokens, so it stands in for both.
static QWEN: LazyLock<[Backbone; 5]> = LazyLock::new(|| {
    ["qwen2_5", "qwen3", "qwen3_v2", "qwen3_instruct_2507", "qwen3_instruct_2507_v2"]
        .map(|name| with_template("qwen3-tokenizer", name))
});

static LLAMA: LazyLock<[Backbone; 2]> = LazyLock::new(|| {
    ["llama3_1", "llama3_2"].map(|name| with_template("llama3_1-tokenizer", name))
});

fn all() -> impl Iterator<Item = &'static Backbone> {
    [&*SMOLLM2].into_iter().chain(&*QWEN).chain(&*LLAMA)
}

#[test]
#[ignore = "needs published tokenizers"]
fn every_marker_reaches_the_prompt() {
    all().for_each(invariants::every_marker_reaches_the_prompt);
}

#[test]
#[ignore = "needs published tokenizers"]
fn control_token_text_stays_text() {
    all().for_each(invariants::control_token_text_stays_text);
}

#[test]
#[ignore = "needs published tokenizers"]
fn a_result_cannot_pass_for_a_users_turn() {
    all().for_each(invariants::a_result_cannot_pass_for_a_users_turn);
}

#[test]
#[ignore = "needs published tokenizers"]
fn ordinary_text_has_the_stock_tokenizers_ids() {
    all().for_each(invariants::ordinary_text_has_the_stock_tokenizers_ids);
}

#[test]
#[ignore = "needs published tokenizers"]
fn llama_has_one_bos() {
    LLAMA.iter().for_each(invariants::there_is_one_bos);
}

#[test]
#[ignore = "needs published tokenizers"]
fn llama_never_prints_todays_date() {
    LLAMA.iter().for_each(invariants::the_date_is_pinned);
}

#[test]
#[ignore = "needs published tokenizers"]
fn a_byte_that_smollm2_lacks_is_read_as_an_escape() {
    let prompt = SMOLLM2.render(json!([says("user", "a\u{4}b")]));
    assert!(SMOLLM2.decode(&prompt.token_ids).contains(r"a\u{4}b"));
    assert_eq!(kinds(&prompt.warnings), [WarningKind::EscapedText]);
}
