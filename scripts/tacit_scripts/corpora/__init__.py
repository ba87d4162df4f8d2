"""Turns public data into labelled records, for fitting and measuring probes."""
