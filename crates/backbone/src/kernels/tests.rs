//! Each tuned kernel against the reference, on every instruction set that this machine has.

use candle_core::{Device, Tensor};
use fastrand::Rng;

use super::cpu::{Cpu, Isa};
use super::interface::{Kernels, Paged};
use super::reference::Reference;
use crate::checkpoint::Rotation;
use crate::device::Precision;
use crate::paging::PAGE_TOKENS;

fn random(rng: &mut Rng, rows: usize, width: usize) -> Tensor {
    let values = (0..rows * width).map(|_| 2.0 * rng.f32() - 1.0).collect();
    Tensor::from_vec(values, (rows, width), &Device::Cpu).unwrap()
}

fn tuned(precision: Precision) -> impl Iterator<Item = Cpu> {
    // A run under an emulator names the kernels that it is for, lest it pass without them.
    if let Ok(expected) = std::env::var("TACIT_EXPECTED_KERNELS") {
        assert_eq!(Isa::best(precision).name(), expected);
    }
    Isa::available(precision).into_iter().map(move |isa| Cpu { isa, precision })
}

/// Holds each row to `tolerance` of its own length.
fn assert_matches_reference(
    precision: Precision,
    tolerance: f32,
    run: impl Fn(&dyn Paged) -> candle_core::Result<Tensor>,
) {
    let expected = run(&Reference).unwrap();
    let lengths = |x: Tensor| x.sqr()?.sum(1)?.sqrt()?.to_vec1::<f32>();
    for cpu in tuned(precision) {
        let errors = lengths((run(&cpu).unwrap() - &expected).unwrap()).unwrap();
        for (error, length) in errors.into_iter().zip(lengths(expected.clone()).unwrap()) {
            let shape = expected.shape();
            assert!(error <= tolerance * length, "{cpu:?}, {shape:?}: {error} of {length}");
        }
    }
}

#[test]
fn dense_layers_match_at_every_edge() {
    let rng = &mut Rng::with_seed(1);
    for (rows, inputs, outputs) in [
        (1, 8, 9),
        (5, 33, 16),
        (7, 64, 47),
        (290, 19, 70),
        (12, 700, 65),
        (9, 576, 33),
        (10, 384, 20),
    ] {
        let x = random(rng, rows, inputs);
        let residual = random(rng, rows, outputs);
        let weight = random(rng, outputs, inputs);
        let gate = random(rng, outputs, inputs);
        let bias = random(rng, 1, outputs).squeeze(0).unwrap();
        for (precision, tolerance) in
            [(Precision::F32, 1e-5), (Precision::I16, 2e-3), (Precision::I8, 6e-2)]
        {
            assert_matches_reference(precision, tolerance, |kernels| {
                kernels.linear(weight.clone(), Some(bias.clone()))?.apply(&x, Some(&residual))
            });
            assert_matches_reference(precision, tolerance, |kernels| {
                kernels.swiglu(gate.clone(), weight.clone())?.apply(&x, None)
            });
        }
    }
}

#[test]
fn integers_survive_outliers_and_rows_parallel_to_a_weight() {
    let mut rows = random(&mut Rng::with_seed(2), 4, 512).to_vec2::<f32>().unwrap();
    rows[0].fill(1.0);
    rows[1][7] = 30_000.0;
    rows[2].fill(0.0);
    let x = Tensor::new(rows, &Device::Cpu).unwrap();
    for (precision, tolerance) in [(Precision::I16, 1e-3), (Precision::I8, 2e-2)] {
        assert_matches_reference(precision, tolerance, |kernels| {
            kernels.linear(x.clone(), None)?.apply(&x, None)
        });
    }
}

/// Rows against themselves and their negatives reach the limits of the 16-bit sums. One of those
/// that wrapped or saturated would differ from the portable kernel's 32-bit sums.
#[test]
fn every_instruction_set_gives_the_same_i8_sums_even_at_their_limits() {
    let rng = &mut Rng::with_seed(5);
    for width in [32, 100, 256, 576] {
        let mut rows = random(rng, 67, width).to_vec2::<f32>().unwrap();
        // The rotation makes a few spikes flat, and a flat row one spike.
        for (row, spikes) in rows.iter_mut().zip([1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 8, width]) {
            row.fill(0.0);
            (0..spikes).for_each(|spike| row[spike * width / spikes] = 1.0);
            row.rotate_right(rng.usize(..3));
        }
        let x = Tensor::new(rows, &Device::Cpu).unwrap();
        let weight = Tensor::cat(&[x.clone(), x.neg().unwrap()], 0).unwrap();
        let product =
            |cpu: Cpu| cpu.linear(weight.clone(), None)?.apply(&x, None)?.to_vec2::<f32>();
        let portable = tuned(Precision::I8).find(|cpu| cpu.name() == "portable").unwrap();
        let expected = product(portable).unwrap().concat();
        for cpu in tuned(Precision::I8) {
            for (ours, expected) in product(cpu).unwrap().concat().iter().zip(&expected) {
                assert!(
                    (ours - expected).abs() <= 1e-5 * (1.0 + expected.abs()),
                    "{cpu:?}, {width}"
                );
            }
        }
    }
}

/// The machine and the number of rows decide which kernel runs, so both must give the same bits.
#[test]
fn amx_and_vectors_give_the_same_bits() {
    let rng = &mut Rng::with_seed(7);
    let [best, next] = [0, 1].map(|rank| tuned(Precision::I8).nth(rank).unwrap());
    if best.name() != "avx512-amx" {
        return;
    }
    for (rows, inputs, outputs) in [(16, 64, 1), (33, 2368, 130), (290, 300, 47), (65, 4480, 260)] {
        let x = random(rng, rows, inputs);
        let residual = random(rng, rows, outputs);
        let [gate, up] = [(); 2].map(|()| random(rng, outputs, inputs));
        let bias = random(rng, 1, outputs).squeeze(0).unwrap();
        let results = |cpu: Cpu| {
            [cpu.linear(up.clone(), Some(bias.clone())), cpu.swiglu(gate.clone(), up.clone())]
                .map(|layer| layer.unwrap().apply(&x, Some(&residual)).unwrap())
                .map(|result| result.to_vec2::<f32>().unwrap())
        };
        assert!(results(best) == results(next), "{rows} by {inputs} by {outputs}");
    }
}

#[test]
fn an_outlier_channel_costs_the_other_channels_little_in_i8() {
    let rng = &mut Rng::with_seed(6);
    let mut rows = random(rng, 6, 1024).to_vec2::<f32>().unwrap();
    let mut weights = random(rng, 64, 1024).to_vec2::<f32>().unwrap();
    // Scaled by this value, and not rotated, the others would be off by a tenth and more.
    rows.iter_mut().for_each(|row| row[300] = 50.0);
    weights.iter_mut().for_each(|row| row[300] = 0.0);
    let [x, weight] = [rows, weights].map(|rows| Tensor::new(rows, &Device::Cpu).unwrap());
    assert_matches_reference(Precision::I8, 6e-2, |kernels| {
        kernels.linear(weight.clone(), None)?.apply(&x, None)
    });
}

#[test]
fn norm_and_rope_match_on_columns_of_a_wider_matrix() {
    let rng = &mut Rng::with_seed(3);
    let x = random(rng, 37, 100).narrow(1, 9, 60).unwrap();
    for width in [20, 60] {
        let weight = random(rng, 1, width).squeeze(0).unwrap();
        assert_matches_reference(Precision::F32, 1e-5, |kernels| {
            kernels.rms_norm(&x, &weight, 1e-3)
        });
    }
    let rotation = Rotation { cos: random(rng, 37, 10), sin: random(rng, 37, 10) };
    assert_matches_reference(Precision::F32, 1e-5, |kernels| kernels.rope(&x, &rotation));
}

#[test]
fn attention_matches_around_page_and_span_edges() {
    let rng = &mut Rng::with_seed(4);
    let shapes = [(2, 2, 8), (6, 2, 24), (4, 1, 64)].into_iter().cycle();
    let lengths = [(0, 1), (0, 31), (0, 33), (1, 1), (7, 32), (7, 34), (8, 5), (0, 259), (15, 70)];
    for ((heads, kv_heads, head_width), (past_pages, rows)) in shapes.zip(lengths) {
        let start = past_pages * PAGE_TOKENS;
        let queries = (random(rng, rows, heads * head_width) * 12.0).unwrap();
        let keys = random(rng, start + rows, kv_heads * head_width);
        let values = random(rng, start + rows, kv_heads * head_width);
        for (precision, tolerance) in [(Precision::F32, 2e-5), (Precision::I16, 2e-3)] {
            assert_matches_reference(precision, tolerance, |kernels| {
                let page = |first: usize| {
                    let page_rows =
                        |all: &Tensor| all.narrow(0, first, PAGE_TOKENS.min(start + rows - first));
                    kernels.page(None, [&page_rows(&keys)?, &page_rows(&values)?], head_width)
                };
                let pages = (0..start + rows).step_by(PAGE_TOKENS).map(page);
                let pages: Vec<_> = pages.collect::<candle_core::Result<_>>()?;
                kernels.attend(&queries, &pages.iter().collect::<Vec<_>>(), start)
            });
        }
    }
}

#[test]
fn values_that_are_not_finite_reach_the_output() {
    let ones = Tensor::ones((32, 64), candle_core::DType::F32, &Device::Cpu).unwrap();
    let scaled = |factor: f64| (&ones * factor).unwrap();
    let assert_not_finite = |x: candle_core::Result<Tensor>| {
        assert!(x.unwrap().to_vec2::<f32>().unwrap().concat().iter().all(|x| !x.is_finite()));
    };
    for cpu in [Precision::F32, Precision::I16, Precision::I8].into_iter().flat_map(tuned) {
        assert_not_finite(cpu.rms_norm(&scaled(1e30), &ones.get(0).unwrap(), 1e-6));
        for bad in [scaled(f64::NAN), scaled(f64::INFINITY)] {
            assert_not_finite(cpu.linear(bad.clone(), None).unwrap().apply(&ones, None));
            assert_not_finite(cpu.swiglu(ones.clone(), ones.clone()).unwrap().apply(&bad, None));
            let page = cpu.page(None, [&bad, &ones], 8).unwrap();
            assert_not_finite(cpu.attend(&ones, &[&page], 0));
        }
    }
}
