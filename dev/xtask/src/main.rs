//! The project's chores: `cargo xtask COMMAND`.

mod abi;
mod api;
mod bench;
mod cross;
mod debian;
mod fuzz;
mod lab;
mod process;
mod release;
mod results;
mod setup;
mod test;

use anyhow::{Result, bail};
use std::process::ExitCode;

const USAGE: &str = "usage: cargo xtask COMMAND
  test [-p CRATE] [WORD…]          the tests, doc tests and examples, on this machine
  setup                            install the peers and tools that tests and benchmarks use
  abi                              check the ABI tables against C compilers, and compile for every architecture
  lab GUEST [-p CRATE] [WORD…]     the tests under a real kernel in QEMU
  skips                            fail if some test was skipped in every run so far
  api [--check]                    list the public surface of each crate in api/, or fail if a listing is stale
  fuzz                             run each fuzz target briefly, from fixed seeds
  msrv                             compile with the oldest supported Rust
  install                          install the command from git and from the packaged crates
  bench [NAME…]                    the benchmarks, beside the peers";

fn run(args: &[&str]) -> Result<()> {
    std::env::set_current_dir(process::root())?;
    match args {
        ["test", rest @ ..] => test::run(&test::Selection::parse(rest)),
        ["setup"] => setup::run(),
        ["abi"] => {
            setup::apt(&["clang-19", "gcc-hppa-linux-gnu"])?;
            abi::run(&debian::newest_headers()?)?;
            cross::check_all()
        }
        ["lab", guest, rest @ ..] => lab::run(guest, &test::Selection::parse(rest)),
        ["skips"] => results::check_skips(),
        ["api"] => api::write(),
        ["api", "--check"] => api::check(),
        ["fuzz"] => fuzz::run(),
        ["msrv"] => release::check_oldest_rust(),
        ["install"] => release::check_install(),
        ["bench", names @ ..] => bench::run(names),
        _ => bail!("{USAGE}\nguests: {}\nbenchmarks: {}", lab::names(), bench::names()),
    }
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match run(&args.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("xtask: {error:#}");
            ExitCode::FAILURE
        }
    }
}
