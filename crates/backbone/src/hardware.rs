//! Opening a GPU, and asking how much of its memory is free.

use crate::{Device, Error, Result};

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
            "this build cannot use {device}; build it with --features {feature}, or use --device cpu"
        )));
    }
    let opened = match device {
        // candle's default is a stream for each thread, and ours hand tensors to one another.
        Device::Cuda(ordinal) => candle_core::Device::new_cuda_with_stream(ordinal),
        _ => candle_core::Device::new_metal(0),
    };
    #[cfg(feature = "cuda")]
    let opened = opened.and_then(cuda::tuned);
    opened.map_err(|error| {
        Error::Device(format!("cannot open {device}: {error}; {remedy}, or use --device cpu"))
    })
}

/// `None` for the CPU, whose memory is shared with all else on the machine.
pub fn free_bytes(device: &candle_core::Device) -> Result<Option<usize>> {
    device.synchronize()?;
    match device {
        #[cfg(feature = "cuda")]
        candle_core::Device::Cuda(device) => Ok(Some(cuda::free_bytes(device)?)),
        #[cfg(feature = "metal")]
        candle_core::Device::Metal(device) => {
            let device = device.metal_device();
            let most = device.recommended_max_working_set_size();
            Ok(Some(most.saturating_sub(device.current_allocated_size())))
        }
        _ => Ok(None),
    }
}

#[cfg(feature = "cuda")]
#[allow(unsafe_code)]
mod cuda {
    use candle_core::cuda::cudarc::driver::result::{device, mem_pool};
    use candle_core::cuda::cudarc::driver::sys::CUmemPool_attribute;
    use candle_core::cuda::{CudaDevice, WrapErr};
    use candle_core::{Device, Result};

    pub fn tuned(opened: Device) -> Result<Device> {
        let Device::Cuda(cuda) = &opened else { return Ok(opened) };
        // SAFETY: all work is on the device's one stream, so there is none to order it against.
        unsafe { cuda.disable_event_tracking() };

        // Otherwise the pool returns its memory at every synchronisation, and maps it anew.
        let (context, mut kept_bytes) = (cuda.cuda_stream().context().clone(), u64::MAX);
        // SAFETY: the handle is that of a live context, and this attribute is a u64.
        let kept = unsafe {
            device::get_default_mem_pool(context.cu_device()).and_then(|pool| {
                let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
                mem_pool::set_attribute(pool, threshold, (&raw mut kept_bytes).cast())
            })
        };
        // A device without pools allocates directly, and needs no setting.
        if context.has_async_alloc() {
            kept.w()?;
        }
        Ok(opened)
    }

    pub fn free_bytes(device: &CudaDevice) -> Result<usize> {
        Ok(device.cuda_stream().context().mem_get_info().w()?.0)
    }
}
