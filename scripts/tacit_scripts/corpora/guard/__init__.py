"""The labelled checks that the guards are fitted and measured on, with a module for each source."""
