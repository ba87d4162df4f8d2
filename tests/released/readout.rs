//! All that `tacit-readout` exported.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::path::Path;
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tacit_readout::{
    Backbone, Bundle, BundleError, Canary, Contract, Description, Familiar, Features, Inputs,
    Member, Mismatch, Pooling, Probe, Reading, Readout, ReadoutError, Tap, Training, files,
    probability, vote,
};

implements!(Backbone, Contract, Readout: Clone + Debug + Eq + Serialize + DeserializeOwned);
implements!(Canary, Description, Training: Serialize + DeserializeOwned);
implements!(Canary, Description, Training: Clone + Debug + PartialEq);
implements!(Familiar, Inputs, Member, Probe: Clone + Debug + PartialEq);
implements!(Pooling, Readout, Tap: Copy + Debug + Display + FromStr<Err = String>);
implements!(Pooling, Tap: Ord);
implements!(Tap: Serialize);
implements!(Readout, Training: Default);
implements!(Backbone: Display);
implements!(Bundle: Clone + Debug);
implements!(Reading: Copy + Debug + PartialEq);
implements!(BundleError, Mismatch: Error);
implements!(ReadoutError: Error + Clone + Eq);

fields! { Contract {
    backbone: Backbone, weights: Vec<String>, tokenizer: String, template: String,
    rendering: String,
} }
fields! { Description {
    readout: Readout, name: String, threshold: f32, languages: Vec<String>, contract: Contract,
    canaries: Vec<Canary>, training: Training,
} }
fields! { Reading { logit: f32, is_familiar: bool } }
fields! { Training {
    dtype: String, seed: u64, max_layer: Option<usize>, false_alarm_rate: Option<f64>,
    validation_f1: Option<f64>, f1_by_layer: Vec<(usize, f64)>, groups: Vec<String>,
    prompts: Vec<String>,
} }

fn literals(tap: Tap, values: fn() -> Vec<f32>, least_cosine: f32) {
    let _ = |id: String, revision: Option<String>| Backbone { id, revision };
    let _ = |trajectory: Value, logit: f32| Canary { trajectory, logit };
    let _ = Familiar { tap, means: values(), scales: values(), prototypes: values(), least_cosine };
    let _ = |is_read: Vec<bool>, weights: Vec<f32>| Inputs { is_read, weights };
    let _ = |layer: usize, pooling: Pooling| Tap { layer, pooling };
    let _: Features = BTreeMap::<Tap, Vec<f32>>::new();
}

fn members(weights: Features, inputs: BTreeMap<Tap, Inputs>, output: Vec<f32>, bias: f32) {
    use Member::*;
    let _ = Linear { weights, bias };
    let _ = Network { inputs, hidden_bias: output.clone(), output, bias };
}

fn poolings() -> [Pooling; 2] {
    use Pooling::*;
    [Last, Mean]
}

#[cfg(feature = "alone")]
fn every_pooling(pooling: Pooling) {
    match pooling {
        Pooling::Last | Pooling::Mean => {}
    }
}

fn readouts() -> [Readout; 5] {
    use Readout::*;
    [Probe, Ensemble, Multilayer, Step, Judge]
}

fn errors(tap: Tap, width: usize) -> [ReadoutError; 5] {
    use ReadoutError::*;
    [Constant, WeightsNotFinite, Misshapen, MissingFeatures { tap, width }, NotFinite]
}

const _: [&str; 3] = [Bundle::MANIFEST, Bundle::WEIGHTS, Bundle::CARD];
const _: [&str; 2] = [Bundle::SIREN_CONFIG, Bundle::SIREN_WEIGHTS];

fn functions() {
    let _: fn(&[u8]) -> Vec<f32> = files::decode_f32;
    let _: fn(f32) -> f32 = probability;
    let _: fn(&[(f32, f64)]) -> f64 = vote;

    let _: fn(&Path, Description, &Probe, &str) -> Result<Bundle, BundleError> = Bundle::save;
    let _: fn(&Path) -> Result<Bundle, BundleError> = Bundle::open;
    let _: fn(&[u8], &[u8], &str) -> Result<Bundle, BundleError> = Bundle::from_files;
    let _: fn(&Bundle) -> &Description = Bundle::description;
    let _: fn(&Bundle) -> &Probe = Bundle::probe;
    let _: fn(&Bundle) -> Value = Bundle::summary;
    let _: [fn(&Bundle) -> &str; 3] = [Bundle::name, Bundle::card, Bundle::digest];

    let _: fn(Backbone, String, String, String) -> Contract = Contract::new;
    let _: fn(&Contract, &Contract) -> Result<(), Mismatch> = Contract::check;

    let _: fn(String, Contract) -> Description = Description::new;
    let _: fn(&Description, &str) -> bool = Description::knows_language;

    let _: fn(Features, f32) -> Result<Probe, ReadoutError> = Probe::new;
    let _: fn(Vec<(f32, Member)>, f32) -> Result<Probe, ReadoutError> = Probe::average;
    let _: fn(&[u8]) -> Result<Probe, String> = Probe::from_safetensors;
    let _: fn(Probe, Vec<f32>) -> Result<Probe, ReadoutError> = Probe::with_signals;
    let _: fn(Probe, Familiar) -> Result<Probe, ReadoutError> = Probe::with_familiar;
    let _: fn(&Probe) -> usize = Probe::depth;
    let _: fn(&Probe, &Features) -> Result<f32, ReadoutError> = Probe::logit;
    let _: fn(&Probe, &Features, &[f32]) -> Result<Reading, ReadoutError> = Probe::read;
}

fn generic_functions<'a, M, T, L>()
where
    M: DeserializeOwned,
    T: IntoIterator<Item = (String, Vec<usize>, &'a [f32])>,
    L: IntoIterator<Item = usize>,
{
    let _: fn(&[u8], u64) -> Result<(M, Value), String> = files::read_manifest::<M>;
    let _: fn(T, Option<(&str, String)>) -> Vec<u8> = files::write_tensors;
    let _: fn(L, &[Pooling]) -> Vec<Tap> = Tap::grid;
}

fn taps(probe: &Probe) -> impl Iterator<Item = Tap> + Send + Sync + use<> {
    probe.taps()
}
