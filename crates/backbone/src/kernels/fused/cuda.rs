//! A real device, through the stream that candle's own work is on.

#![allow(unsafe_code)]

use std::borrow::Cow;
use std::{env, fs};

use candle_core::cuda::cudarc::driver::{DevicePtr, DeviceRepr, LaunchConfig, PushKernelArg};
use candle_core::cuda::{CudaStorageSlice, WrapErr};
use candle_core::{DType, Device, Error, Result, Storage, Tensor, bail};

use super::gpu::Gpu;

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));

pub struct Cuda {
    device: Device,
    ptx: Cow<'static, str>,
}

/// Room for any kernel's struct. The driver reads only as much as the kernel declares.
#[repr(C)]
struct Arguments([u64; 16]);

// SAFETY: it is plain bytes.
unsafe impl DeviceRepr for Arguments {}

impl Cuda {
    /// `TACIT_PTX` names a file of kernels to try in place of the built-in ones.
    pub fn new(device: Device) -> Result<Self> {
        let read = |path| {
            fs::read_to_string(path).map_err(|error| Error::msg(format!("TACIT_PTX: {error}")))
        };
        let ptx = env::var_os("TACIT_PTX").map(read).transpose()?.map_or(PTX.into(), Cow::Owned);
        Ok(Self { device, ptx })
    }
}

impl Gpu for Cuda {
    fn device(&self) -> &Device {
        &self.device
    }

    fn allocate(&self, shape: (usize, usize), dtype: DType) -> Result<Tensor> {
        // SAFETY: the memory is the device's, and any bits are a valid number.
        unsafe { Tensor::empty(shape, dtype, &self.device) }
    }

    fn address(&self, tensor: &Tensor) -> Result<u64> {
        let (storage, layout) = tensor.storage_and_layout();
        let Storage::Cuda(storage) = &*storage else { bail!("a tensor of another device") };
        let base = match &storage.slice {
            CudaStorageSlice::BF16(slice) => slice.device_ptr(slice.stream()).0,
            CudaStorageSlice::F32(slice) => slice.device_ptr(slice.stream()).0,
            CudaStorageSlice::U32(slice) => slice.device_ptr(slice.stream()).0,
            _ => bail!("no kernel takes {:?}", tensor.dtype()),
        };
        Ok(base + (layout.start_offset() * tensor.dtype().size_in_bytes()) as u64)
    }

    unsafe fn launch(
        &self,
        kernel: &str,
        [x, y]: [u32; 2],
        threads: u32,
        arguments: &[u8],
    ) -> Result<()> {
        let function =
            self.device.as_cuda_device()?.get_or_load_custom_func(kernel, "tacit", &self.ptx)?;
        let mut padded = Arguments([0; 16]);
        bytemuck::bytes_of_mut(&mut padded.0)[..arguments.len()].copy_from_slice(arguments);
        let config =
            LaunchConfig { grid_dim: (x, y, 1), block_dim: (threads, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: the caller vouches for the arguments.
        unsafe { function.builder().arg(&padded).launch(config) }.w().map(drop)
    }
}
