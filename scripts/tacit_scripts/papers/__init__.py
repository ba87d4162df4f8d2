"""The experiments of TACIT, SafeKeep and SLIP, on Tacit's own engine."""
