"""Runs `python scripts load-test`."""

from tacit_scripts.commands import run

run("load-test")
