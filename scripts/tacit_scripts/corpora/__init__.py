"""Loaders that turn public data into labelled records, for fitting and measuring probes."""
