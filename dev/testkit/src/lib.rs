//! The harness of the integration tests, and what they share.
//!
//! Rust's own harness cannot skip at run time, and runs tests on threads of one process, where they would disturb each
//! other's counts. Here each test runs alone, on the main thread of a process of its own, in an empty folder that is
//! removed afterwards, under a time limit. A test whose [`Need`]s are not met is skipped aloud.
//! The command line and the reports are libtest-mimic's, so `cargo test` and `cargo nextest` both work.
//!
//! ```text
//! #[testkit::workload]
//! fn toucher(args: &[String]) {
//!     testkit::FreshPages::new(args[0].parse().unwrap()).touch();
//! }
//!
//! #[testkit::test(Root, Tool("perf"))]
//! fn perf_runs_the_toucher() {
//!     testkit::run(Command::new("perf").arg("stat").args(testkit::program("toucher")).arg("100"));
//! }
//! ```

#![allow(unexpected_cfgs, reason = "`inventory::submit!` names a system that not every compiler knows")]

extern crate self as testkit;

mod figure;
pub mod http;
mod machine;
mod mock_pmu;
mod need;
pub mod perfetto;
mod programs;
mod random;
mod runner;
mod tmux;
mod work;

pub use figure::{Goal, figure};
#[doc(hidden)]
pub use inventory;
pub use machine::{
    become_nobody, cache_dir, forbid_perf, in_guest, is_root, limit, limited, mount_tracefs, nobody, pin_to_cpu,
    setrlimit, shared, unshare_mounts, which,
};
pub use mock_pmu::Machine;
pub use need::Need;
pub use programs::{Finished, Running, cc, command, finish, program, run, rustc, wait_until};
pub use random::Random;
pub use runner::{Test, Workload, main};
/// Marks `fn name()` as a test. The arguments are its [`Need`]s.
pub use testkit_macros::test;
/// Makes `fn name(args: &[String])` a program that [`program`] can start, also where there is no compiler.
pub use testkit_macros::workload;
pub use tmux::Tmux;
pub use work::{FreshPages, SPLIT_C, page_size, spin, spin_turns, split, thread_cpu_time};

/// Panics unless `value` is within `margin` of `expected`.
#[track_caller]
pub fn assert_near(what: &str, value: f64, expected: f64, margin: f64) {
    assert!((value - expected).abs() <= margin, "{what}: {value} is not within {margin} of {expected}");
}
