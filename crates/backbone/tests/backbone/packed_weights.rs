//! Weights kept on disk give the states of those converted afresh, or are converted again.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use candle_core::{DType, Device, Tensor};
use tacit_backbone::{Backend, Checkpoint, Decoder, Error, LoadOptions};
use tempfile::TempDir;

use crate::fixture::*;

/// Loads a decoder through `packed`, and tells whether the checkpoint had to be read.
fn try_packed(
    model: &Path,
    packed: &Path,
    depth: usize,
    backend: Backend,
) -> Result<(Decoder, bool), Error> {
    let was_read = AtomicBool::new(false);
    let progress = |_| was_read.store(true, Ordering::Relaxed);
    let mut options = LoadOptions::default();
    options.packed_weights = Some(packed);
    options.progress = Some(&progress);
    let decoder =
        Decoder::load_with(&Checkpoint::open(model)?, &[depth].into(), backend, 2, options)?;
    Ok((decoder, was_read.into_inner()))
}

/// Checks that a load through `packed` equals one without it. Returns whether it read the
/// checkpoint.
#[track_caller]
fn load_and_compare(model: &Path, packed: &TempDir, depth: usize, backend: Backend) -> bool {
    let (ours, was_read) = try_packed(model, packed.path(), depth, backend).unwrap();
    let plain = try_load(model, &[depth], backend).unwrap();
    let tokens = random_tokens(1, 40);
    assert_eq!(ours.digests(), plain.digests());
    assert_eq!(states(&one_pass(&ours, &tokens), depth), states(&one_pass(&plain, &tokens), depth));
    was_read
}

fn files_in(packed: &TempDir) -> Vec<PathBuf> {
    let paths = fs::read_dir(packed).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = paths.filter(|path| !path.ends_with(".lock")).collect();
    paths.sort();
    paths
}

#[test]
fn a_second_load_reads_no_checkpoint_and_one_folder_serves_every_model_and_type() {
    let packed = TempDir::new().unwrap();
    for expected in [true, false] {
        for model in MODELS {
            for backend in [Backend::CpuI8, Backend::CpuI16] {
                assert_eq!(
                    load_and_compare(&folder(model), &packed, 3, backend),
                    expected,
                    "{model}"
                );
            }
        }
    }
}

#[test]
fn a_shallower_load_uses_the_files_of_a_deeper_one() {
    let packed = TempDir::new().unwrap();
    let loads = [2, 1, 0, 3, 2]
        .map(|depth| load_and_compare(&folder(SHARDED), &packed, depth, Backend::CpuI8));
    assert_eq!(loads, [true, false, false, true, false]);
}

#[test]
fn any_damaged_file_is_rebuilt() {
    let damages: [fn(&mut Vec<u8>); 5] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.push(0),
        |bytes| bytes[0] ^= 1,
        |bytes| *bytes.iter_mut().rev().nth(40).unwrap() ^= 1,
    ];
    let packed = TempDir::new().unwrap();
    load_and_compare(&folder("llama"), &packed, 2, Backend::CpuI8);
    let files = files_in(&packed);
    assert_eq!(files.len(), 6);
    for (index, path) in files.iter().enumerate() {
        let intact = fs::read(path).unwrap();
        let another = fs::read(&files[(index + 1) % files.len()]).unwrap();
        let damaged = damages.map(|damage| {
            let mut bytes = intact.clone();
            damage(&mut bytes);
            bytes
        });
        for bytes in damaged.into_iter().chain([another]) {
            fs::write(path, bytes).unwrap();
            assert!(load_and_compare(&folder("llama"), &packed, 2, Backend::CpuI8));
            assert_eq!(fs::read(path).unwrap(), intact);
        }
    }
    assert_eq!(files_in(&packed), files);
}

#[test]
fn a_checkpoint_that_changed_is_converted_again_even_if_its_size_and_date_did_not() {
    let copy = ModelCopy::of("llama");
    let packed = TempDir::new().unwrap();
    load_and_compare(copy.path(), &packed, 3, Backend::CpuI8);
    let path = copy.path().join(WEIGHTS);
    let date = fs::metadata(&path).unwrap().modified().unwrap();
    // File times are only as fine as the kernel's tick.
    std::thread::sleep(std::time::Duration::from_millis(20));
    copy.edit_bytes(WEIGHTS, |bytes| *bytes.iter_mut().rev().nth(1001).unwrap() ^= 0x10);
    fs::File::options().write(true).open(&path).unwrap().set_modified(date).unwrap();
    assert!(load_and_compare(copy.path(), &packed, 3, Backend::CpuI8));

    copy.edit_json("config.json", |config| config["attention_bias"] = false.into());
    assert!(load_and_compare(copy.path(), &packed, 3, Backend::CpuI8));
}

#[test]
fn the_same_bytes_in_another_type_get_files_of_their_own() {
    let copy = ModelCopy::of("qwen2");
    let packed = TempDir::new().unwrap();
    load_and_compare(&folder("qwen2"), &packed, 1, Backend::CpuI8);
    copy.edit_weights(|tensors| {
        let name = "model.layers.0.mlp.up_proj.weight";
        let values: Vec<half::f16> = tensors[name].flatten_all().unwrap().to_vec1().unwrap();
        let bytes = bytemuck::cast_slice(&values);
        let relabelled =
            Tensor::from_raw_buffer(bytes, DType::BF16, tensors[name].dims(), &Device::Cpu);
        tensors.insert(name.into(), relabelled.unwrap());
    });
    assert!(load_and_compare(copy.path(), &packed, 1, Backend::CpuI8));
}

#[test]
fn of_several_loads_at_once_only_one_converts() {
    let packed = TempDir::new().unwrap();
    let conversions = std::thread::scope(|scope| {
        let loads = [(); 4].map(|()| {
            scope.spawn(|| load_and_compare(&folder("qwen2"), &packed, 3, Backend::CpuI8))
        });
        loads.map(|load| usize::from(load.join().unwrap()))
    });
    assert_eq!(conversions.iter().sum::<usize>(), 1);
}

#[test]
fn a_folder_that_cannot_be_made_is_named() {
    let blocked = folder("llama").join("config.json/packed");
    let error = try_packed(&folder("llama"), &blocked, 1, Backend::CpuI8).err().unwrap();
    assert!(matches!(error, Error::Unwritable { path, .. } if path == blocked));
}

#[test]
fn a_disk_that_is_too_small_is_refused_before_anything_is_converted() {
    let copy = ModelCopy::of("llama");
    let packed = TempDir::new().unwrap();
    copy.edit_json("config.json", |config| config["intermediate_size"] = (1_u64 << 45).into());
    let error =
        try_packed(copy.path(), packed.path(), 1, Backend::CpuI8).err().unwrap().to_string();
    assert!(error.contains("GB of disk in"), "{error}");
    assert!(files_in(&packed).is_empty());
}
