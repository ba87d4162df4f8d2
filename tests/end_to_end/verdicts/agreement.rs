//! Extraction, the command line and HTTP are one scoring path.

use std::fs;

use safetensors::SafeTensors;
use serde_json::{Value, json};
use tacit_readout::{Bundle, Features, files, probability};

use crate::support::server::Server;
use crate::support::{PROBE, Scratch, files_in, jsonl, model, piped, records};

/// A record's features, read from the store's files as the manual tells numpy's users to.
fn stored_features(store: &str, record: &Value) -> Features {
    let rows = fs::read_to_string(format!("{store}/records.jsonl")).unwrap();
    let mut rows = rows.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let key = &rows.find(|row| row["id"] == record["id"]).unwrap()["key"];
    let in_shard = |bytes: Vec<u8>| {
        let (_, header) = SafeTensors::read_metadata(&bytes).unwrap();
        let row =
            header.metadata().as_ref()?["keys"].split(' ').position(|stored| stored == key)?;
        let shard = SafeTensors::deserialize(&bytes).unwrap();
        let vectors = shard.iter().map(|(tap, matrix)| {
            let values = files::decode_f32(matrix.data());
            (tap.parse().unwrap(), values.chunks(matrix.shape()[1]).nth(row).unwrap().to_vec())
        });
        Some(vectors.collect())
    };
    files_in(&format!("{store}/shards"))
        .iter()
        .find_map(|file| in_shard(fs::read(file).unwrap()))
        .unwrap()
}

#[test]
fn a_store_activations_score_and_both_routes_give_one_score() {
    let scratch = Scratch::new();
    let records = records(100..106);
    let store = scratch.path("store");
    let data = jsonl(&records);
    let llama = model("llama");
    piped(&["extract", "-", "--model", &llama, "-o", &store], &data).ok();
    let activations =
        piped(&["activations", "-", "--model", &llama, "--no-cache"], &data).ok().lines();
    let rendered = piped(&["render", "-", "--probe", &PROBE, "--json"], &data).ok().lines();
    let scored = piped(&["score", "-", "--probe", &PROBE], &data).ok().lines();
    let server = Server::ready(&[]);
    let (_, batch) = server.post("/v1/score/batch", &json!({"inputs": records}));
    let bundle = Bundle::open(PROBE.as_ref()).unwrap();

    for (index, record) in records.iter().enumerate() {
        let features = stored_features(&store, record);
        let printed: Value =
            serde_json::from_str(&serde_json::to_string(&features).unwrap()).unwrap();
        assert_eq!(activations[index]["features"], printed);
        assert_eq!(activations[index]["token_ids"], rendered[index]["token_ids"]);

        let expected = probability(bundle.probe().logit(&features).unwrap());
        for result in
            [&scored[index], &batch["results"][index], &server.post("/v1/score", record).1]
        {
            assert_eq!(
                (&result["id"], result["score"].as_f64().unwrap() as f32),
                (&record["id"], expected)
            );
        }
    }
}
