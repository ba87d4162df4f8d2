//! Checks that there is enough memory and disk for a backbone, before any slow work begins.

use std::path::Path;

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use super::layer::Layer;
use crate::backend::Backend;
use crate::checkpoint::Config;
use crate::device::Precision;
use crate::error::{Error, Result};
use crate::kernels::Cpu;

/// Refuses to load `depth` layers for the CPU's kernels if main memory cannot hold them.
///
/// `is_packed` says whether integer weights will be mapped from a folder of packed weights.
pub fn require_memory(
    config: &Config,
    depth: usize,
    backend: Backend,
    is_packed: bool,
) -> Result<()> {
    let (Some(cpu), Some(free)) = (backend.cpu(), free_memory()) else { return Ok(()) };
    let needed = |precision| bytes_to_load(config, depth, Cpu { precision, ..cpu }, is_packed);
    if needed(cpu.precision) <= free {
        return Ok(());
    }
    let smaller = match cpu.precision {
        Precision::I8 => String::new(),
        Precision::F32 | Precision::I16 => {
            format!(" ({} in i8)", format_bytes(needed(Precision::I8)))
        }
    };
    Err(Error::TooLittleMemory(format!(
        "{depth} layers of this backbone need {} of memory in {}{smaller}, and {} is free",
        format_bytes(needed(cpu.precision)),
        backend.dtype(),
        format_bytes(free)
    )))
}

/// Refuses to write `what` into `folder`, which must exist, if its disk cannot hold the bytes.
pub fn require_disk(bytes: u64, folder: &Path, what: &str) -> Result<()> {
    match fs4::available_space(folder) {
        Ok(free) if free < bytes => Err(Error::TooLittleDisk(format!(
            "the {what} need {} of disk in {}, and {} is free",
            format_bytes(bytes),
            folder.display(),
            format_bytes(free)
        ))),
        _ => Ok(()),
    }
}

fn bytes_to_load(config: &Config, depth: usize, cpu: Cpu, is_packed: bool) -> u64 {
    let layers = depth as u64 * Layer::packed_bytes(config, cpu);
    let being_converted = Layer::packed_bytes(config, Cpu { precision: Precision::F32, ..cpu });
    match is_packed && cpu.precision.is_integer() {
        // The embedding is whole in memory only while it is written, before any layer is.
        true => config.embedding_bytes().max(layers + being_converted),
        false => config.embedding_bytes() + layers + being_converted,
    }
}

/// The least that the machine, the container and `ulimit -v` leave, or `None` if it is not known.
fn free_memory() -> Option<u64> {
    let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::everything());
    let system = System::new_with_specifics(memory);
    let machine = system.available_memory() + system.free_swap();
    // A container's own figure for free memory leaves out the file cache, which can be dropped.
    let container =
        system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    #[cfg(unix)]
    let process = rlimit::Resource::AS.get_soft().ok();
    #[cfg(not(unix))]
    let process = None;
    [(machine > 0).then_some(machine), container, process].into_iter().flatten().min()
}

fn format_bytes(bytes: u64) -> String {
    match bytes as f64 {
        bytes @ 1e9.. => format!("{:.1} GB", bytes / 1e9),
        bytes => format!("{:.1} MB", bytes / 1e6),
    }
}
