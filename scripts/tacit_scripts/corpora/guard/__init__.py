"""Builds the labelled checks that the guards are fitted and measured on, source by source."""
