//! The frames of Python, Java and JavaScript, against the real runtimes.

mod java;
mod javascript;
mod python;
mod stacks;
