"""The commands that build the built-in guards and probes, and that tune an adapter."""
