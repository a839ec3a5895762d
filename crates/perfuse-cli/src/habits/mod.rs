//! Reads the command line as people type it who know perf and hyperfine. Each command has one table of their flags.

mod annotate;
mod bench;
mod record;
mod report;
mod script;
mod stat;
mod table;
mod top;

use crate::Command;
use clap::{CommandFactory, FromArgMatches};
use std::ffi::OsString;
use table::{Habit, refused, usual};

const COMMANDS: &[Habit] = &[
    refused("trace ftrace", "record the tracepoints, as with -e 'syscalls:*', and print them with `perfuse script`"),
    refused("probe", "name the probe as an event, such as -e uprobe:PATH:SYMBOL or -e kprobe:SYMBOL"),
    refused(
        "sched lock timechart",
        "use `perfuse record --off-cpu`, and `perfuse report --weight off-cpu` or --wakers",
    ),
    refused("evlist buildid-list", "use `perfuse report --header-only`"),
    refused("archive buildid-cache inject", "a recording holds the names of its functions, so copy it as it is"),
    refused("data", "use `perfuse report --format`, or `perfuse script`"),
    refused("mem c2c kmem kvm kwork iostat daemon config kallsyms", "use perf for it"),
    refused("test", "use `perfuse doctor`"),
    refused("version", "use `perfuse --version`"),
];

fn tables(command: &str) -> &'static [&'static [Habit]] {
    match command {
        "record" | "profile" => &[record::HABITS],
        "report" => &[report::HABITS, report::OF_READERS],
        "annotate" => &[annotate::HABITS, report::OF_READERS],
        "script" => &[script::HABITS, report::OF_READERS],
        "top" => &[top::HABITS, record::HABITS],
        "stat" => &[stat::HABITS],
        "bench" => &[bench::HABITS],
        _ => &[COMMANDS],
    }
}

/// Parses the whole command line, or exits with help or with status 2.
pub(crate) fn parse(words: Vec<OsString>) -> Command {
    let name = words.get(1).and_then(|word| word.to_str()).unwrap_or_default();
    let tables = tables(name);
    let mut parser = Command::command();
    if parser.find_subcommand(name).is_some() {
        let accept = |command| tables.iter().fold(command, |command, habits| table::accept(command, habits));
        parser = parser.mut_subcommand(name, accept);
    }
    let parsed = parser
        .try_get_matches_from_mut(words)
        .and_then(|matches| Command::from_arg_matches(&matches).map_err(|error| error.format(&mut parser)));
    parsed.unwrap_or_else(|error| tables.iter().fold(error, |error, habits| table::explain(error, habits)).exit())
}

/// The words of the command line, in spellings that the parser knows.
pub(crate) fn words() -> Vec<OsString> {
    let mut words: Vec<_> = std::env::args_os().collect();
    if words.get(1).is_some_and(|name| name == "record" || name == "profile") {
        record::join_compression_level(&mut words);
    }
    words
}
