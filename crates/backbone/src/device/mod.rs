//! Where a decoder runs, and in which number type.

mod dtype;
pub(crate) mod gpu;
mod name;

pub use self::dtype::Dtype;
pub(crate) use self::dtype::Precision;
pub use self::name::Device;
