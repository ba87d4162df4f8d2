"""Runs `python scripts benchmark`."""

import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1])
from tacit_scripts.commands import run

run("benchmark")
