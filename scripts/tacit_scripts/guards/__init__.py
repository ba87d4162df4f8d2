"""Builds the built-in guards and probes, and tunes adapters."""
