"""Times `tacit fit` on a table of short texts, as a researcher would run it."""
