//! The kernels' own source, compiled as C++ against `cuda/emulator.h` and run on the CPU.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{env, fs};

use candle_core::{CpuStorage, DType, Device, Error, Result, Storage, Tensor, bail};
use libloading::Library;

use super::gpu::Gpu;

pub struct Emulator {
    library: Library,
    /// The library has globals, so a launch holds this.
    pub state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    /// Whether blocks, warps and lanes run from the last to the first.
    pub is_reversed: bool,
    /// The name of each launch so far, matrix products included.
    pub launches: Vec<String>,
    /// The start and the end of each tensor that a kernel may reach.
    buffers: BTreeMap<usize, usize>,
}

#[repr(C)]
struct Launch {
    arguments: *const u8,
    argument_bytes: usize,
    buffers: *const [usize; 2],
    buffer_count: usize,
    grid: [u32; 2],
    threads: u32,
    is_reversed: u32,
}

impl Emulator {
    pub fn new() -> Arc<Self> {
        Self::edited(|_, source| source)
    }

    /// `edit` is given each file's name and text.
    pub fn edited(edit: impl Fn(&str, String) -> String) -> Arc<Self> {
        let folder = tempfile::tempdir().unwrap();
        for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("cuda")).unwrap() {
            let (name, path) = file.map(|file| (file.file_name(), file.path())).unwrap();
            let source = edit(name.to_str().unwrap(), fs::read_to_string(path).unwrap());
            fs::write(folder.path().join(name), source).unwrap();
        }
        let mut compiler = Command::new(env::var_os("CXX").unwrap_or("c++".into()));
        // Hidden, or the copies that tests load at once would share their templates' statics.
        compiler.args(["-std=c++17", "-O1", "-shared", "-fPIC", "-fvisibility=hidden"]);
        // An index past the end of an array, in registers or in shared memory, ends the tests.
        compiler.args(["-fsanitize=bounds", "-fsanitize-undefined-trap-on-error"]);
        compiler.args(["-x", "c++", "kernels.cu", "-o", "kernels.so"]).current_dir(&folder);
        assert!(compiler.status().expect("a C++ compiler").success());
        // SAFETY: it runs nothing as it loads but the constructors of its vectors.
        let library = unsafe { Library::new(folder.path().join("kernels.so")) }.unwrap();
        Arc::new(Self { library, state: Mutex::default() })
    }
}

impl Gpu for Emulator {
    fn device(&self) -> &Device {
        &Device::Cpu
    }

    /// NaN, so that reading what was not written spoils the result.
    fn allocate(&self, shape: (usize, usize), dtype: DType) -> Result<Tensor> {
        Tensor::from_vec(vec![f32::NAN; shape.0 * shape.1], shape, &Device::Cpu)?.to_dtype(dtype)
    }

    fn address(&self, tensor: &Tensor) -> Result<u64> {
        let (storage, layout) = tensor.storage_and_layout();
        let (start, values) = match &*storage {
            Storage::Cpu(CpuStorage::BF16(all)) => (all.as_ptr() as usize, all.len()),
            Storage::Cpu(CpuStorage::F32(all)) => (all.as_ptr() as usize, all.len()),
            Storage::Cpu(CpuStorage::U32(all)) => (all.as_ptr() as usize, all.len()),
            _ => bail!("no kernel takes {:?}", tensor.dtype()),
        };
        let size = tensor.dtype().size_in_bytes();
        let buffers = &mut self.state.lock().unwrap().buffers;
        let end = start + values * size;
        buffers.retain(|&other, &mut other_end| other_end <= start || end <= other);
        buffers.insert(start, end);
        Ok((start + layout.start_offset() * size) as u64)
    }

    fn multiply(&self, x: &Tensor, weight: &Tensor) -> Result<Tensor> {
        self.state.lock().unwrap().launches.push("cublas".into());
        x.matmul(&weight.t()?)
    }

    unsafe fn launch(
        &self,
        kernel: &str,
        grid: [u32; 2],
        threads: u32,
        arguments: &[u8],
    ) -> Result<()> {
        let mut state = self.state.lock().unwrap();
        state.launches.push(kernel.into());
        let buffers: Vec<_> = state.buffers.iter().map(|(&start, &end)| [start, end]).collect();
        let launch = Launch {
            arguments: arguments.as_ptr(),
            argument_bytes: arguments.len(),
            buffers: buffers.as_ptr(),
            buffer_count: buffers.len(),
            grid,
            threads,
            is_reversed: state.is_reversed.into(),
        };
        // SAFETY: `KERNEL` gives each this type, and it returns null or a literal.
        unsafe {
            let run =
                self.library.get::<extern "C" fn(&Launch) -> *const c_char>(kernel.as_bytes());
            match run.map_err(Error::msg)?(&launch) {
                fault if fault.is_null() => Ok(()),
                fault => bail!("{kernel}: {}", CStr::from_ptr(fault).to_string_lossy()),
            }
        }
    }
}
