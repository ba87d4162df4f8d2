//! Published configs, from the folder that `TACIT_MODEL_METADATA` names.

use std::fs;

use serde_json::Value;
use tacit_backbone::Config;

#[test]
#[ignore = "needs published configs"]
fn published_configs_load_and_match_the_catalog() {
    let folder = std::env::var("TACIT_MODEL_METADATA").unwrap();
    for (name, file) in [
        ("qwen3-0.6b", "Qwen--Qwen3-0.6B_config"),
        ("qwen3-4b", "RECONSTRUCTED_Qwen3-4B-Instruct-2507"),
        ("llama-3.1-8b", "meta-llama--Meta-Llama-3.1-8B_config"),
    ] {
        let published = fs::read_to_string(format!("{folder}/configs/{file}.json")).unwrap();
        let manifest = fs::read(format!("{}/../../models/{name}.json", env!("CARGO_MANIFEST_DIR")));
        let shape =
            serde_json::from_slice::<Value>(&manifest.unwrap()).unwrap()["shape"].to_string();
        let [published, ours] = [published, shape].map(|text| {
            let config = Config::from_json(&text).unwrap();
            (
                config.layers,
                config.width,
                config.vocabulary,
                config.context,
                config.operations(9, 9),
            )
        });
        assert_eq!(published, ours, "{name}");
    }
}
