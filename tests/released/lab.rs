//! All that `tacit-lab` exported.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tacit_engine::{Engine, Model, ScoreError};
use tacit_lab::{
    Audit, Case, Dataset, Episode, Error, Evaluation, Extraction, FitOptions, Imported, Labels,
    PairAnalysis, PendingCall, Refit, Report, Rival, Share, Source, Store, Trial, adopt,
    check_destination, every_tap, fit, import, retune, score_store,
};
use tacit_readout::{Bundle, Contract, Description, Probe, Readout, ReadoutError, Tap};
use tacit_trajectory::{InputError, Json, Stage, Warning};

type Result<T, E = Error> = std::result::Result<T, E>;

implements!(Audit, Evaluation, PairAnalysis, Report: Display + Serialize);
implements!(Case, PendingCall, Report: Clone + Debug);
implements!(FitOptions: Clone + Debug + Default);
implements!(Imported: Debug + Default);
implements!(Labels: Clone + Debug + PartialEq + Serialize + DeserializeOwned);
implements!(Refit: Copy + Debug);
implements!(Share: Copy + Debug + FromStr<Err = &'static str>);
implements!(Source: Copy + Debug + Eq + FromStr<Err = String>);
implements!(Dataset, Episode, Extraction, Rival, Store, Trial: Sized);
implements!(Error: std::error::Error + From<ReadoutError> + From<ScoreError>);

fields! { Case {
    labels: Labels, score: f32, is_flagged: bool, is_unsure: bool,
    calls: Option<Vec<PendingCall>>, text: Option<String>,
} }
fields! { FitOptions {
    name: String, readout: Readout, seed: u64, max_layer: Option<usize>,
    false_alarm_rate: Option<f64>, cross_validate: bool,
} }
fields! { Imported {
    records: Vec<Json>, files: Vec<PathBuf>, notes: BTreeMap<&'static str, usize>,
    failures: Vec<String>,
} }
fields! { Labels {
    id: Value, is_unsafe: bool, source: String, group: String, others: Map<String, Value>,
} }
fields! { Report { by: String, mean_macro_f1: f64, mean_macro_f1_interval: Option<[f64; 2]> } }

/// The types of these fields were not exported, but callers could read through them.
fn metrics(report: Report) {
    fn is_plain(_: &(impl Clone + Debug + Serialize + Send + Sync)) {}
    let slices: BTreeMap<String, _> = report.slices;
    for metrics in slices.into_values().chain([report.overall]) {
        is_plain(&metrics);
        let _: [usize; 2] = [metrics.rows, metrics.unsafe_rows];
        let (at, around) = (metrics.measures, metrics.intervals);
        is_plain(&(&at, &around, at == at.clone(), around == around.clone()));
        let _: [(Option<f64>, Option<[f64; 2]>); 8] = [
            (at.macro_f1, around.macro_f1),
            (at.accuracy, around.accuracy),
            (at.auroc, around.auroc),
            (at.recall, around.recall),
            (at.false_alarm_rate, around.false_alarm_rate),
            (at.recall_at_1_percent, around.recall_at_1_percent),
            (at.recall_at_5_percent, around.recall_at_5_percent),
            (at.calibration_error, around.calibration_error),
        ];
    }
}

fn errors(path: PathBuf, problem: String) {
    use Error::*;
    let _ = File { path, problem };
    let _: fn(String) -> Error = Data;
    let _: fn(ReadoutError) -> Error = Readout;
    let _: fn(ScoreError) -> Error = Score;
}

fn refits() -> [Refit; 2] {
    use Refit::*;
    [EachFold, EachSource]
}

fn sources() -> [Source; 6] {
    use Source::*;
    [RJudge, AgentDojo, TraceSafe, AtBench, AsseBench, OpenAgentSafety]
}

fn functions() {
    let _: fn(&Store, &Probe, Description, &Path) -> Result<Bundle> = adopt;
    let _: fn(&Path) -> Result<()> = check_destination;
    let _: fn(&Model) -> Vec<Tap> = every_tap;
    let _: fn(Source, &[PathBuf]) -> Imported = import;
    let _: fn(&Bundle, &str, Vec<f32>, f64, &Path) -> Result<Bundle> = retune;
    let _: fn(&Store, &Bundle) -> Result<(Vec<Case>, usize)> = score_store;

    let _: fn(&[Episode]) -> Audit = Audit::new;
    let _: fn(&Audit) -> Option<&str> = Audit::warning;

    let _: fn(Labels, f32, f32) -> Case = Case::new;
    let _: fn(&Case) -> f32 = Case::worst_score;

    let _: fn(&Json) -> Result<Episode, InputError> = Episode::of;

    let _: fn(&Json) -> Result<Labels, InputError> = Labels::of;
    let _: fn(&Json) -> Result<Labels, InputError> = Labels::or_safe;
    let _: fn(&mut Labels, Stage) = Labels::set_stage;
    let _: fn(&Labels, &str) -> Option<String> = Labels::field;

    let _: fn(&Store, &str, u64) -> Result<PairAnalysis> = PairAnalysis::new;
    let _: fn(&PairAnalysis) -> &[String] = PairAnalysis::warnings;
    let _: fn(&PairAnalysis) -> String = PairAnalysis::page;

    let _: fn(usize, f32, f32) -> PendingCall = PendingCall::new;
    let _: fn(PendingCall, bool) -> PendingCall = PendingCall::doubted;

    let _: fn(&[Case], &str) -> Report = Report::new;

    let _: fn(&Path, f32) -> Result<Rival> = Rival::open;

    let _: fn(&Share, &Json) -> bool = Share::holds;

    let _: fn(&Path) -> bool = Store::is_at;
    let _: fn(&Path) -> Result<Store> = Store::open;
    let _: fn(Store, Store) -> Result<Store> = Store::join;
    let _: fn(&Store) -> &Contract = Store::contract;

    let _: fn(&Bundle, Vec<Case>, bool) -> Result<Trial> = Trial::of_scores;
}

fn generic_functions<'a, P, T, F>()
where
    P: Fn(f64) + 'a,
    T: FnMut(usize),
    F: FnMut(&Labels, &ScoreError),
{
    let _: fn(&Dataset, &Path, &FitOptions, P) -> Result<Bundle> = fit;

    let _: fn(&'a Store, Readout) -> Result<Dataset<'a>> = Dataset::new;
    let _: for<'b> fn(&'b Dataset<'a>) -> &'b [String] = Dataset::warnings;

    let _: fn(&'a Bundle, Trial, &str, Option<&Rival>) -> Result<Evaluation<'a>> = Evaluation::new;
    let _: fn(&mut Evaluation<'a>, String) = Evaluation::warn;
    let _: for<'b> fn(&'b Evaluation<'a>) -> &'b [String] = Evaluation::warnings;
    let _: fn(&Evaluation<'a>) -> String = Evaluation::page;

    let _: fn(&'a Engine, &Path) -> Result<Extraction<'a>> = Extraction::open;
    let _: fn(Extraction<'a>) -> Extraction<'a> = Extraction::without_steps;
    let _: fn(&mut Extraction<'a>, &Json) -> Result<Vec<Warning>, InputError> = Extraction::add;
    let _: fn(&Extraction<'a>) -> usize = Extraction::missing_tokens;
    let _: fn(&Extraction<'a>) -> usize = Extraction::edited_records;
    let _: fn(Extraction<'a>, T, F) -> Result<Store> = Extraction::run;

    let _: fn(&Bundle, &Dataset, Refit, P) -> Result<Trial> = Trial::of_recipe;
}
