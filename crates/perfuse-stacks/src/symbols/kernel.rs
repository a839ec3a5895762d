//! The names of kernel functions, from kallsyms or `vmlinux`.

use crate::elf::{Elf, FunctionSymbol, SymbolTable};
use crate::files::Opened;
use crate::kernel::{Kallsyms, running};
use crate::track::{Module, ModuleId, Tracker};
use perfuse_records::doubt::{Doubt, Kind};
use std::sync::OnceLock;

/// The kernel's symbols, at the addresses that they had in the recording.
#[derive(Default)]
pub(super) struct KernelSymbols {
    core: OnceLock<Result<Core, Kind>>,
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
    pub(super) fn function(&self, tracker: &Tracker, module: &Module, address: u64) -> Option<FunctionSymbol> {
        let is_core = module.id() == ModuleId::KERNEL;
        if let Some(code) = module.kernel_symbol() {
            return Some(FunctionSymbol::new(code.start, code.end - code.start, module.path().to_vec()));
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
        Some(FunctionSymbol { start: function.start.wrapping_sub(*shift), ..function })
    }

    /// Why there are no names, if some were asked for.
    pub(super) fn doubt(&self) -> Option<Doubt> {
        self.core.get()?.as_ref().err().map(|&kind| Doubt::new(kind))
    }
}

impl Core {
    fn find(tracker: &Tracker) -> Result<Self, Kind> {
        let search = tracker.search();
        let anchor = tracker.kernel_anchor();
        let is_this_kernel = tracker.is_this_kernel();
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
            let copy = search.cached(id?, "kallsyms").iter().find_map(|path| Opened::new(path))?;
            Some(Table::Saved(Kallsyms::parse(copy.read_all(u32::MAX.into())?)?))
        };
        let image = || {
            let elf = search.kernel_image(id.filter(|_| anchor.is_some())?)?;
            SymbolTable::full(&elf).map(|table| Table::Image(Box::new(elf), table))
        };
        (is_this_kernel.then(running).flatten().and_then(shifted))
            .or_else(|| saved().and_then(shifted))
            .or_else(|| image().and_then(shifted))
            .ok_or(if is_this_kernel { Kind::KERNEL_NAMES_HIDDEN } else { Kind::OTHER_KERNEL })
    }
}
