"""Measurements of what the guards catch and stop."""
