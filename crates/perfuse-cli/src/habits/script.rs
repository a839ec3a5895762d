//! The flags of `perf script` that `script` does not have.

use super::{Habit, refused};

pub(super) const HABITS: &[Habit] = &[
    refused(
        "-s --script -g --gen-script -l --list --dlfilter --dlarg --list-dlfilters",
        "pipe the output of -F into your script, or use `perf script`, which reads our recordings",
    ),
    refused("-a --all-cpus", "pipe a recording in: perfuse record -a -o - | perfuse script -i -"),
    refused("--debug-mode --show-lost-events", "lost and late records are always noted on standard error"),
    refused("--per-event-dump", "use -e EVENT with -o FILE"),
    refused("--stop-bt", "use --max-stack"),
    refused("--addr-range --graph-function", "use -S FUNCTION or --through FUNCTION"),
    refused("-L --Latency", "use -F to pick the fields"),
    refused("--show-switch-events", "record with --off-cpu, which gives a sample for each wait"),
    refused(
        "--show-task-events --show-mmap-events --show-namespace-events --show-cgroup-events --show-bpf-events \
         --show-round-events --show-text-poke-events --show-kernel-path",
        "only samples are printed; `perf script` reads our recordings too",
    ),
    refused(
        "--call-trace --call-ret-trace --insn-trace --xed --max-blocks",
        "decoding instructions needs `perf script`",
    ),
    refused(
        "--guest-code --guestkallsyms --guestmodules --guestmount --guestvmlinux",
        "a guest's code is not named; record inside the guest",
    ),
    refused("--merge-callchains --no-merge-callchains", "leave it out: deferred call chains are always merged"),
];
