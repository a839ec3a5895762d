//! The flags of `perf report` that `report` does not have.

use super::{Habit, refused, usual};

/// Those that `perf script` has too.
pub(super) const OF_READERS: &[Habit] = &[
    usual("-f --force --demangle --demangle-kernel"),
    refused("-v --verbose", "the notes say what is missing, and `perfuse script` prints addresses"),
    refused("-I --show-info", "--header prints the whole header"),
    refused("-D --dump-raw-trace --dump-unsorted-raw-trace --disable-order", "only perf prints raw records"),
    refused(
        "-k --vmlinux --kallsyms --ignore-vmlinux",
        "put the kernel's files under a folder, and name it with --symfs",
    ),
    refused("--no-demangle --no-demangle-kernel", "names are always demangled; `nm` shows them as they are linked"),
    refused("--full-source-path", "`report --sort srcfile` shows whole paths"),
    refused("--switch-on --switch-off --show-on-off-events", "use --time, or record with --regions"),
    refused("--itrace --stitch-lbr", "let `perf inject --itrace` make samples of a hardware trace first"),
    refused("--addr2line --unwind-style", "leave it out: debug info and stacks are read without other programs"),
];

pub(super) const HABITS: &[Habit] = &[
    usual("--stdio -n --show-nr-samples --skip-empty"),
    refused("--gtk --stdio2 --samples", "use --tui, or -o report.html for a page to explore"),
    refused("-F --fields -t --field-separator --show-total-period", "--format csv and json have all the columns"),
    refused("-w --column-widths --stdio-color --pretty --ns", "leave it out, or lay out --format csv as you like"),
    refused("-p --parent -x --exclude-other", "--through FUNCTION keeps the samples with it in their stack"),
    refused("--ignore-callees", "--callers FUNCTION merges all calls of it"),
    refused("--symbol-filter", "use -S FUNCTION, whose path and parameters may be left out"),
    refused("-U --hide-unresolved", "pick the binaries that have symbols with -d"),
    refused("--max-stack", "--no-children reads no stacks, and `perfuse script` has --max-stack"),
    refused("--percentage", "shares are always of the samples that pass the filters, as with `relative`"),
    refused("-T --threads --tasks", "use --sort pid,tid,comm"),
    refused("--mmaps --show-cpu-utilization -m --modules", "use --sort dso"),
    refused("--stats --stat", "--format json has the number of samples of each event, and of lost records"),
    refused("--group --no-group --group-sort-idx --show-ref-call-graph", "each event has a table; -e picks one"),
    refused("--socket-filter", "name the socket's CPUs with -C"),
    refused("--time-quantum", "--time picks a range, and -o report.html has a timeline"),
    refused("--parallelism", "record with --off-cpu, and use --weight wall"),
    refused("--raw-trace", "`perfuse script` prints the fields of tracepoints"),
    refused("--mem-mode", "`perfuse script -F +addr,+data_src,+weight` prints memory samples"),
    refused("--branch-history --total-cycles --no-branch-stack", "-b counts branches, and without it samples count"),
    refused(
        "-M --disassembler-style --asm-raw --source --objdump --prefix --prefix-strip --percent-type",
        "use `perfuse annotate`",
    ),
];
