//! The real binary, driven as users drive it, on tiny backbones. Nothing here leaves loopback.

mod backbones;
mod coding_agents;
mod probes;
mod research;
mod service;
mod support;
mod verdicts;
