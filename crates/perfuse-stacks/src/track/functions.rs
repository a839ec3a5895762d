//! Which function of a module an address is in.

use super::module::{Module, ModuleKind};
use super::space::Location;
use super::tracker::Tracker;
use crate::code::Code;
use crate::code::instruction::Flow;
use crate::elf::FunctionSymbol;
use std::ops::Range;

/// How far a symbol without a size is taken to reach where no unwind table says more.
const LABEL_REACH: u64 = 4096;

impl Tracker {
    /// Whether two addresses of a process are known to be in one function. It reads no names.
    #[doc(hidden)]
    pub fn same_function(&self, pid: u32, a: u64, b: u64) -> bool {
        let [a, b] = [a, b].map(|address| self.space(pid).locate(address));
        a.module == b.module && self.function_start(a).is_some_and(|start| Some(start) == self.function_start(b))
    }

    fn function_start(&self, location: Location) -> Option<u64> {
        let module = self.module(location.module);
        match module.kind() {
            ModuleKind::Jit => self
                .jit_lineage(location.module)
                .find_map(|module| Some(location.choose(&module.jit_table()?.covering(location.offset))?.start)),
            ModuleKind::File | ModuleKind::Vdso => {
                let address = module.file_address(location.offset)?;
                (module.go_table().and_then(|table| Some(table.at(address)?.start())))
                    .or_else(|| Some(module.tables().entry(module, address)?.start))
                    .or_else(|| module.function_start(address))
            }
            ModuleKind::Kernel | ModuleKind::Unknown => None,
        }
    }
}

impl Module {
    /// The offsets of the code that one entry of the unwind table covers.
    pub(crate) fn unwind_range(&self, offset: u64) -> Option<Range<u64>> {
        let address = self.file_address(offset)?;
        let entry = self.tables().entry(self, address).filter(|_| self.is_intact())?;
        Some(
            offset.checked_sub(address.checked_sub(entry.start)?)?
                ..offset.checked_add(entry.end.checked_sub(address)?)?,
        )
    }

    /// Where the sized symbol that covers a linked address starts. Cheaper than [`function`](Self::function).
    pub(crate) fn function_start(&self, address: u64) -> Option<u64> {
        self.symbol_tables().find_map(|(_, table)| table.start_of(address))
    }

    /// The function that covers a linked address.
    pub(crate) fn function(&self, address: u64) -> Option<FunctionSymbol> {
        (self.symbol_tables().find_map(|(elf, table)| table.function(elf, address)))
            .or_else(|| self.go_table()?.at(address)?.function())
            .or_else(|| self.labelled_function(address))
            .or_else(|| self.vdso_function(address))
    }

    fn labelled_function(&self, address: u64) -> Option<FunctionSymbol> {
        let label = self.symbol_tables().find_map(|(elf, table)| table.label(elf, address))?;
        // If an unwind entry starts in between, the address is in a function whose symbol has been stripped.
        let end = match self.tables().entry(self, address) {
            Some(entry) => Some(entry.end).filter(|_| entry.start <= label.start)?,
            None => label.start.saturating_add(LABEL_REACH),
        };
        (address < end).then(|| FunctionSymbol { size: label.size.min(end - label.start), ..label })
    }

    /// The vDSO's exported functions are often one jump to a function that has no symbol.
    fn vdso_function(&self, address: u64) -> Option<FunctionSymbol> {
        let elf = self.binary().filter(|_| self.kind == ModuleKind::Vdso)?;
        let Range { start, end } = self.tables().entry(self, address)?;
        let mut code = Code::of(elf)?;
        let mut target =
            |from: u64| match code.sweep(from..from.saturating_add(9)).find(|it| it.flow != Flow::Next)?.flow {
                Flow::Jump(target) => Some(target),
                _ => None,
            };
        let mut exports =
            self.symbol_tables().flat_map(|(elf, table)| table.tiny_functions(9).map(move |at| (elf, table, at)));
        let (home, table, export) = exports.find(|&(_, _, export)| target(export) == Some(start))?;
        Some(FunctionSymbol { start, size: end.checked_sub(start)?, ..table.function(home, export)? })
    }

    /// The PLT stub at a linked address, with the name of its target.
    pub(crate) fn stub(&self, address: u64) -> Option<FunctionSymbol> {
        let elf = self.binary().filter(|elf| elf.plt_at(address).is_some())?;
        self.stubs(elf).find(elf, address, |resolver| self.function(resolver))
    }
}
