//! The names of kernel functions, from kallsyms or `vmlinux`.

mod kallsyms;
mod running;

use crate::elf::{Elf, Function, Source, SymbolTable, build_id_in_notes};
use crate::find::{Identity, same_build_id};
use crate::{Module, ModuleId, Tracker};
use kallsyms::Kallsyms;
use std::fs;
use std::sync::OnceLock;

pub(crate) const KERNEL_PATH: &[u8] = b"[kernel.kallsyms]";

/// The build id of the kernel that is running, for the header of a recording.
pub fn running_kernel_build_id() -> Option<Vec<u8>> {
    build_id_in_notes(&fs::read("/sys/kernel/notes").ok()?, gimli::NativeEndian::default())
}

/// Whether a recording's kernel is the one that runs here. The release decides only where a build id cannot.
pub(crate) fn is_running(build_id: Option<&[u8]>, release: Option<&str>) -> bool {
    match (build_id, running_kernel_build_id()) {
        (Some(recorded), Some(running)) => same_build_id(recorded, &running),
        _ => fs::read_to_string("/proc/sys/kernel/osrelease").is_ok_and(|running| Some(running.trim()) == release),
    }
}

/// The kernel's symbols, at the addresses that they had in the recording.
#[derive(Default)]
pub(crate) struct KernelSymbols {
    core: OnceLock<Result<Core, &'static str>>,
    all: OnceLock<Option<Kallsyms>>,
}

struct Core {
    table: Table,
    /// Added to a recorded address, it gives the table's: the kernel moves at each boot.
    shift: u64,
}

enum Table {
    Running(Kallsyms),
    Saved(Kallsyms),
    Image(Box<Elf>, SymbolTable),
}

impl KernelSymbols {
    pub(crate) fn function(&self, tracker: &Tracker, module: &Module, address: u64) -> Option<Function> {
        let is_core = module.id() == ModuleId::KERNEL;
        // Made from the record of a BPF program or trampoline.
        if matches!(module.identity, Identity::Inode { device: 0, inode, .. } if inode == module.seen.start) {
            return Some(Function { start: module.seen.start, name: module.path().to_vec() });
        }
        let Core { table, shift } = self.core.get_or_init(|| Core::find(tracker)).as_ref().ok()?;
        let here = address.wrapping_add(*shift);
        // Modules and BPF programs move apart from the kernel, so only this boot's addresses are theirs.
        let in_module = |all: &Kallsyms| {
            let (function, owner) = all.function(here).filter(|_| *shift == 0)?;
            (is_core || owner == module.name().as_bytes()).then_some(function)
        };
        let in_core =
            |all: &Kallsyms| all.function(here).filter(|(_, owner)| is_core && owner.is_empty()).map(|found| found.0);
        let function = match table {
            Table::Running(core) if core.covers(here) => in_core(core),
            Table::Running(_) => in_module(self.all.get_or_init(|| Kallsyms::parse(running::all()?)).as_ref()?),
            Table::Saved(all) => in_core(all).or_else(|| in_module(all)),
            Table::Image(elf, table) => table.function(elf, here).filter(|_| is_core),
        }?;
        Some(Function { start: function.start.wrapping_sub(*shift), ..function })
    }

    /// Why there are no names, if some were asked for.
    pub(crate) fn note(&self) -> Option<&'static str> {
        self.core.get()?.as_ref().err().copied()
    }
}

impl Core {
    fn find(tracker: &Tracker) -> Result<Self, &'static str> {
        const HIDDEN: &str = "kernel functions have no names, as /proc/kallsyms hides its addresses from this user; \
            run as root, or set the sysctls kernel.kptr_restrict=0 and kernel.perf_event_paranoid=1";
        const OTHER: &str = "kernel functions have no names, as the recording was made on another kernel than this \
            one; put that kernel's vmlinux in the folder given to --symfs, or its kallsyms in perf's build-id cache";
        let (search, anchor, is_this_kernel) = (tracker.search(), tracker.kernel_anchor(), tracker.is_this_kernel());
        let id = tracker.module(ModuleId::KERNEL).build_id();
        let shifted = |table: Table| {
            let Some((symbol, recorded)) = anchor else { return Some(Self { table, shift: 0 }) };
            let own = match &table {
                Table::Running(symbols) | Table::Saved(symbols) => symbols.address_of(symbol)?,
                Table::Image(elf, _) if symbol == b"_stext" => elf.section(".text")?.address,
                Table::Image(elf, _) => elf.section(".head.text").or_else(|| elf.section(".text"))?.address,
            };
            Some(Self { table, shift: own.wrapping_sub(recorded) })
        };
        let running = || Some(Table::Running(running::core()?));
        let saved = || {
            let source = search.cached(id?, "kallsyms").iter().find_map(|path| Source::open(path))?;
            Some(Table::Saved(Kallsyms::parse(source.read(0, source.len())?)?))
        };
        let image = || {
            let elf = search.kernel_image(id.filter(|_| anchor.is_some())?)?;
            SymbolTable::full(&elf).map(|table| Table::Image(Box::new(elf), table))
        };
        (is_this_kernel.then(running).flatten().and_then(shifted))
            .or_else(|| saved().and_then(shifted))
            .or_else(|| image().and_then(shifted))
            .ok_or(if is_this_kernel { HIDDEN } else { OTHER })
    }
}
