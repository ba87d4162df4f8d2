"""Tests the service under load, on loopback."""
