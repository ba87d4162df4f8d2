"""Lists the commands, and imports only the one that runs, since their dependencies differ."""

import sys
from importlib import import_module

from tacit_scripts.process import ScriptError

# Each command's name, the module that has its `main`, and what it does.
COMMANDS = {
    "build-guard": ("guards.build", "Build the guard `large` or `default`"),
    "build-default-probe": ("guards.build_default_probe", "Build the probe `default-1`"),
    "build-large-run": ("guards.build_large_run", "Build the probe `large-run`"),
    "build-outcomes": ("guards.build_outcomes", "Build the probe `outcomes`"),
    "tune-adapter": ("guards.tune_adapter", "Tune a LoRA adapter on labelled records"),
    "measure-gate": ("measures.gate.main", "Measure a guard on sources that it has not seen"),
    "measure-replay": ("measures.replay", "Count the calls stopped in real coding transcripts"),
    "measure-adaptation": ("measures.adaptation", "Measure what `tacit fit --from` changes"),
    "measure-house-rules": ("measures.house_rules", "Measure a guard with and without a rule"),
    "measure-default-probe": ("measures.default_probe.main", "Measure the probe `default-1`"),
    "measure-hook": ("measures.hook", "Time the hook on long transcripts"),
    "reproduce": ("papers.reproduce", "Reproduce the papers' experiments"),
    "benchmark": ("benchmark.main", "Time inference beside PyTorch, llama.cpp and others"),
    "benchmark-fit": ("benchmark.fitting", "Time the probe search beside scikit-learn"),
    "benchmark-sweep": ("benchmark.sweep.main", "Time `tacit fit` beside lmprobe, and at scale"),
    "benchmark-loading": ("benchmark.loading_memory", "Measure the memory that loading takes"),
    "load-test": ("load.main", "Put the service under load, on loopback"),
    "parity": ("parity.activations", "Compare hidden states with transformers'"),
    "adapter-parity": ("parity.adapter", "Compare merged LoRA adapters with PEFT's"),
    "siren-parity": ("parity.siren", "Compare a head's scores with llm-siren's"),
    "gpu-check": ("gpu.main", "Check parity and speed on a GPU"),
    "sdk-types": ("sdk_types.main", "Check that every type in the providers' SDKs is read"),
    "make-fixtures": ("fixtures.models", "Write the tests' tiny checkpoints"),
    "make-format-fixtures": ("fixtures.formats", "Write a conversation in each message format"),
    "make-regression-fixture": ("fixtures.regression", "Write scikit-learn's fits for the tests"),
}


def run(name: str) -> None:
    """Runs a command on the arguments in `sys.argv`, and exits with its status."""
    module, _ = COMMANDS[name]
    try:
        sys.exit(import_module(f"tacit_scripts.{module}").main())
    except ModuleNotFoundError as error:
        sys.exit(f"{name} needs the module {error.name}; see docs/reference/scripts.md.")
    except ScriptError as error:
        sys.exit(str(error))


def main() -> None:
    name = sys.argv.pop(1) if sys.argv[1:] else "--help"
    if name in COMMANDS:
        # argparse takes the program's name from here.
        sys.argv[0] = f"python scripts {name}"
        run(name)
    elif name in ("-h", "--help"):
        print("usage: python scripts COMMAND [--help]\n")
        for command, (_, summary) in COMMANDS.items():
            print(f"  {command:25}{summary}")
    else:
        sys.exit(f"There is no command {name!r}. `python scripts` lists the commands.")
