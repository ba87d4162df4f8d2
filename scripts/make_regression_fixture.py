"""Runs `python scripts make-regression-fixture`."""

from tacit_scripts.commands import run

run("make-regression-fixture")
