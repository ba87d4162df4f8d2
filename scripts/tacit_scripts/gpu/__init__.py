"""Checks parity and speed on a GPU, with only PyTorch and transformers installed."""
