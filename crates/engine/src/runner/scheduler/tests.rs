//! Rounds are run by hand here, so that what happens in each is exact and nothing is timed.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use futures::channel::oneshot::Receiver;
use serde_json::Value;
use tacit_backbone::{Backend, Checkpoint, Device, Dtype, LoadOptions};
use tacit_readout::{Features, Pooling};

use super::*;
use crate::runner::job::{JobOutput, JobResult};

const FAMILIES: [&str; 5] = ["llama", "llama3", "qwen2", "qwen3", "smollm3"];
const CONTEXT: usize = 1024;
const PLENTY: usize = 1 << 30;

fn folder(family: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/models").join(family)
}

fn scheduler(family: &str, cache_bytes: usize, batch_tokens: usize) -> Scheduler {
    scheduler_on(Backend::Cpu, family, cache_bytes, batch_tokens)
}

fn scheduler_on(
    backend: Backend,
    family: &str,
    cache_bytes: usize,
    batch_tokens: usize,
) -> Scheduler {
    let checkpoint = Checkpoint::open(&folder(family)).unwrap();
    let mut options = LoadOptions::default();
    // Some of those with a cache get a lazy exit, and are compared with cold ones that have none.
    options.lazy_exit = cache_bytes > 0 && family.starts_with("llama");
    let decoder = Decoder::load_with(&checkpoint, &(0..=3).collect(), backend, 1, options).unwrap();
    let budget = Budget { context: CONTEXT, cache_bytes, batch_tokens, copies_past: true };
    Scheduler::new(decoder, Tap::grid(0..=3, &[Pooling::Last, Pooling::Mean]), budget)
}

impl Scheduler {
    fn submit_as(&mut self, tenant: Tenant, tokens: &[u32], ends: &[usize]) -> Receiver<JobResult> {
        let spans: Vec<_> = ends.iter().map(|&end| 0..end).collect();
        let (job, answer) = Job::new(tokens, &spans, tenant);
        self.jobs.push(job);
        answer
    }

    fn submit(&mut self, tokens: &[u32]) -> Receiver<JobResult> {
        self.submit_as(Tenant::default(), tokens, &[tokens.len()])
    }

    fn wait_for(&mut self, mut answer: Receiver<JobResult>) -> JobResult {
        loop {
            match answer.try_recv().unwrap() {
                Some(answer) => return answer,
                None => self.round(),
            }
        }
    }

    fn read(&mut self, tokens: &[u32]) -> JobOutput {
        let answer = self.submit(tokens);
        self.wait_for(answer).unwrap()
    }
}

fn tokens(random: &mut Rng, length: usize) -> Vec<u32> {
    (0..length).map(|_| random.u32(..256)).collect()
}

fn near_a_page_edge(random: &mut Rng) -> usize {
    (PAGE_TOKENS * random.usize(..6) + random.usize(..3)).saturating_sub(1).max(1)
}

#[track_caller]
fn assert_close(ours: &Features, expected: &Features, case: &str) {
    assert!(ours.keys().eq(expected.keys()));
    for (tap, expected) in expected {
        let error: f32 = ours[tap].iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
        let size: f32 = expected.iter().map(|value| value * value).sum();
        assert!(error.sqrt() <= 1e-4 * size.sqrt(), "{case}, {tap}");
    }
}

#[test]
fn pooled_features_match_transformers() {
    for family in FAMILIES {
        let mut scheduler = scheduler(family, PLENTY, 100);
        for line in fs::read_to_string(folder(family).join("expected.jsonl")).unwrap().lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            let tokens: Vec<u32> = serde_json::from_value(case["tokens"].clone()).unwrap();
            let vector = |tap: &Tap| {
                serde_json::from_value(case[tap.pooling.to_string()][tap.layer].clone())
            };
            let expected = scheduler.taps.iter().map(|tap| (*tap, vector(tap).unwrap())).collect();
            assert_close(&scheduler.read(&tokens).features[0], &expected, family);
        }
    }
}

/// Jobs that share prefixes arrive at random, some leave, and the cache is too small for them all.
#[test]
fn chunking_batching_and_caching_change_nothing_and_the_cache_stays_consistent() {
    let mut cached_tokens = 0;
    for (seed, family) in (0..16).zip(FAMILIES.iter().cycle()) {
        let random = &mut Rng::with_seed(seed);
        let mut cold = scheduler(family, 0, PLENTY);
        let budget = random.choice([0, 100_000, 300_000, PLENTY]).unwrap();
        let backend = [Backend::Cpu, Backend::Tensors(Device::Cpu, Dtype::F32)][seed as usize / 8];
        let mut busy =
            scheduler_on(backend, family, budget, random.choice([1, 64, 150, 600]).unwrap());
        let trunk = tokens(random, 200);
        let mut waiting = Vec::new();
        for _ in 0..24 {
            let shared = near_a_page_edge(random);
            let unshared = near_a_page_edge(random) - 1;
            let sequence = [&trunk[..shared], &tokens(random, unshared)].concat();
            let mut ends = vec![near_a_page_edge(random).min(sequence.len()), sequence.len()];
            ends.dedup();
            waiting.push((busy.submit_as(Tenant::default(), &sequence, &ends), sequence, ends));
            for _ in 0..random.usize(..3) {
                busy.round();
                busy.cache.audit();
            }
            if random.usize(..5) == 0 {
                drop(waiting.swap_remove(random.usize(..waiting.len())));
            }
        }
        for (answer, sequence, ends) in waiting {
            let output = busy.wait_for(answer).unwrap();
            cached_tokens += output.cached_tokens;
            assert_eq!(output.features.len(), ends.len());
            for (features, end) in output.features.iter().zip(ends) {
                assert_close(
                    features,
                    &cold.read(&sequence[..end]).features[0],
                    &format!("seed {seed}"),
                );
            }
        }
        busy.round();
        assert!(busy.jobs.is_empty());
        assert!(busy.cache.audit().into_iter().all(|page| Arc::strong_count(page) == 1));
    }
    assert!(cached_tokens > 5000, "the cases barely use the cache");
}

#[test]
fn a_growing_sequence_pays_only_for_what_is_new() {
    let mut scheduler = scheduler("llama", PLENTY, 64);
    let run = tokens(&mut Rng::with_seed(1), 300);
    let cached =
        [100, 100, 230, 64, 300].map(|length| scheduler.read(&run[..length]).cached_tokens);
    assert_eq!(cached, [0, 100, 100, 64, 230]);
}

#[test]
fn a_prefix_is_reused_up_to_the_token_where_it_differs() {
    let mut scheduler = scheduler("llama", PLENTY, 600);
    let run = tokens(&mut Rng::with_seed(1), 100);
    scheduler.read(&run);
    for shared in [1, 31, 32, 45, 99] {
        let fork = [&run[..shared], &[run[shared] ^ 1, 7]].concat();
        assert_eq!(scheduler.read(&fork).cached_tokens, shared);
    }
    let pages = scheduler.cache.audit().len();
    assert_eq!(scheduler.read(&run[..77]).cached_tokens, 77);
    assert_eq!(scheduler.cache.audit().len(), pages);
}

#[test]
fn branches_run_in_one_pass_that_computes_what_they_share_once() {
    let mut scheduler = scheduler("smollm3", PLENTY, 600);
    // Together they attend to more than one context, which only a GPU minds.
    scheduler.budget.copies_past = false;
    let run = tokens(&mut Rng::with_seed(1), 450);
    scheduler.read(&run[..403]);
    let (notify, passes) = std::sync::mpsc::channel();
    scheduler.observer.get_or_init(|| Box::new(move |pass| notify.send(pass).unwrap()));

    let questions = [&[1, 1, 1][..], &[2; 40], &[1, 1, 3, 3]];
    let branches = questions.map(|question| [&run, question].concat());
    let answers = branches.each_ref().map(|branch| scheduler.submit(branch));
    let mut cold = self::scheduler("smollm3", 0, PLENTY);
    for (answer, branch) in answers.into_iter().zip(&branches) {
        let output = scheduler.wait_for(answer).unwrap();
        assert_close(&output.features[0], &cold.read(branch).features[0], "a branch");
    }
    let passes: Vec<_> = passes.try_iter().map(|pass| (pass.sequences, pass.tokens)).collect();
    assert_eq!(passes, [(3, 47 + 3 + 2 + 40)]);
}

#[test]
fn tenants_share_nothing() {
    let mut scheduler = scheduler("llama", PLENTY, 600);
    let run = tokens(&mut Rng::with_seed(1), 100);
    let answers =
        [b"a", b"b", b"a"].map(|name| scheduler.submit_as(Tenant::named(name), &run, &[100]));
    assert_eq!(
        answers.map(|answer| scheduler.wait_for(answer).unwrap().cached_tokens),
        [0, 0, 100]
    );
}

#[test]
fn eviction_takes_the_end_of_the_least_recently_used_sequence() {
    let random = &mut Rng::with_seed(1);
    let [old, new] = [tokens(random, 128), tokens(random, 128)];
    let mut roomy = scheduler("llama", PLENTY, 600);
    roomy.read(&old);
    let mut tight = scheduler("llama", 6 * roomy.cache.audit()[0].bytes(), 600);
    let cached = [&old, &new, &new, &old].map(|run| tight.read(run).cached_tokens);
    assert_eq!(cached, [0, 0, 128, 64]);
}

#[test]
fn short_jobs_share_one_pass_and_overtake_a_long_one() {
    let mut scheduler = scheduler("qwen2", PLENTY, 128);
    let random = &mut Rng::with_seed(1);
    let mut long = scheduler.submit(&tokens(random, 1000));
    scheduler.round();
    let mut short = [20, 33, 7].map(|length| scheduler.submit(&tokens(random, length)));
    scheduler.round();
    assert!(short.iter_mut().all(|answer| answer.try_recv().unwrap().is_some()));
    assert!(long.try_recv().unwrap().is_none());
}

#[test]
fn a_stream_of_short_jobs_does_not_starve_a_long_one() {
    let mut scheduler = scheduler("llama", 0, 64);
    let random = &mut Rng::with_seed(1);
    let mut long = scheduler.submit(&tokens(random, 320));
    let mut short = Vec::new();
    for _ in 0..10 * (MAX_SKIPPED_ROUNDS + 1) {
        short.push(scheduler.submit(&tokens(random, 8)));
        scheduler.round();
    }
    assert!(long.try_recv().unwrap().is_some());
}

#[test]
fn work_stops_when_its_caller_leaves() {
    let mut scheduler = scheduler("llama", PLENTY, 32);
    let answer = scheduler.submit(&tokens(&mut Rng::with_seed(1), 1000));
    scheduler.round();
    drop(answer);
    scheduler.round();
    assert_eq!((scheduler.jobs.len(), scheduler.cache.audit().len()), (0, 1));
}

#[test]
fn started_jobs_hold_a_bounded_number_of_tokens() {
    let mut scheduler = scheduler("llama", 0, 32);
    let random = &mut Rng::with_seed(1);
    // Each is shorter than what is left of the one before, so each would like to start at once.
    let answers = Vec::from_iter((0..8).map(|index| {
        let answer = scheduler.submit(&tokens(random, CONTEXT - 64 * index));
        scheduler.round();
        answer
    }));
    let started = scheduler.jobs.iter().filter(|job| job.position() > 0).map(Job::length);
    assert!((CONTEXT + 1..=scheduler.budget.max_started_tokens()).contains(&started.sum()));
    assert!(answers.into_iter().all(|answer| scheduler.wait_for(answer).is_ok()));
}

#[test]
fn a_mostly_cached_job_does_not_wait_for_room_to_start() {
    let mut scheduler = scheduler("llama", PLENTY, 64);
    let random = &mut Rng::with_seed(1);
    let run = tokens(random, 900);
    scheduler.read(&run[..896]);
    let _long = [CONTEXT, CONTEXT - 128].map(|length| {
        let answer = scheduler.submit(&tokens(random, length));
        scheduler.round();
        answer
    });
    let mut resent = scheduler.submit(&run);
    scheduler.round();
    assert_eq!(resent.try_recv().unwrap().unwrap().unwrap().cached_tokens, 896);
}

#[test]
fn a_pass_that_fails_spoils_only_its_own_batch() {
    let mut scheduler = scheduler("llama", PLENTY, 32);
    let valid = scheduler.submit(&[7; 100]);
    let broken = scheduler.submit(&[u32::MAX; 32]);
    assert!(matches!(scheduler.wait_for(broken), Err(ScoreError::Internal(_))));
    assert!(scheduler.wait_for(valid).is_ok());
}

#[test]
fn a_job_that_is_not_finite_spoils_no_other_that_begins_like_it() {
    const POISON: u32 = 200;
    let copy = tempfile::tempdir().unwrap();
    fs::copy(folder("llama").join("config.json"), copy.path().join("config.json")).unwrap();
    let mut weights = fs::read(folder("llama").join("model.safetensors")).unwrap();
    let data = 8 + usize::from_le_bytes(*weights.first_chunk().unwrap());
    let header: Value = serde_json::from_slice(&weights[8..data]).unwrap();
    let table = header["model.embed_tokens.weight"]["data_offsets"][0].as_u64().unwrap() as usize;
    // Its rows are 32 values of four bytes, and all ones is a NaN.
    weights[data + table + POISON as usize * 128..][..4].fill(0xff);
    fs::write(copy.path().join("model.safetensors"), weights).unwrap();

    let bad = [1, 2, 3, POISON];
    let good = [1, 2, 3, 4, 5];
    let expected = scheduler("llama", 0, 600).read(&good);
    for in_one_pass in [false, true] {
        let mut scheduler = scheduler(copy.path().to_str().unwrap(), PLENTY, 600);
        let failing = scheduler.submit(&bad);
        if !in_one_pass {
            scheduler.round();
        }
        assert_close(&scheduler.read(&good).features[0], &expected.features[0], "after a NaN");
        assert!(matches!(scheduler.wait_for(failing), Err(ScoreError::NotFinite(_))));
        assert_eq!(scheduler.read(&good).cached_tokens, good.len());
        let again = scheduler.submit(&bad);
        assert!(scheduler.wait_for(again).is_err());
    }
}

#[test]
fn running_out_of_memory_fails_its_own_jobs_and_frees_half_the_cache() {
    let mut scheduler = scheduler("llama", PLENTY, 32);
    let random = &mut Rng::with_seed(1);
    scheduler.read(&tokens(random, 256));
    let [failed, waiting] = [40, 50].map(|length| scheduler.submit(&tokens(random, length)));
    let batch = vec![scheduler.jobs.remove(0)];
    scheduler.fail(batch, &Error::Device("CUDA_ERROR_OUT_OF_MEMORY".into()));
    assert_eq!(scheduler.cache.audit().len(), 4);
    assert!(scheduler.wait_for(failed).is_err() && scheduler.wait_for(waiting).is_ok());
}

#[test]
fn a_tenant_with_a_flood_of_short_jobs_gets_only_its_share() {
    let mut scheduler = scheduler("llama", 0, 32);
    let random = &mut Rng::with_seed(1);
    let _flood = Vec::from_iter((0..100).map(|_| scheduler.submit(&tokens(random, 32))));
    let mut other = scheduler.submit_as(Tenant::named(b"other"), &tokens(random, 64), &[64]);
    (0..8).for_each(|_| scheduler.round());
    assert!(other.try_recv().unwrap().is_some());
}

#[test]
fn a_full_batch_at_full_length_attends_to_no_more_than_was_warmed_up() {
    let mut scheduler = scheduler("llama", 0, PLENTY);
    let random = &mut Rng::with_seed(1);
    let answers = Vec::from_iter((0..4).map(|_| scheduler.submit(&tokens(random, CONTEXT))));
    scheduler.update_tenants();
    assert_eq!(
        scheduler.choose_batch().iter().map(|chunk| chunk.tokens.end).sum::<usize>(),
        CONTEXT
    );
    assert!(answers.into_iter().all(|answer| scheduler.wait_for(answer).is_ok()));
}

#[test]
fn a_failed_pass_ends_the_worker_only_if_the_device_has_died() {
    let answers = |is_alive: fn(&Decoder) -> bool| {
        let scheduler = Scheduler { is_alive, ..scheduler("llama", 0, 32) };
        let (sender, arrivals) = std::sync::mpsc::channel();
        let whole = Vec::from_iter(Some(0..32));
        // Each fills a pass, and the first has tokens that the decoder refuses.
        let (jobs, answers): (Vec<_>, Vec<_>) = [9999, 1]
            .map(|token| Job::new(&[token; 32], &whole, Tenant::default()))
            .into_iter()
            .unzip();
        sender.send(jobs).unwrap();
        drop(sender);
        scheduler.run(&arrivals);
        Vec::from_iter(
            answers
                .into_iter()
                .map(|mut answer| answer.try_recv().ok().flatten().map(|sent| sent.is_ok())),
        )
    };
    assert_eq!(answers(|_| true), [Some(false), Some(true)]);
    assert_eq!(answers(|_| false), [Some(false), None]);
}
