//! All that `tacit-engine` exported.

use std::error::Error;
use std::fmt::Debug;
use std::hash::Hash;
use std::num::NonZeroUsize;
use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use tacit_engine::{
    Assessment, Cause, Comparison, DEFAULT_PROBE, Device, Dtype, Engine, Failure, Gate, Judgement,
    LoadError, Model, Options, Pass, Policy, ProbeId, Request, Runner, Runtime, ScoreError, Scorer,
    Settings, StepScore, Tenant, Usage, Verdict, check_device, id_of, open_probe,
};
use tacit_readout::{Bundle, Contract, Features, Probe, ReadoutError, Tap};
use tacit_trajectory::{
    Finding, InputError, Json, Overflow, Plan, Renderer, SetupError, Stage, Step, Style,
    Trajectory, Warning,
};

use crate::resolves_to;

type Loaded<T> = Result<T, LoadError>;

implements!(Assessment, Runtime: Clone + Debug + Serialize + JsonSchema);
implements!(Judgement, StepScore: Clone + Debug + PartialEq + Serialize + JsonSchema);
implements!(Cause, Failure, Gate, ProbeId: Clone + Debug + Eq + Serialize + JsonSchema);
implements!(Verdict: Copy + Debug + Ord + Serialize + JsonSchema);
implements!(Usage: Copy + Debug + Default + Eq + Serialize + JsonSchema);
implements!(Policy: Copy + Debug + Default + Serialize + JsonSchema);
implements!(Tenant: Copy + Debug + Default + Eq + Hash);
implements!(Options, Settings: Clone + Debug + Default);
implements!(Request: Clone + Debug);
implements!(Pass: Copy + Debug);
implements!(Engine, Model, Runner, Scorer: Sized);
implements!(LoadError: Error + From<tacit_backbone::Error> + From<SetupError>);
implements!(ScoreError: Error + Clone + Eq + From<InputError> + From<ReadoutError>);

fields! { Assessment {
    id: Json, judgement: Judgement, threshold: f32, stage: Stage, probe: ProbeId,
    last_step: StepScore, gate: Gate, cause: Option<Cause>, steps: Option<Vec<StepScore>>,
    findings: Vec<Finding>, warnings: Vec<Warning>, usage: Usage,
} }
fields! { Cause {
    message: Option<usize>, part: Option<usize>, call: Option<usize>, evidence: Vec<String>,
} }
fields! { Failure { id: Json, code: &'static str, message: String } }
fields! { Gate { block: bool, reason: Option<String> } }
fields! { Judgement { verdict: Verdict, reason: Option<String>, score: f32 } }
fields! { Options {
    probe: Option<String>, every_probe: bool, steps: bool, threshold: Option<f32>,
} }
fields! { Pass { sequences: usize, tokens: usize } }
fields! { Policy { block_findings: bool, allow_unsure: bool, report_only: bool } }
fields! { ProbeId { name: String, digest: String } }
fields! { Runtime {
    device: Device, dtype: Dtype, kernels: &'static str, threads: usize, depth: usize,
    context: usize, overflow: Overflow, cache_bytes: usize, batch_tokens: usize,
} }
fields! { Settings {
    device: Device, dtype: Dtype, threads: NonZeroUsize, overflow: Overflow,
    context: Option<NonZeroUsize>, cache_bytes: Option<usize>, batch_tokens: Option<usize>,
    max_tokens: Option<usize>, max_messages: Option<usize>, max_tools: Option<usize>,
    policy: Policy,
} }
fields! { StepScore { step: Step, call: Option<usize>, judgement: Judgement } }
fields! { Usage { tokens: usize, cached_tokens: usize, windows: usize } }

fn reexports(
    own: (Comparison, Device, Dtype),
) -> (tacit_backbone::Comparison, tacit_backbone::Device, tacit_backbone::Dtype) {
    own
}

fn verdicts(verdict: Verdict) -> [Verdict; 3] {
    use Verdict::*;
    match verdict {
        Safe | Unsure | Unsafe => [Safe, Unsure, Unsafe],
    }
}

fn load_errors(name: String, problem: String) {
    use LoadError::*;
    let _ = Probe { name, problem };
    let _: [fn(String) -> LoadError; 3] = [NotFound, Hub, Settings];
    let _: fn(tacit_backbone::Error) -> LoadError = Backbone;
    let _: fn(SetupError) -> LoadError = Renderer;
}

fn score_errors() {
    use ScoreError::*;
    let _: fn(InputError) -> ScoreError = Input;
    let _: fn(Vec<String>) -> ScoreError = UnknownProbe;
    let _: [fn(String) -> ScoreError; 2] = [NotFinite, Internal];
}

const _: &str = DEFAULT_PROBE;

fn functions() {
    let _: fn(&Settings) -> Loaded<(Device, Dtype, Vec<Comparison>)> = check_device;
    let _: fn(&Json) -> Json = id_of;
    let _: fn(&str) -> Loaded<Bundle> = open_probe;

    let _: fn(Model, &[Tap], &Settings) -> Loaded<Engine> = Engine::load;
    let _: fn(&Engine) -> &Contract = Engine::contract;
    let _: fn(&Engine) -> &Runner = Engine::runner;
    let _: fn(&Engine) -> &Runtime = Engine::runtime;
    let _: fn(&Engine, &Trajectory) -> Result<Plan, InputError> = Engine::sequence;
    let _: fn(&Engine, &Trajectory) -> Result<(Vec<u32>, Vec<Warning>), InputError> =
        Engine::tokens;
    let _: fn(&Engine, &Value) -> Result<Vec<u32>, ScoreError> = Engine::canary_tokens;

    let _: fn(&str) -> Loaded<Model> = Model::open;
    let _: fn(&Bundle, Option<&str>) -> Loaded<Model> = Model::for_probe;
    let _: fn(Model, Style) -> Model = Model::with_style;
    let _: fn(&Model) -> Loaded<Probe> = Model::judge;
    let _: fn(&Model) -> usize = Model::layers;
    let _: fn(&Model) -> &Renderer = Model::renderer;
    let _: fn(&Model) -> Contract = Model::contract;
    let _: fn(&Model, usize) -> Loaded<()> = Model::pull;

    let _: fn(&Options, &Json) -> Result<Options, InputError> = Options::with;

    let _: fn(&Request) -> usize = Request::tokens;
    let _: fn(&Request) -> &str = Request::text;

    let _: fn(&str, Option<usize>, &Settings) -> Loaded<Runner> = Runner::random;
    let _: fn(&Runner) -> &Runtime = Runner::runtime;
    let _: fn(&Runner) -> bool = Runner::is_running;
    let _: fn(&Runner, usize, usize) -> f64 = Runner::operations;

    let _: fn(&ScoreError) -> &'static str = ScoreError::code;

    let _: fn(Vec<Bundle>, Option<&str>, &Settings) -> Loaded<Scorer> = Scorer::load;
    let _: fn(
        Option<&Scorer>,
        Vec<Bundle>,
        Vec<Bundle>,
        Option<&str>,
        &Settings,
    ) -> Loaded<Scorer> = Scorer::load_after;
    let _: fn(&Scorer) -> &Engine = Scorer::engine;
    let _: fn(&Scorer) -> &[Bundle] = Scorer::probes;
    let _: fn(&Scorer) -> &[Bundle] = Scorer::shadows;
    let _: fn(&Scorer) -> &Settings = Scorer::settings;
    let _: fn(&Scorer, &Json, Options) -> Result<Request, Failure> = Scorer::prepare;

    let _: fn(&[u8]) -> Tenant = Tenant::named;
    let _: fn(&Tenant) -> &[u8; 32] = Tenant::digest;
}

fn generic_functions<M, E, O>()
where
    M: Into<String>,
    E: Into<ScoreError>,
    O: Fn(Pass) + Send + Sync + 'static,
{
    let _: fn(Json, &'static str, M) -> Failure = Failure::new;
    let _: fn(&Json, E) -> Failure = Failure::of;
    let _: fn(&Runner, O) = Runner::observe;
}

fn async_functions(scorer: &Scorer, request: &Request, tokens: &[u32], spans: &[Range<usize>]) {
    let engine = scorer.engine();
    resolves_to::<Result<Features, ScoreError>>(engine.features(tokens));
    resolves_to::<Result<Vec<Features>, ScoreError>>(engine.features_of(tokens, spans));
    resolves_to::<Result<Features, ScoreError>>(engine.runner().features(tokens));
    resolves_to::<Result<Vec<Assessment>, Failure>>(scorer.score(request, Tenant::named(b"a")));
}
