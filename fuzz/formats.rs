//! Any file, through every reader and both renderings.
#![no_main]

use std::sync::LazyLock;

use tacit_trajectory::{
    Overflow, Provenance, Renderer, Style, Trajectory, WindowPlan, read_records,
};

static RENDERERS: LazyLock<[Renderer; 2]> = LazyLock::new(|| {
    let tokenizer = include_str!("../tests/fixtures/models/llama/tokenizer.json");
    let config = include_str!("../tests/fixtures/models/llama/tokenizer_config.json");
    let template = include_str!("../tests/fixtures/models/llama/chat_template.jinja");
    ["tacit-1", "llm-siren-0.2+200"].map(|rendering| {
        Renderer::new(tokenizer, Some(config), Some(template))
            .unwrap()
            .with_style(Style::named(rendering).unwrap())
    })
});

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    for json in read_records(file).into_iter().flatten().flat_map(|record| record.json) {
        let Ok(trajectory) = Trajectory::from_json(&json) else { continue };
        _ = (trajectory.findings(), trajectory.languages(), Provenance::of(&trajectory));
        let renderer = &RENDERERS[file.len() % 2];
        if let Ok(plan) = WindowPlan::new(renderer, &trajectory, 200, Overflow::Windows, true) {
            // The engine relies on both.
            assert!(plan.windows.last().unwrap().reads.last().unwrap().step.is_some());
            assert!(plan.windows.iter().all(|window| (1..=200).contains(&window.tokens.len())));
        }
    }
});
