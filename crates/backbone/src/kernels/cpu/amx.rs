//! Intel's Advanced Matrix Extensions (AMX): eight registers that each hold a small matrix.
//!
//! Stable Rust has no intrinsics for them, so the instructions are written in assembly. The
//! compiler never uses these registers, so they keep their values from one `asm!` to the next.
//!
//! In an address such as `[sums + row_bytes + 64]`, the second register is the stride between rows,
//! and the number is where that half or quarter of the array starts.
//!
//! | Registers | What they hold |
//! |---|---|
//! | `tmm0` to `tmm3` | The four quarters of the [`Sums`] |
//! | `tmm4` and `tmm5` | The upper and lower half of the activations |
//! | `tmm6` and `tmm7` | The left and right half of the weights |

#![expect(unsafe_code)]

use std::arch::asm;
use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::LazyLock;

use pulp::u32x16;
use pulp::x86::V4;
use raw_cpuid::CpuId;

/// The rows of activations that are multiplied at once.
pub const ROWS: usize = 32;
/// The words of each row that are multiplied at once. Each holds four 8-bit values.
pub const WORDS: usize = 16;

pub type Sums = [[u32x16; 2]; ROWS];

thread_local! {
    static ARE_HELD: Cell<bool> = const { Cell::new(false) };
}

/// Proof that this process may use AMX.
#[derive(Clone, Copy, Debug)]
pub struct Amx {
    simd: V4,
}

impl Amx {
    pub fn try_new() -> Option<Self> {
        static IS_USABLE: LazyLock<bool> = LazyLock::new(|| {
            let features = CpuId::new().get_extended_feature_info();
            features.is_some_and(|features| features.has_amx_int8()) && request_permission()
        });
        V4::try_new().filter(|_| *IS_USABLE).map(|simd| Self { simd })
    }

    pub fn simd(self) -> V4 {
        self.simd
    }

    /// Sets this thread's registers to 16 rows of 64 bytes each.
    pub fn registers(self) -> Registers {
        assert!(!ARE_HELD.replace(true), "this thread's AMX registers are already in use");
        // The manual's layout: the palette, and from byte 16 the widths, and from 48 the heights.
        let mut config = [0_u8; 64];
        config[0] = 1;
        for register in 0..8 {
            config[16 + 2 * register] = 64;
            config[48 + register] = 16;
        }
        // SAFETY: `self` proves that the instruction is allowed, and it only reads these 64 bytes.
        unsafe { asm!("ldtilecfg [{}]", in(reg) &config, options(nostack, readonly)) };
        Registers { on_this_thread: PhantomData }
    }
}

/// Linux saves the registers, and so allows their use, only in a process that has asked. From then
/// on it refuses a signal stack that is too small for them, so only i8 kernels ask.
fn request_permission() -> bool {
    const ARCH_REQ_XCOMP_PERM: libc::c_long = 0x1023;
    const XFEATURE_XTILEDATA: libc::c_long = 18;
    // SAFETY: the call takes no pointers, and only enlarges the state that is saved for a thread.
    unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA) == 0 }
}

/// The configured registers. A thread holds at most one of these at a time.
pub struct Registers {
    on_this_thread: PhantomData<*const ()>,
}

impl Registers {
    #[inline(always)]
    pub fn clear_sums(&mut self) {
        // SAFETY: the registers are configured, and no memory is touched.
        unsafe {
            asm!(
                "tilezero tmm0",
                "tilezero tmm1",
                "tilezero tmm2",
                "tilezero tmm3",
                out("tmm0") _, out("tmm1") _, out("tmm2") _, out("tmm3") _,
                options(nostack, nomem)
            );
        }
    }

    /// Adds the product of signed activations and unsigned weights to the sums.
    #[inline(always)]
    pub fn multiply_add(&mut self, rows: &[[u32; WORDS]; ROWS], weights: &[[u32x16; 2]; WORDS]) {
        // SAFETY: the registers are configured, and two loads cover each array exactly.
        unsafe {
            asm!(
                "tileloadd tmm4, [{rows} + {row_bytes}]",
                // Weights are loaded past L1, where they would evict the rows and the sums.
                "tileloaddt1 tmm6, [{weights} + {row_bytes} * 2]",
                "tdpbsud tmm0, tmm4, tmm6",
                "tileloaddt1 tmm7, [{weights} + {row_bytes} * 2 + 64]",
                "tdpbsud tmm1, tmm4, tmm7",
                "tileloadd tmm5, [{rows} + {row_bytes} + 1024]",
                "tdpbsud tmm2, tmm5, tmm6",
                "tdpbsud tmm3, tmm5, tmm7",
                rows = in(reg) rows,
                weights = in(reg) weights,
                row_bytes = in(reg) size_of::<u32x16>(),
                out("tmm0") _, out("tmm1") _, out("tmm2") _, out("tmm3") _,
                out("tmm4") _, out("tmm5") _, out("tmm6") _, out("tmm7") _,
                options(nostack, readonly)
            );
        }
    }

    #[inline(always)]
    pub fn store_sums(&self, sums: &mut Sums) {
        // SAFETY: the registers are configured, and the four stores cover `sums` exactly.
        unsafe {
            asm!(
                "tilestored [{sums} + {row_bytes}], tmm0",
                "tilestored [{sums} + {row_bytes} + 64], tmm1",
                "tilestored [{sums} + {row_bytes} + 2048], tmm2",
                "tilestored [{sums} + {row_bytes} + 2112], tmm3",
                sums = in(reg) sums,
                row_bytes = in(reg) size_of::<[u32x16; 2]>(),
                options(nostack)
            );
        }
    }
}

impl Drop for Registers {
    /// Released registers need not be saved when the thread is switched out.
    fn drop(&mut self) {
        // SAFETY: the instruction is allowed, and no memory is touched.
        unsafe { asm!("tilerelease", options(nostack, nomem)) };
        ARE_HELD.set(false);
    }
}
