"""Measures what the guards catch and stop."""
