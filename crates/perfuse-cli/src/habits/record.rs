//! The flags of `perf record` that `record` and `profile` do not have.

use super::{Habit, refused, usual};
use clap::CommandFactory;
use std::ffi::OsString;

pub(super) const HABITS: &[Habit] = &[
    usual("-T --timestamp -P --period --sample-cpu --sample-identifier --timestamp-boundary -R --raw-samples"),
    usual("-N --no-buildid-cache -B --no-buildid --buildid-mmap --no-buildid-mmap --no-bpf-event"),
    refused("-v --verbose --dry-run", "every error names its cause, and `perfuse doctor` says what works here"),
    refused("-u --uid", "name the user's processes: -p \"$(pgrep -u USER)\""),
    refused("-i --no-inherit --per-thread", "-t samples single threads, and `report --pid` picks a process afterwards"),
    refused("--all-user --user-callchains", "add :u to the events, as in -e cpu-clock:u"),
    refused("--all-kernel --kernel-callchains", "add :k to the events, as in -e cpu-clock:k"),
    refused("--group", "put the events in braces, as in -e '{cycles,instructions}'"),
    refused("-n --no-samples -s --stat --running-time", "count with `perfuse stat`, which has --per-thread"),
    refused("--overwrite --tail-synthesize", "use --flight-recorder TIME"),
    refused("--max-size", "use --switch-output SIZE with --switch-max-files, or --duration"),
    refused("--timestamp-filename", "use --switch-output signal, or put the time into -o"),
    refused("--switch-output-event", "use --switch-output signal, and send SIGUSR2"),
    refused("--control", "use -D for a delay, or --regions for what the program marks"),
    refused("--switch-events --off-cpu-thresh", "use --off-cpu, which records every wait"),
    refused("--strict-freq", "leave it out: a rate that had to be lowered is noted; -F max is the highest"),
    refused("--exclude-perf", "use --filter with a test of common_pid, or name the targets with -p"),
    refused("--all-cgroups --namespaces", "name cgroups with -G; processes in containers need no flag"),
    refused(
        "-b --branch-any -j --branch-filter",
        "record branches with `perf record`, and read them with `perfuse report -b`",
    ),
    refused(
        "-I --intr-regs --user-regs -W --weight --transaction --phys-data --data-page-size --code-page-size \
         --sample-mem-info --data-mmap",
        "record that with `perf record`, and print it with `perfuse script -F`",
    ),
    refused("-S --snapshot --aux-sample --kcore", "hardware traces need `perf record`"),
    refused(
        "--buildid-all --vmlinux --debuginfod",
        "leave it out: the recording holds the names of its functions, and `report` takes --symfs and DEBUGINFOD_URLS",
    ),
    refused("--clang-path --clang-opt --setup-filter", "events are not compiled here; use --filter on a tracepoint"),
    refused(
        "-r --realtime --threads --aio --affinity --mmap-flush --no-buffering --num-thread-synthesize --synth \
         --proc-map-timeout",
        "leave it out: one thread does nothing but empty the rings; if samples are lost, raise -m",
    ),
];

/// Rewrites `-z3` and `-z 3` as `-z=3`. The parser cannot take those, as a bare `-z` may be followed by the program.
pub(super) fn join_compression_level(words: &mut Vec<OsString>) {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let joined = |at: usize| {
        let word = words[at].to_str()?;
        let next = words.get(at + 1).and_then(|next| next.to_str()).filter(|next| is_number(next));
        let (before, level) = word.strip_prefix('-')?.split_once('z').unwrap_or(("-", ""));
        let is_short = before.chars().all(|flag| "agdq".contains(flag));
        match next {
            _ if is_short && is_number(level) => Some((at..at + 1, format!("-{before}z={level}"))),
            Some(level) if word == "-z" || word == "--compression-level" => Some((at..at + 2, format!("-z={level}"))),
            _ => None,
        }
    };
    let ours = words.iter().take_while(|word| *word != "--").count();
    if let Some((place, word)) = (2..ours).find_map(joined).filter(|(place, _)| !has_program(&words[..place.start])) {
        words.splice(place, [word.into()]);
    }
}

/// Whether the program's own words have begun.
fn has_program(words: &[OsString]) -> bool {
    let name = words[1].to_string_lossy();
    let parser = crate::Command::command().mut_subcommand(name, |command| super::table::accept(command, HABITS));
    let matches = parser.ignore_errors(true).try_get_matches_from(words).unwrap_or_default();
    matches.subcommand().is_some_and(|(_, flags)| flags.contains_id("program"))
}
