//! From a trajectory to a verdict and a decision.

mod agreement;
mod guard;
mod policy;
mod scoring;
mod steps;
mod tools;
mod unsure;
