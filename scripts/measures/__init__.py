"""What measure_guard.py measures, one module to a question."""
