//! Integration tests of `perfuse-cli`.

mod annotate;
mod bench;
mod common;
mod doctor;
mod habits;
mod install;
mod lab;
mod languages;
mod list;
mod pmu;
mod producer;
mod record;
mod report;
mod script;
mod serve;
mod stacks;
mod stat;
mod top;
mod viewer;

fn main() -> std::process::ExitCode {
    testkit::main()
}
