//! Where a decoder runs, and in what arithmetic.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use candle_core::DType;
use serde::{Serialize, Serializer};

use crate::kernels::{Cpu, Fused, Kernels, Precision, Reference, Tensors};
use crate::{Config, Error, Result, hardware};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The first GPU that this build can use, or else the CPU.
    #[default]
    Auto,
    Cpu,
    Cuda(usize),
    Metal,
}

/// The arithmetic of the dense layers, whatever type the weights were saved in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dtype {
    /// bf16 on a GPU. On the CPU it is f32, unless a probe's canaries vouch for a faster type.
    #[default]
    Auto,
    F32,
    I16,
    Bf16,
    F16,
    I8,
}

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
    /// The plain tensor code that GPUs run. It runs on the CPU too, which is how it is tested.
    Tensors(Device, Dtype),
    /// Our own kernels, in bf16, on the CUDA device that has this number.
    Fused(usize),
}

impl Backend {
    /// Settles both `auto`s. A device that is asked for by name must be there.
    pub fn choose(device: Device, dtype: Dtype) -> Result<Self> {
        let device = match device {
            Device::Auto if matches!(dtype, Dtype::I16 | Dtype::I8) => Device::Cpu,
            Device::Auto => hardware::first_gpu().unwrap_or(Device::Cpu),
            named => hardware::open(named).map(|_| named)?,
        };
        match (device, dtype) {
            (Device::Cpu, Dtype::Auto | Dtype::F32) => Ok(Self::Cpu),
            (Device::Cpu, Dtype::I16) => Ok(Self::CpuI16),
            (Device::Cpu, Dtype::I8) => Ok(Self::CpuI8),
            (_, Dtype::I16 | Dtype::I8) => Err(Error::Device(format!(
                "{dtype} is for the CPU; on {device}, use `dtype` bf16, f16 or f32"
            ))),
            (_, Dtype::Auto) => Ok(Self::Tensors(device, Dtype::Bf16)),
            _ => Ok(Self::Tensors(device, dtype)),
        }
    }

    /// The fused kernels on the same device, if they take its type and any `config`.
    pub fn fused(self, config: Option<&Config>) -> Option<Self> {
        let Self::Tensors(Device::Cuda(ordinal), Dtype::Bf16) = self else { return None };
        config.is_none_or(Fused::takes).then_some(Self::Fused(ordinal))
    }

    pub fn device(self) -> Device {
        match self {
            Self::Tensors(device, _) => device,
            Self::Fused(ordinal) => Device::Cuda(ordinal),
            _ => Device::Cpu,
        }
    }

    pub fn dtype(self) -> Dtype {
        match self {
            Self::Cpu | Self::Reference => Dtype::F32,
            Self::CpuI16 => Dtype::I16,
            Self::CpuI8 => Dtype::I8,
            Self::Tensors(_, dtype) => dtype,
            Self::Fused(_) => Dtype::Bf16,
        }
    }

    /// The tuned CPU kernels, if it runs on those.
    pub(crate) fn cpu(self) -> Option<Cpu> {
        match self {
            Self::Cpu => Some(Cpu::new(Precision::F32)),
            Self::CpuI16 => Some(Cpu::new(Precision::I16)),
            Self::CpuI8 => Some(Cpu::new(Precision::I8)),
            Self::Reference | Self::Tensors(..) | Self::Fused(_) => None,
        }
    }

    pub(crate) fn kernels(self) -> Result<Box<dyn Kernels>> {
        if let Some(cpu) = self.cpu() {
            return Ok(Box::new(cpu));
        }
        Ok(match self {
            Self::Tensors(device, dtype) => {
                let dtype = match dtype {
                    Dtype::Bf16 => DType::BF16,
                    Dtype::F16 => DType::F16,
                    _ => DType::F32,
                };
                Box::new(Tensors { device: hardware::open(device)?, dtype })
            }
            Self::Fused(_) => Box::new(Fused::open(hardware::open(self.device())?)?),
            _ => Box::new(Reference),
        })
    }
}

impl FromStr for Device {
    type Err = &'static str;

    fn from_str(name: &str) -> std::result::Result<Self, Self::Err> {
        let numbered = || Some(Self::Cuda(name.strip_prefix("cuda:")?.parse().ok()?));
        match name {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            "metal" => Ok(Self::Metal),
            _ => numbered().ok_or("use auto, cpu, cuda, cuda:N or metal"),
        }
    }
}

impl Display for Device {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Auto => out.write_str("auto"),
            Self::Cpu => out.write_str("cpu"),
            Self::Cuda(ordinal) => write!(out, "cuda:{ordinal}"),
            Self::Metal => out.write_str("metal"),
        }
    }
}

impl FromStr for Dtype {
    type Err = &'static str;

    fn from_str(name: &str) -> std::result::Result<Self, Self::Err> {
        let all = [Self::Auto, Self::F32, Self::I16, Self::I8, Self::Bf16, Self::F16];
        let found = all.into_iter().find(|dtype| dtype.to_string() == name);
        found.ok_or("use auto, f32, bf16, f16 or, on the CPU, i16 or i8")
    }
}

impl Display for Dtype {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Serialize for Device {
    fn serialize<S: Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl Serialize for Dtype {
    fn serialize<S: Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}
