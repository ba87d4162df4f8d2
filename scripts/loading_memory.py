"""Runs `python scripts benchmark-loading`."""

from tacit_scripts.commands import run

run("benchmark-loading")
