//! Safe and complete Linux performance counters and sampling.

pub mod event;
pub mod measure;
pub mod sample;
