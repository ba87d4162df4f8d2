"""Measures speed and memory, mostly beside a peer in the same run."""
