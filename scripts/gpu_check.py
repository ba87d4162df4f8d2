"""Runs `python scripts gpu-check`."""

from tacit_scripts.commands import run

run("gpu-check")
