"""Runs `python scripts build-default-probe`."""

from tacit_scripts.commands import run

run("build-default-probe")
