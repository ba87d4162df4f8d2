"""Describes the hardware and versions that a run's figures belong to."""

import os
import platform
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import torch

from tacit_scripts.benchmark.checkpoint import Checkpoint
from tacit_scripts.tacit import Tacit


def describe(tacit: Tacit, threads: int, models: Iterable[Checkpoint]) -> dict[str, str]:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    vectors = torch.backends.cpu.get_cpu_capability()
    vectors += " with VNNI" if has_vnni() else ""
    return {
        "Machine": f"{processor()} ({vectors}), {os.cpu_count()} CPUs, {memory:.0f} GiB, "
        f"{platform.system()} {platform.machine()}",
        "Threads": str(threads),
        "Model": "; ".join(map(str, models)),
        "Tacit": tacit.run("--version").strip(),
        "PyTorch": f"{version('torch')} with transformers {version('transformers')}",
        "Python": f"{platform.python_version()} with NumPy {version('numpy')}",
    }


def processor() -> str:
    return cpuinfo("model name") or platform.processor() or "unknown processor"


def has_avx2() -> bool:
    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


def has_vnni() -> bool:
    return not {"avx512_vnni", "avx_vnni"}.isdisjoint(cpuinfo("flags").split())


def cpuinfo(field: str) -> str:
    """Returns a field of /proc/cpuinfo, or an empty string where the system does not say."""
    path = Path("/proc/cpuinfo")
    for line in path.read_text().splitlines() if path.exists() else []:
        if line.startswith(field):
            return line.partition(":")[2].strip()
    return ""
