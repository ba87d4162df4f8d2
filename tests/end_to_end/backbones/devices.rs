//! Choosing a device, checking it, and timing a shape without its weights.

use crate::support::{PROBE, piped, record, tacit};

#[test]
fn the_self_test_passes_in_every_type_and_says_what_auto_chose() {
    for dtype in ["f32", "i16", "i8", "bf16", "f16"] {
        let report = tacit(&["check", "--dtype", dtype, "--json"]).json();
        assert_eq!((&report["passed"], &report["dtype"]), (&true.into(), &dtype.into()));
        let device = report["device"].as_str().unwrap();
        assert!(["cpu", "cuda", "metal"].iter().any(|kind| device.starts_with(kind)), "{device}");
    }
}

#[test]
#[cfg(not(any(feature = "cuda", feature = "metal")))]
fn a_device_that_is_not_compiled_in_says_what_to_do() {
    tacit(&["check", "--device", "cuda:1"])
        .fails_saying("cannot use cuda:1; build it with --features cuda");
    tacit(&["check", "--kernels", "fused"]).fails_saying("needs a CUDA device");
    let score = ["score", "-", "--probe", &PROBE, "--device", "metal"];
    piped(&score, &record(0).to_string()).fails_saying("--features metal");
    assert_eq!(tacit(&["check", "--device", "cuda:x"]).status, 2);
}

#[test]
fn the_gpus_tensor_code_gives_nearly_the_same_score() {
    let [exact, half] = ["f32", "f16"].map(|dtype| {
        let score = ["score", "-", "--probe", &PROBE, "--dtype", dtype];
        piped(&score, &record(101).to_string()).json()["score"].as_f64().unwrap()
    });
    assert!((exact - half).abs() < 0.02, "{exact} {half}");
}

#[test]
fn a_named_shape_is_timed_with_no_download() {
    let bench = "bench --shape smollm2-135m --depth 1 --cached 64 --tokens 9 --concurrent 2 --json";
    let timing = tacit(&bench.split(' ').collect::<Vec<_>>()).json();
    assert_eq!([&timing["depth"], &timing["cached"], &timing["concurrent"]], [1, 64, 2]);
    tacit(&["bench", "--shape", "gemma"]).fails_saying("qwen3-4b");
}
