"""Measures the probe default-1, with a module for each question."""
