"""The hardware and versions that a run's figures belong to."""

import os
import platform
import tomllib
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import llama_cpp
import torch

from tacit_scripts.benchmark.checkpoint import Checkpoint
from tacit_scripts.benchmark.settings import Settings
from tacit_scripts.checkout import ROOT
from tacit_scripts.process import output_of

CARGO_LOCK = ROOT / "Cargo.lock"


def describe(settings: Settings, models: Iterable[Checkpoint]) -> dict[str, str]:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    vectors = torch.backends.cpu.get_cpu_capability()
    vectors += " with VNNI" if has_vnni() else ""
    return {
        "Machine": f"{processor()} ({vectors}), {os.cpu_count()} CPUs, {memory:.0f} GiB, "
        f"{platform.system()} {platform.machine()}",
        "Threads": str(settings.threads),
        "Model": "; ".join(map(str, models)),
        "Tacit": output_of([settings.tacit, "--version"]).strip(),
        "PyTorch": f"{version('torch')} with transformers {version('transformers')}",
        "llama.cpp": f"llama-cpp-python {llama_cpp.__version__} ({llama_cpp_features()})",
        "ONNX Runtime": version("onnxruntime"),
        "candle-transformers": crate_version("candle-transformers"),
        "Python": f"{platform.python_version()} with NumPy {version('numpy')}",
    }


def processor() -> str:
    return cpuinfo("model name") or platform.processor() or "unknown processor"


def has_avx2() -> bool:
    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


def has_vnni() -> bool:
    return not {"avx512_vnni", "avx_vnni"}.isdisjoint(cpuinfo("flags").split())


def cpuinfo(field: str) -> str:
    """Empty where the system does not say."""
    path = Path("/proc/cpuinfo")
    for line in path.read_text().splitlines() if path.exists() else []:
        if line.startswith(field):
            return line.partition(":")[2].strip()
    return ""


def llama_cpp_features() -> str:
    """Shows whether the build is native: a generic one is several times slower."""
    flags = llama_cpp.llama_print_system_info().decode().split("|")
    return ", ".join(flag.split()[-3] for flag in flags if flag.strip().endswith("= 1"))


def crate_version(name: str) -> str:
    crates = tomllib.loads(CARGO_LOCK.read_text())["package"]
    return next(str(crate["version"]) for crate in crates if crate["name"] == name)
