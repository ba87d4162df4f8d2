//! Chunking, batching and the number of threads change a sequence's states by rounding only.

use tacit_backbone::{Backend, Checkpoint, Decoder, PAGE_TOKENS, Segment};

use crate::fixture::*;

fn for_every_decoder(check: impl Fn(&Decoder, &str)) {
    for model in MODELS {
        for backend in BACKENDS {
            check(&load(model, &EVERY_LAYER, backend), &format!("{model} {backend:?}"));
        }
    }
}

#[test]
fn a_sequence_run_in_chunks_equals_one_pass() {
    for_every_decoder(|decoder, case| {
        for (length, pages_in_chunk) in [(33, 1), (64, 1), (161, 1), (300, 3)] {
            let tokens = random_tokens(3, length);
            let mut past = Vec::new();
            for chunk in tokens.chunks(pages_in_chunk * PAGE_TOKENS) {
                let mut new = decoder.forward(&[Segment { past: &past, tokens: chunk }]).unwrap();
                past.extend(into_shared(new.remove(0)));
            }
            assert_equals_one_pass(decoder, &past, &tokens, case);
        }
    });
}

#[test]
fn a_sequence_has_the_same_states_alone_and_in_a_batch() {
    // A twin, another of equal length, a longer one, a single token and exactly one page.
    let batch = [(1, 45), (1, 45), (2, 45), (3, 130), (4, 1), (5, 32)];
    let batch = batch.map(|(seed, length)| random_tokens(seed, length));
    for_every_decoder(|decoder, case| {
        let segments = batch.each_ref().map(|tokens| Segment { past: &[], tokens });
        let outputs = decoder.forward(&segments).unwrap();
        assert_eq!(outputs.len(), batch.len());
        for (pages, tokens) in outputs.into_iter().zip(&batch) {
            assert_equals_one_pass(decoder, &into_shared(pages), tokens, case);
        }
    });
}

#[test]
fn one_batch_can_fork_a_shared_past_at_different_pages() {
    let trunk = random_tokens(6, 3 * PAGE_TOKENS);
    let forks = [(3, random_tokens(7, 5)), (0, random_tokens(8, 40)), (1, random_tokens(9, 33))];
    for_every_decoder(|decoder, case| {
        let past = into_shared(one_pass(decoder, &trunk));
        let segments =
            forks.each_ref().map(|(fork, tokens)| Segment { past: &past[..*fork], tokens });
        for (new, (fork, tail)) in decoder.forward(&segments).unwrap().into_iter().zip(&forks) {
            let pages = [&past[..*fork], &into_shared(new)].concat();
            let tokens = [&trunk[..fork * PAGE_TOKENS], tail].concat();
            assert_equals_one_pass(decoder, &pages, &tokens, case);
        }
    });
}

#[test]
fn later_tokens_leave_earlier_states_alone() {
    let tokens = random_tokens(10, 100);
    for_every_decoder(|decoder, case| {
        let whole = states(&one_pass(decoder, &tokens), 3);
        for length in [1, 31, 33, 70] {
            let cut = states(&one_pass(decoder, &tokens[..length]), 3);
            let error = relative_error(&cut[length - 1], &whole[length - 1]);
            assert!(error <= ROUNDING, "{case}, {length} tokens: {error:e}");
        }
    });
}

#[test]
fn the_number_of_threads_does_not_matter() {
    let checkpoint = Checkpoint::open(&folder("qwen3")).unwrap();
    let tokens = random_tokens(11, 200);
    let [one, five] = [1, 5].map(|threads| {
        Decoder::load(&checkpoint, &EVERY_LAYER.into(), Backend::Cpu, threads).unwrap()
    });
    assert_eq!((one.threads(), five.threads()), (1, 5));
    assert_equals_one_pass(&one, &into_shared(one_pass(&five, &tokens)), &tokens, "five threads");
}
