"""This package builds, measures and checks Tacit. `python scripts` lists its commands."""
