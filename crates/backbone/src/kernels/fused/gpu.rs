//! The interface to a GPU, which a real CUDA device and the emulator both implement.

use candle_core::{DType, Device, Result, Tensor};

/// What the kernels need of a device. Work runs in the order in which it was asked for.
#[allow(unsafe_code)]
pub(crate) trait Gpu: Send + Sync {
    fn device(&self) -> &Device;

    /// Memory that a kernel must write before anything reads it.
    fn allocate(&self, shape: (usize, usize), dtype: DType) -> Result<Tensor>;

    /// The device address of the tensor's first value.
    fn address(&self, tensor: &Tensor) -> Result<u64>;

    /// `x · weightᵀ`, which is left to cuBLAS.
    fn multiply(&self, x: &Tensor, weight: &Tensor) -> Result<Tensor> {
        x.matmul(&weight.t()?)
    }

    /// # Safety
    /// `arguments` must be the kernel's struct, and hold addresses of live tensors of the right
    /// size.
    unsafe fn launch(
        &self,
        kernel: &str,
        grid: [u32; 2],
        threads: u32,
        arguments: &[u8],
    ) -> Result<()>;
}

impl dyn Gpu + '_ {
    pub fn address_or_null(&self, tensor: Option<&Tensor>) -> Result<u64> {
        tensor.map_or(Ok(0), |tensor| self.address(tensor))
    }

    pub fn upload<T: bytemuck::Pod>(&self, table: &[T]) -> Result<Tensor> {
        Tensor::new(bytemuck::cast_slice::<T, u32>(table), self.device())
    }
}
