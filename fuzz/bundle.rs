//! A bundle's manifest or its weights, and then a reading by whatever probe comes of them.
#![no_main]

use sha2::{Digest, Sha256};
use tacit_readout::Bundle;

const MANIFEST: &str = include_str!("../tests/fixtures/formats/bundle-2/probe.json");
const WEIGHTS: &[u8] = include_bytes!("../tests/fixtures/formats/bundle-2/weights.safetensors");

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    // With the right digest, or no weights would get past it.
    let digest = |bytes| hex::encode(Sha256::digest(bytes));
    let manifest = MANIFEST.replace(&digest(WEIGHTS), &digest(file));
    for (manifest, weights) in [(file, WEIGHTS), (manifest.as_bytes(), file)] {
        let Ok(bundle) = Bundle::from_files(manifest, weights, "") else { continue };
        let features = bundle.probe().taps().map(|tap| (tap, vec![0.5; 32])).collect();
        _ = (bundle.summary(), bundle.probe().read(&features, &[1.0; 9]));
    }
});
