"""Checks that Tacit computes what the reference implementations compute."""
