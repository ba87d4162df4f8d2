"""Runs `python scripts siren-parity`."""

from tacit_scripts.commands import run

run("siren-parity")
