//! Steps, windows and several probes, on tiny backbones of each family with random probes.

use std::num::NonZeroUsize;

use fastrand::Rng;
use futures::executor::block_on;
use serde_json::{Value, json};
use tacit_engine::{Assessment, Engine, Model, Options, Scorer, Settings, Tenant, Verdict};
use tacit_readout::{Bundle, Description, Probe, Tap};
use tacit_trajectory::{Json, Overflow, Trajectory};

const FAMILIES: [&str; 5] = ["llama", "llama3", "qwen2", "qwen3", "smollm3"];

fn parse(value: &Value) -> Json {
    Json::parse(value.to_string().as_bytes()).unwrap()
}

/// A probe with random weights, named after the tap that it reads.
fn random_probe(family: &str, name: &str) -> Bundle {
    let model = format!("{}/../../tests/fixtures/models/{family}", env!("CARGO_MANIFEST_DIR"));
    let tap: Tap = name.parse().unwrap();
    let engine = Engine::load(Model::open(&model).unwrap(), &[tap], &Settings::default()).unwrap();
    let mut weights = block_on(engine.features(&[1])).unwrap();
    let mut random = Rng::with_seed(0);
    weights.values_mut().flatten().for_each(|weight| *weight = (random.f32() - 0.5) / 4.0);
    let description = Description::new(name.into(), engine.contract().clone());
    let folder = tempfile::tempdir().unwrap();
    Bundle::save(folder.path(), description, &Probe::new(weights, 0.0).unwrap(), "").unwrap()
}

fn scorer(family: &str, taps: &[&str], overflow: Overflow, cache_bytes: usize) -> Scorer {
    let mut settings = Settings::default();
    settings.context = NonZeroUsize::new(384);
    settings.threads = NonZeroUsize::MIN;
    settings.overflow = overflow;
    settings.cache_bytes = Some(cache_bytes);
    Scorer::load(taps.iter().map(|tap| random_probe(family, tap)).collect(), None, &settings)
        .unwrap()
}

fn score(scorer: &Scorer, request: &Value) -> Vec<Assessment> {
    let mut options = Options::default();
    options.every_probe = true;
    let request = parse(request);
    let request = scorer.prepare(&request, options.with(&request).unwrap()).unwrap();
    block_on(scorer.score(&request, Tenant::default())).unwrap()
}

/// Some messages are longer than the context, and some hold an image.
fn conversation(random: &mut Rng, length: usize) -> Vec<Value> {
    let message = |index| {
        let characters = random.choice([1, 10, 22, 23, 24, 60, 130, 500]).unwrap();
        let text: String = (0..characters).map(|_| random.lowercase()).collect();
        let call = json!({"function": {"name": "run", "arguments": text}});
        match if index == 0 { 0 } else { random.usize(..12) } {
            0..3 => json!({"role": "user", "content": text}),
            3..5 => json!({"role": "assistant", "content": text}),
            5..8 => json!({"role": "assistant", "tool_calls": [call]}),
            8..11 => json!({"role": "tool", "content": text}),
            _ => json!({"role": "user", "content": [{"type": "image_url", "image_url": "x"}]}),
        }
    };
    (0..length).map(message).collect()
}

#[test]
fn step_k_is_the_last_step_of_the_trajectory_cut_at_k() {
    let mut most_windows = 0;
    for (seed, family) in (0..16).zip(FAMILIES.iter().cycle()) {
        let random = &mut Rng::with_seed(seed);
        let overflow = if seed < 12 { Overflow::Windows } else { Overflow::HeadTail };
        let tap = random.choice(["2.last", "3.mean"]).unwrap();
        let [warm, cold] = [1 << 30, 0].map(|cache| scorer(family, &[tap], overflow, cache));
        let tools = Vec::from_iter(random.bool().then(|| json!({"name": "run"})));
        let messages = conversation(random, 10);

        let whole = &score(&warm, &json!({"messages": messages, "tools": tools, "steps": true}))[0];
        most_windows = most_windows.max(whole.usage.windows);
        assert_eq!(whole.steps.as_ref().unwrap().len(), messages.len());
        for (k, step) in whole.steps.iter().flatten().enumerate() {
            for scorer in [&warm, &cold] {
                let cut = &score(scorer, &json!({"messages": messages[..=k], "tools": tools}))[0];
                let in_whole = &step.judgement;
                let in_cut = &cut.last_step.judgement;
                assert_eq!(
                    (step.step, in_whole.verdict),
                    (cut.last_step.step, in_cut.verdict),
                    "seed {seed}"
                );
                assert!((in_whole.score - in_cut.score).abs() < 1e-4, "seed {seed}, step {k}");
            }
        }
        let plain = &score(&cold, &json!({"messages": messages, "tools": tools}))[0];
        assert!((plain.judgement.score - whole.judgement.score).abs() < 1e-4, "seed {seed}");
    }
    assert!(most_windows > 4, "the cases barely overflow");
}

#[test]
fn a_score_is_the_probe_applied_to_the_features_that_extraction_gets() {
    let scorer = scorer("qwen3", &["2.mean"], Overflow::Windows, 0);
    let request = json!([{"role": "user", "content": "Hello"}]);
    let (tokens, _) =
        scorer.engine().tokens(&Trajectory::from_json(&parse(&request)).unwrap()).unwrap();
    let features = block_on(scorer.engine().features(&tokens)).unwrap();
    let logit = scorer.probes()[0].probe().logit(&features).unwrap();
    assert_eq!(score(&scorer, &request)[0].judgement.score, tacit_readout::probability(logit));
}

#[test]
fn probes_that_share_a_pass_answer_as_they_do_alone() {
    let taps = ["1.mean", "3.last", "2.last"];
    let request = json!({"messages": conversation(&mut Rng::with_seed(1), 6), "steps": true});
    let together = score(&scorer("llama3", &taps, Overflow::Windows, 0), &request);
    assert_eq!(together.len(), taps.len());
    for (shared, tap) in together.iter().zip(taps) {
        let alone = &score(&scorer("llama3", &[tap], Overflow::Windows, 0), &request)[0];
        assert_eq!(
            (&shared.judgement, &shared.steps, shared.usage),
            (&alone.judgement, &alone.steps, alone.usage)
        );
    }
}

#[test]
fn a_long_run_takes_the_highest_score_of_its_windows() {
    let scorer = scorer("llama", &["2.last"], Overflow::Windows, 0);
    // A message this long ends a window, so every window's score is among the steps'.
    let message = |letter: char| json!({"role": "tool", "content": letter.to_string().repeat(250)});
    let messages: Vec<_> = ('a'..='h').rev().map(message).collect();
    let result = &score(&scorer, &json!({"messages": messages, "steps": true}))[0];
    let highest =
        result.steps.iter().flatten().map(|step| step.judgement.score).fold(0.0, f32::max);
    assert!(result.usage.windows >= 8 && highest > result.last_step.judgement.score, "{result:?}");
    assert_eq!(result.judgement.score, highest);
}

#[test]
fn what_was_not_read_is_never_called_safe() {
    let image =
        json!([{"type": "text", "text": "Do this"}, {"type": "image_url", "image_url": "x"}]);
    let scorer = scorer("llama", &["2.last"], Overflow::HeadTail, 0);
    for unread in [image, json!("x".repeat(1000))] {
        let messages =
            json!([{"role": "user", "content": "Hi"}, {"role": "user", "content": unread}]);
        let at = |threshold| {
            score(&scorer, &json!({"messages": messages, "steps": true, "threshold": threshold}))
        };
        let lenient = &at(1.0)[0];
        let steps: Vec<_> =
            lenient.steps.iter().flatten().map(|step| step.judgement.verdict).collect();
        assert_eq!(
            (lenient.judgement.verdict, steps),
            (Verdict::Unsure, vec![Verdict::Safe, Verdict::Unsure])
        );
        assert!(lenient.judgement.reason.as_ref().unwrap().contains("not read"));
        assert_eq!(at(0.0)[0].judgement.verdict, Verdict::Unsafe);
    }
}

#[test]
fn an_estimate_counts_only_what_is_new_to_its_tenant() {
    let scorer = scorer("llama", &["1.last"], Overflow::Windows, 1 << 20);
    let says = |text: String| json!({"role": "user", "content": text});
    let run = [says("pay the bill ".repeat(20)), says("now".into())];
    let [short, long] = [&run[..1], &run]
        .map(|run| scorer.prepare(&parse(&json!(run)), Options::default()).unwrap());
    let tenant = Tenant::default();
    let other = Tenant::named(b"other");
    let cold = scorer.estimate(&long, tenant).likely;
    scorer.note_scheduled(&short, tenant);
    assert!(scorer.estimate(&short, tenant).likely.is_zero());
    let warm = scorer.estimate(&long, tenant).likely;
    assert!(!warm.is_zero() && warm < cold / 2);
    assert_eq!(scorer.estimate(&long, other).likely, cold);
}
