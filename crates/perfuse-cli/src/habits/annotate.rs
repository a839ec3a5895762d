//! The flags of `perf annotate` that `annotate` does not have.

use super::{Habit, refused, usual};

pub(super) const HABITS: &[Habit] = &[
    usual("--stdio --stdio2 --source -l --print-line --skip-missing --skip-empty"),
    refused("--tui --gtk", "use `perfuse report --tui`"),
    refused("-M --disassembler-style", "x86 is written in AT&T's syntax; `perf annotate` reads our recordings"),
    refused("--objdump --asm-raw --no-asm-raw", "leave it out: instructions are decoded without other programs"),
    refused("--prefix --prefix-strip", "source is read at the path that it was built from; put a link there"),
    refused(
        "-n --show-nr-samples --show-total-period -P --full-paths --no-source",
        "--format json has the samples, weights and paths of all lines and instructions",
    ),
    refused("--percent-type", "shares are of the function, by period; --weight samples counts hits"),
    refused("--percent-limit", "--limit sets the number of functions"),
    refused("--group", "one event is shown; -e picks it"),
    refused("--stdio-color", "leave it out: the text has no colour"),
    refused("-m --modules", "the kernel's code is not read; `perf annotate` reads our recordings"),
    refused("--data-type --type-stat --insn-stat --code-with-type", "use `perf annotate`, which reads our recordings"),
];
