"""Runs `python scripts measure-default-probe`."""

from tacit_scripts.commands import run

run("measure-default-probe")
