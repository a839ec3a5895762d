//! Integration tests of `perfuse-bench`.

mod baselines;
mod runs;

use perfuse_bench::{Benchmark, CommandLine};

fn benchmark(commands: &[&str]) -> Benchmark {
    Benchmark::new(commands.iter().map(|text| CommandLine::parse(text).unwrap()))
}

fn main() -> std::process::ExitCode {
    testkit::main()
}
