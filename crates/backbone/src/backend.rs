//! Chooses the kernels for a device and a dtype.

use crate::checkpoint::Config;
use crate::device::{Device, Dtype, Precision, gpu};
use crate::error::{Error, Result};
use crate::kernels::{Cpu, Fused, Kernels, Reference, Tensors};

/// Which kernels a decoder runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// Tuned for the CPU, in f32.
    Cpu,
    /// Tuned for the CPU, with most multiplications in 16-bit integers.
    CpuI16,
    /// Tuned for the CPU, with the dense layers in 8-bit integers.
    CpuI8,
    /// Plain candle operations: slow, and easy to check by reading.
    Reference,
    /// candle's tensor operations, as GPUs run them. They also run on the CPU, for tests.
    Tensors(Device, Dtype),
    /// Tacit's own kernels, in bf16, on the CUDA device with this ordinal.
    Fused(usize),
}

impl Backend {
    /// Resolves `Auto` in both arguments. A device that is named must be present.
    pub fn choose(device: Device, dtype: Dtype) -> Result<Self> {
        let is_integer = dtype.precision().is_some_and(Precision::is_integer);
        let device = match device {
            Device::Auto if is_integer => Device::Cpu,
            Device::Auto => gpu::first_gpu().unwrap_or(Device::Cpu),
            named => gpu::open(named).map(|_| named)?,
        };
        if device == Device::Cpu {
            return Ok(match dtype.precision() {
                Some(Precision::F32) => Self::Cpu,
                Some(Precision::I16) => Self::CpuI16,
                Some(Precision::I8) => Self::CpuI8,
                None => Self::Tensors(device, dtype),
            });
        }
        if is_integer {
            return Err(Error::Device(format!(
                "{dtype} is for the CPU; on {device}, use `dtype` bf16, f16 or f32"
            )));
        }
        Ok(Self::Tensors(device, if dtype == Dtype::Auto { Dtype::Bf16 } else { dtype }))
    }

    /// Returns the fused kernels on the same device, if they support this dtype and `config`.
    pub fn fused(self, config: Option<&Config>) -> Option<Self> {
        let Self::Tensors(Device::Cuda(ordinal), Dtype::Bf16) = self else { return None };
        config.is_none_or(Fused::supports).then_some(Self::Fused(ordinal))
    }

    /// The device that the kernels run on.
    pub fn device(self) -> Device {
        match self {
            Self::Tensors(device, _) => device,
            Self::Fused(ordinal) => Device::Cuda(ordinal),
            Self::Cpu | Self::CpuI16 | Self::CpuI8 | Self::Reference => Device::Cpu,
        }
    }

    /// The number type of the dense layers.
    pub fn dtype(self) -> Dtype {
        match self {
            Self::Cpu | Self::Reference => Dtype::F32,
            Self::CpuI16 => Dtype::I16,
            Self::CpuI8 => Dtype::I8,
            Self::Tensors(_, dtype) => dtype,
            Self::Fused(_) => Dtype::Bf16,
        }
    }

    /// The tuned CPU kernels, if this backend is one of those.
    pub(crate) fn cpu(self) -> Option<Cpu> {
        match self {
            Self::Cpu => Some(Cpu::new(Precision::F32)),
            Self::CpuI16 => Some(Cpu::new(Precision::I16)),
            Self::CpuI8 => Some(Cpu::new(Precision::I8)),
            Self::Reference | Self::Tensors(..) | Self::Fused(_) => None,
        }
    }

    pub(crate) fn kernels(self) -> Result<Box<dyn Kernels>> {
        Ok(match self {
            Self::Cpu => Box::new(Cpu::new(Precision::F32)),
            Self::CpuI16 => Box::new(Cpu::new(Precision::I16)),
            Self::CpuI8 => Box::new(Cpu::new(Precision::I8)),
            Self::Reference => Box::new(Reference),
            Self::Tensors(device, dtype) => {
                Box::new(Tensors { device: gpu::open(device)?, dtype: dtype.storage().into() })
            }
            Self::Fused(_) => Box::new(Fused::open(gpu::open(self.device())?)?),
        })
    }
}
