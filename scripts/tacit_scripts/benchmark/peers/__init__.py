"""Holds the other programs that Tacit is timed against, and the model files that they need."""
