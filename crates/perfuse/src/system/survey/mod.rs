//! What profilers and `stat` ask of the system, and a counter never does.

mod cpus;
mod kernel;
mod memory;
mod processes;

pub use cpus::{cpu_descriptions, cpu_model};
pub use kernel::{KernelModule, kernel_modules, kernel_text};
pub use memory::{
    BlockedThread, CodeMapping, code_mappings, peak_memory, private_memory, ring_memory_in_use, total_memory,
};
pub use processes::{command_line, descendants, may_trace, processes, signal_set};
