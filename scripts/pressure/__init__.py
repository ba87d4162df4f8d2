"""The service under pressure, on loopback: overload.py, and sizes.py."""
