//! Number types.
//!
//! A user's [`Dtype`] stands for one of two things. On the CPU's tuned kernels it is the
//! [`Precision`] of the matrix products, between which activations stay in f32. On the other
//! kernels it is the [`FloatType`] in which tensors are stored.

use serde::{Serialize, Serializer};

/// The number type of the dense layers, whatever type the weights were saved in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", parse_err_ty = ParseError, parse_err_fn = unknown_dtype)]
#[non_exhaustive]
pub enum Dtype {
    /// bf16 on a GPU. On the CPU it is f32, unless a probe's canaries pass in a faster type.
    #[default]
    Auto,
    /// 32-bit floats.
    F32,
    /// 16-bit integers, on the CPU only.
    I16,
    /// 16-bit floats with the range of f32.
    Bf16,
    /// IEEE half-precision floats.
    F16,
    /// 8-bit integers, on the CPU only.
    I8,
}

/// The arithmetic of the CPU's dense layers, and of its queries against keys.
///
/// Packed weights have the variant's name in their file names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    F32,
    I16,
    /// Queries and keys stay in i16.
    I8,
}

/// The type in which weights and activations are stored.
#[derive(Clone, Copy)]
pub(crate) enum FloatType {
    F32,
    F16,
    Bf16,
}

impl Dtype {
    /// The arithmetic of the CPU's tuned kernels, if they have this type.
    pub(crate) fn precision(self) -> Option<Precision> {
        match self {
            Self::Auto | Self::F32 => Some(Precision::F32),
            Self::I16 => Some(Precision::I16),
            Self::I8 => Some(Precision::I8),
            Self::Bf16 | Self::F16 => None,
        }
    }

    /// The type of the tensors that pass between kernels.
    pub(crate) fn storage(self) -> FloatType {
        match self {
            Self::Auto | Self::F32 | Self::I16 | Self::I8 => FloatType::F32,
            Self::F16 => FloatType::F16,
            Self::Bf16 => FloatType::Bf16,
        }
    }
}

impl Precision {
    pub fn is_integer(self) -> bool {
        match self {
            Self::F32 => false,
            Self::I16 | Self::I8 => true,
        }
    }
}

impl From<FloatType> for candle_core::DType {
    fn from(storage: FloatType) -> Self {
        match storage {
            FloatType::F32 => Self::F32,
            FloatType::F16 => Self::F16,
            FloatType::Bf16 => Self::BF16,
        }
    }
}

impl Serialize for Dtype {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

/// strum takes only a path for its error type.
type ParseError = &'static str;

fn unknown_dtype(_name: &str) -> ParseError {
    "use auto, f32, bf16, f16 or, on the CPU, i16 or i8"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_parsed_as_it_is_displayed() {
        for name in ["auto", "f32", "i16", "bf16", "f16", "i8"] {
            assert_eq!(name.parse::<Dtype>().unwrap().to_string(), name);
        }
        assert!("F32".parse::<Dtype>().unwrap_err().starts_with("use auto, f32"));
    }
}
