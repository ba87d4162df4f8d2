"""Finds the versions of the inference peers, for the report."""

import tomllib
from importlib.metadata import version

import llama_cpp

from tacit_scripts.checkout import ROOT


def describe() -> dict[str, str]:
    return {
        "llama.cpp": f"llama-cpp-python {llama_cpp.__version__} ({llama_cpp_features()})",
        "ONNX Runtime": version("onnxruntime"),
        "candle-transformers": crate_version("candle-transformers"),
    }


def llama_cpp_features() -> str:
    """Shows whether the build is native: a generic one is several times slower."""
    flags = llama_cpp.llama_print_system_info().decode().split("|")
    return ", ".join(flag.split()[-3] for flag in flags if flag.strip().endswith("= 1"))


def crate_version(name: str) -> str:
    crates = tomllib.loads((ROOT / "Cargo.lock").read_text())["package"]
    return next(str(crate["version"]) for crate in crates if crate["name"] == name)
