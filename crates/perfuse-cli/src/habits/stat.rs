//! The flags of `perf stat` that `stat` does not have.

use super::{Habit, refused, usual};

pub(super) const HABITS: &[Habit] = &[
    usual("-B --big-num --scale -v --verbose --hybrid-merge"),
    refused("--no-big-num", "use -x, or --format json, whose numbers have no separators"),
    refused("--no-scale", "use --format json, and multiply `value` by `running_ns` over `enabled_ns`"),
    refused("-g --group", "put the events in braces, as in -e '{cycles,instructions}'"),
    refused("--per-core --per-socket --per-die --per-node --per-cache --per-cluster", "use -A for a row for each CPU"),
    refused("--percore-show-thread", "use -A for a row for each CPU"),
    refused("--for-each-cgroup", "use -G NAME,NAME"),
    refused("--no-merge --cputype", "name the PMU in the event, as in -e cpu_core/cycles/"),
    refused("--metric-no-group --metric-no-merge --metric-no-threshold", "a metric's events are always one weak group"),
    refused("--table", "use `perfuse bench --format json`, which has the values of every run"),
    refused("--summary --no-csv-summary", "the text and --format json have the total after the intervals"),
    refused("--interval-clear", "use -I alone, or run `perfuse stat --duration 1s` under watch"),
    refused("--log-fd", "use -o /dev/fd/N"),
    refused("--quiet", "use -o /dev/null"),
    refused("--control", "use -D, or let the program switch the count with --regions"),
    refused("-T --transaction --smi-cost --iostat", "give the events to -e, or their formula to -M"),
    refused("-b --bpf-prog --bpf-counters --bpf-attr-map", "use perf for it"),
    refused("--pfm-events", "give libpfm4's names to -e"),
];
