"""Runs `python scripts parity`."""

from tacit_scripts.commands import run

run("parity")
