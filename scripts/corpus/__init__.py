"""Public data as labelled records, for the scripts that fit and measure probes."""
