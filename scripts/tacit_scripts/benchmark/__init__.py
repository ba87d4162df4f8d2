"""Measurements of speed and memory, most of them beside a peer in the same run."""
