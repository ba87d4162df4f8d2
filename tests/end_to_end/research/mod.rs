//! Importing data, extracting features, and fitting and measuring probes.

mod adapting;
mod auditing;
mod concepts;
mod evaluating;
mod exporting;
mod extracting;
mod fitting;
mod importing;
mod pairs;
mod readouts;
mod tables;
