//! The `perfuse` command: flags in, text out. The work is done by the libraries.

mod annotate;
mod bench;
mod diff;
mod doctor;
mod doubts;
mod events;
mod failure;
mod habits;
mod launch;
mod list;
mod manual;
mod output;
mod producer;
mod profile;
mod record;
mod report;
mod script;
mod serve;
mod stat;
mod target;
mod top;
mod tui;
mod units;

use clap::Parser;
use std::ffi::OsString;
use std::process::ExitCode;

/// Counts, profiles and benchmarks Linux programs, and reads perf.data files
#[derive(Debug, Parser)]
#[command(name = "perfuse", version, propagate_version = true)]
enum Command {
    /// Record a program, print its hottest functions and write a flame graph
    Profile(profile::Args),
    /// Show the hottest functions live, in the terminal
    Top(top::Args),
    /// Count events
    Stat(stat::Args),
    /// Sample a program, with call stacks, into a perf.data file
    Record(record::Args),
    /// Show a recording as a table, or convert it for a viewer
    Report(report::Args),
    /// Show a function's source and instructions with their samples
    Annotate(annotate::Args),
    /// Print a recording sample by sample
    Script(script::Args),
    /// Compare two recordings
    Diff(diff::Args),
    /// Compare commands, with statistics
    Bench(bench::Args),
    /// List the events that this machine has
    List(list::Args),
    /// Say what works here, what does not, and the cure
    Doctor(doctor::Args),
    /// Serve profiles and metrics over HTTP, for pprof, Parca, Pyroscope and Prometheus
    Serve(serve::Args),
    /// Serve Perfetto's linux.perf data source
    Producer(producer::Args),
    /// Print completions for a shell
    Completions(manual::CompletionsArgs),
    /// Write the man pages
    Man(manual::ManArgs),
}

impl Command {
    /// Parses a well-formed `stat` or `record` without describing the other commands to clap, which would be a good part
    /// of their time on a short program. Help and mistakes are left to the whole parser.
    fn parse_quickly(words: &[OsString]) -> Option<Self> {
        fn alone<A: clap::Args>(words: &[OsString]) -> Option<A> {
            let parser = A::augment_args(clap::Command::new("perfuse"));
            A::from_arg_matches(&parser.try_get_matches_from(&words[1..]).ok()?).ok()
        }
        match words.get(1)?.to_str()? {
            "stat" => alone(words).map(Self::Stat),
            "record" => alone(words).map(Self::Record),
            _ => None,
        }
    }
}

fn main() -> ExitCode {
    let words = habits::words();
    let result = match Command::parse_quickly(&words).unwrap_or_else(|| habits::parse(words)) {
        Command::Profile(args) => profile::run(args),
        Command::Top(args) => top::run(args),
        Command::Stat(args) => stat::run(args),
        Command::Record(args) => record::run(args),
        Command::Report(args) => report::run(args),
        Command::Annotate(args) => annotate::run(args),
        Command::Script(args) => script::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Bench(args) => bench::run(args),
        Command::List(args) => list::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Producer(args) => producer::run(args),
        Command::Completions(args) => manual::completions(args),
        Command::Man(args) => manual::man(args),
    };
    result.unwrap_or_else(failure::Failure::report)
}
