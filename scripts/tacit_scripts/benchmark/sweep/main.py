"""Time `tacit fit` on short texts: beside lmprobe, and on many rows of a tiny backbone.

    pip install -r scripts/benchmark/sweep-requirements.txt
    cargo build --release
    python scripts benchmark-sweep

The report goes to standard output as Markdown, and progress to standard error.
"""

import argparse
import tempfile
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from tacit_scripts.benchmark import machine
from tacit_scripts.benchmark.checkpoint import SMALL
from tacit_scripts.benchmark.section import markdown
from tacit_scripts.benchmark.settings import positive
from tacit_scripts.benchmark.sweep import beside_peer, scaling
from tacit_scripts.checkout import backbone
from tacit_scripts.records import write_json
from tacit_scripts.tacit import Tacit, add_binary_flag

SECTIONS = {"peer": beside_peer.measure, "scaling": scaling.measure}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    add("--rows", type=positive, default=1000, help="scaling takes 10 and 100 times as many")
    add("--data", type=Path, metavar="FILE.csv", help="columns text and label (0 or 1), for peer")
    add("--seed", type=int, default=0, help="of the generated texts")
    # lmprobe can read neither the embedding nor the state after the final norm.
    layers = list(range(1, backbone(SMALL.name)["shape"]["num_hidden_layers"]))
    add(
        "--layers",
        type=int,
        nargs="+",
        choices=layers,
        default=layers,
        metavar="N",
        help="for peer (default: all)",
    )
    add("--threads", type=positive, default=2, metavar="N", help="for every contender (default: 2)")
    add("--rounds", type=positive, default=3, metavar="N", help="behind each median (default: 3)")
    add("--json", type=Path, metavar="FILE", help="also write every timing here")
    add_binary_flag(parser)
    args = parser.parse_args()

    tacit = Tacit(args.tacit, quiet=True)
    setup = machine.describe(tacit, args.threads, [SMALL]) | {"lmprobe": version("lmprobe")}
    with tempfile.TemporaryDirectory() as work:
        sections = {name: SECTIONS[name](tacit, Path(work), args) for name in args.only}
    print(markdown(sections, setup))
    if args.json:
        write_json(
            args.json, {"setup": setup} | {name: asdict(own) for name, own in sections.items()}
        )
