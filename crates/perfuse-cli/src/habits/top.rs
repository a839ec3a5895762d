//! The flags of `perf top` that `top` does not have, where the table of `record` has no answer that fits.

use super::{Habit, refused, usual};

pub(super) const HABITS: &[Habit] = &[
    usual("--tui --no-children --demangle-kernel --force"),
    refused("--stdio -E --entries", "`perfuse profile --duration TIME` prints a table"),
    refused("-z --zero", "make --window as short as --delay"),
    refused("--overwrite", "leave it out: the last seconds are always kept, for the key s"),
    refused("--comms --dsos --symbols --sym-annotate", "search with the key /, or pick a thread with the key 4"),
    refused("-K --hide_kernel_symbols", "add :u to the event, as in -e cpu-clock:u"),
    refused("-U --hide_user_symbols", "add :k to the event, as in -e cpu-clock:k"),
    refused("--percent-limit -f --count-filter", "leave it out: the lightest functions come last"),
    refused(
        "-M --disassembler-style --asm-raw --source --objdump --prefix --prefix-strip",
        "leave it out: the keys 5 and 6 show source and instructions without other programs",
    ),
    refused(
        "-s --sort --fields --hierarchy -n --show-nr-samples --show-total-period -w --column-widths --percentage \
         --group-sort-idx --ignore-callees --max-stack --raw-trace -D --dump-symtab -k --kallsyms --ignore-vmlinux \
         --switch-on --switch-off --show-on-off-events --stitch-lbr",
        "save with the key s, and read that with `perfuse report` or `perf report`",
    ),
];
