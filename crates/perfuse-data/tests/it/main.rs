//! Integration tests of `perfuse-data`.

mod bad_input;
mod common;
mod corpus;
mod order;
mod properties;
mod with_perf;
mod writer;

fn main() -> std::process::ExitCode {
    testkit::main()
}
