"""Checks the message readers against every type in the providers' SDKs."""
