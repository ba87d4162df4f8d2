"""The scripts that build, measure and check Tacit. `python scripts` lists them."""
