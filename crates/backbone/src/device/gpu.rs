//! Opens a GPU, and manages its memory.

use super::name::Device;
use crate::error::{Error, Result};

pub fn first_gpu() -> Option<Device> {
    [Device::Cuda(0), Device::Metal].into_iter().find(|&device| open(device).is_ok())
}

pub fn open(device: Device) -> Result<candle_core::Device> {
    let (feature, is_compiled, remedy) = match device {
        Device::Auto | Device::Cpu => return Ok(candle_core::Device::Cpu),
        Device::Cuda(_) => {
            ("cuda", cfg!(feature = "cuda"), "check nvidia-smi and CUDA_VISIBLE_DEVICES")
        }
        Device::Metal => ("metal", cfg!(feature = "metal"), "it needs Apple silicon"),
    };
    if !is_compiled {
        return Err(Error::Device(format!(
            "this build cannot use {device}; build it with --features {feature}, or use `Device::Cpu`"
        )));
    }
    // candle's Metal device needs residency sets, and panics without them.
    #[cfg(feature = "metal")]
    if device == Device::Metal && !objc2::available!(macos = 15.0) {
        return Err(Error::Device("metal needs macOS 15 or later; use `Device::Cpu`".into()));
    }
    let opened = match device {
        // By default candle gives each thread a stream, but our threads hand tensors to one
        // another.
        Device::Cuda(ordinal) => candle_core::Device::new_cuda_with_stream(ordinal),
        // candle panics if there is no Metal device.
        _ => std::panic::catch_unwind(|| candle_core::Device::new_metal(0))
            .unwrap_or_else(|_| Err(candle_core::Error::msg("there is none"))),
    };
    #[cfg(feature = "cuda")]
    let opened = opened.and_then(cuda::tuned);
    opened.map_err(|error| {
        Error::Device(format!("cannot open {device}: {error}; {remedy}, or use `Device::Cpu`"))
    })
}

/// Frees Metal's temporary objects after `work`. Our threads would otherwise keep them for good.
pub fn with_autorelease_pool<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(feature = "metal")]
    return objc2::rc::autoreleasepool(|_| work());
    #[cfg(not(feature = "metal"))]
    work()
}

/// The free memory of a GPU, or `None` for the CPU, whose memory other processes share.
pub fn free_bytes(device: &candle_core::Device) -> Result<Option<usize>> {
    device.synchronize()?;
    match device {
        #[cfg(feature = "cuda")]
        candle_core::Device::Cuda(device) => Ok(Some(cuda::free_bytes(device)?)),
        #[cfg(feature = "metal")]
        candle_core::Device::Metal(device) => {
            let device = device.metal_device();
            let most = device.recommended_max_working_set_size();
            // candle rounds each buffer up to a power of two, so only half can be counted on.
            Ok(Some(most.saturating_sub(device.current_allocated_size()) / 2))
        }
        _ => Ok(None),
    }
}

/// Waits for a Metal device, which only then reports failures and frees unused buffers.
pub fn synchronize_metal(device: &candle_core::Device) -> Result<()> {
    if device.is_metal() {
        device.synchronize()?;
    }
    Ok(())
}

/// Gives back the memory that earlier passes left in the allocator's pool.
pub fn release_unused(device: &candle_core::Device) -> Result<()> {
    device.synchronize()?;
    #[cfg(feature = "cuda")]
    if let candle_core::Device::Cuda(device) = device {
        cuda::trim_pool(device)?;
    }
    Ok(())
}

#[cfg(feature = "cuda")]
#[allow(unsafe_code)]
mod cuda {
    use candle_core::cuda::cudarc::driver::result::{device, mem_pool};
    use candle_core::cuda::cudarc::driver::sys::{CUmemPool_attribute, CUmemoryPool};
    use candle_core::cuda::{CudaDevice, WrapErr};
    use candle_core::{Device, Result};

    pub fn tuned(opened: Device) -> Result<Device> {
        let Device::Cuda(cuda) = &opened else { return Ok(opened) };
        // SAFETY: all work is on the device's one stream, so there is none to order it against.
        unsafe { cuda.disable_event_tracking() };

        // Otherwise the pool returns its memory at every synchronisation, and maps it anew.
        if let Some(pool) = pool(cuda)? {
            let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            let mut bytes = u64::MAX;
            // SAFETY: the pool is the device's own, and this attribute is a u64.
            unsafe { mem_pool::set_attribute(pool, threshold, (&raw mut bytes).cast()) }.w()?;
        }
        Ok(opened)
    }

    pub fn trim_pool(device: &CudaDevice) -> Result<()> {
        // SAFETY: the pool is the device's own, and only memory that is not in use is released.
        pool(device)?.map_or(Ok(()), |pool| unsafe { mem_pool::trim_to(pool, 0) }.w())
    }

    /// `None` for a device that allocates directly.
    fn pool(cuda: &CudaDevice) -> Result<Option<CUmemoryPool>> {
        let context = cuda.cuda_stream().context().clone();
        // SAFETY: the handle is that of a live context.
        let pool = || unsafe { device::get_default_mem_pool(context.cu_device()) }.w();
        context.has_async_alloc().then(pool).transpose()
    }

    pub fn free_bytes(device: &CudaDevice) -> Result<usize> {
        Ok(device.cuda_stream().context().mem_get_info().w()?.0)
    }
}
