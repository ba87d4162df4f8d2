"""Runs `python scripts benchmark-fit`."""

from tacit_scripts.commands import run

run("benchmark-fit")
