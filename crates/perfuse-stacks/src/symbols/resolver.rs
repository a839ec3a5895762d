//! Naming the locations of one module.

use super::demangle::demangle;
use super::dwarf::Dwarf;
use super::notes::Doubt;
use super::{Frame, Symbol};
use crate::find::is_packaged;
use crate::kernel::KernelSymbols;
use crate::{Location, Module, ModuleKind, Tracker};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Forks of forks inherit JIT code through this many generations.
const ANCESTORS: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) tracker: &'a Tracker,
    pub(super) kernel: &'a KernelSymbols,
    pub(super) inlines: bool,
    pub(super) lines: bool,
    /// Whether to leave the DWARF of packaged debug files to whoever reads the names later.
    pub(super) is_export: bool,
}

impl Context<'_> {
    pub(super) fn reads_dwarf(&self, module: &Module) -> bool {
        (self.inlines || self.lines) && !(self.is_export && module.debug_file().is_some_and(is_packaged))
    }
}

#[derive(Default)]
pub(super) struct Resolver {
    pub(super) known: FxHashMap<(u64, u32), Option<Symbol>>,
    /// Demangled names by the start of their function.
    names: FxHashMap<u64, Arc<str>>,
    dwarf: Option<Option<Box<Dwarf>>>,
    pub(super) doubt: Option<Doubt>,
    pub(super) has_named_any: bool,
}

impl Resolver {
    pub(super) fn resolve(&mut self, context: Context<'_>, location: Location) -> Option<&Symbol> {
        let (module, key) = (context.tracker.module(location.module), (location.offset, location.version));
        // A live runtime may list a function after we have seen it run.
        let may_appear = module.kind() == ModuleKind::Jit && module.search.is_live;
        if self.known.get(&key).is_none_or(|known| known.is_none() && may_appear) {
            let symbol = self.look_up(context, module, location);
            self.has_named_any |= symbol.is_some();
            self.known.insert(key, symbol.map(|symbol| symbol.reduced(context.inlines, context.lines)));
        }
        self.known.get(&key)?.as_ref()
    }

    fn look_up(&mut self, context: Context<'_>, module: &Module, location: Location) -> Option<Symbol> {
        let offset = location.offset;
        let recorded = module.search.carried.as_ref().and_then(|carried| carried.module(module));
        let carried = recorded.and_then(|recorded| recorded.symbols.get(&offset));
        let may_improve = |symbol: &Symbol| {
            let may_know_more =
                recorded.is_some_and(|recorded| recorded.lacks_dwarf) || module.search.has_extra_sources();
            module.kind() == ModuleKind::File
                && symbol.frames[0].file.is_none()
                && may_know_more
                && context.reads_dwarf(module)
        };
        if carried.is_some_and(|symbol| !may_improve(symbol)) {
            return carried.cloned();
        }
        let found = match module.kind() {
            ModuleKind::File | ModuleKind::Vdso => self.in_file(context, module, offset),
            ModuleKind::Kernel => context.kernel.function(context.tracker, module, offset).map(|function| {
                let name = self.names.entry(function.start).or_insert_with(|| demangle(&function.name));
                Symbol::plain(Arc::clone(name), offset.wrapping_sub(function.start))
            }),
            ModuleKind::Jit => self.in_jit_code(context.tracker, module, location),
            ModuleKind::Unknown => None,
        };
        found.filter(|found| found.frames[0].file.is_some() || carried.is_none()).or_else(|| carried.cloned())
    }

    fn in_file(&mut self, context: Context<'_>, module: &Module, offset: u64) -> Option<Symbol> {
        let address = module.file_address(offset)?;
        if let Some(stub) = module.stub(address) {
            return Some(Symbol::plain(format!("{}@plt", demangle(&stub.name)).into(), address - stub.start));
        }
        let known = module.function_start(address).and_then(|start| Some((start, Arc::clone(self.names.get(&start)?))));
        let (start, name) = match known {
            Some(known) => known,
            None => {
                let function = module.function(address);
                // Checked after reading, so that what was read is known to be from the file that was mapped.
                if [module.binary(), module.debug_file()].into_iter().flatten().any(|elf| !elf.source.is_intact()) {
                    self.doubt = Some(Doubt::Overwritten);
                    return None;
                }
                let function = function?;
                (
                    function.start,
                    Arc::clone(self.names.entry(function.start).or_insert_with(|| demangle(&function.name))),
                )
            }
        };
        let mut symbol = Symbol::plain(name, address.wrapping_sub(start));
        if context.reads_dwarf(module) {
            if let Some(dwarf) = self.dwarf.get_or_insert_with(|| Dwarf::load(module).map(Box::new)) {
                symbol.frames = dwarf.frames(module, address, symbol.name(), context.inlines).into();
            } else if let Some(function) = module.go_table().and_then(|table| table.at(address))
                && let Some((file, line)) = function.file_and_line()
            {
                let file = Some(String::from_utf8_lossy(file).into());
                symbol.frames[0] = Frame { name: Arc::clone(symbol.name()), file, line: Some(line) };
            }
        }
        Some(symbol)
    }

    fn in_jit_code(&mut self, tracker: &Tracker, module: &Module, location: Location) -> Option<Symbol> {
        let found = lineage(tracker, module).find_map(|module| {
            let table = module.jit_table(false)?;
            let all = table.covering(location.offset);
            let function = *all.get((location.version as usize).wrapping_sub(1)).or(all.last())?;
            if function.time == 0 && all.iter().any(|other| other.name != function.name) {
                self.doubt = Some(Doubt::JitAddressReused);
            }
            let is_mangled = function.name.starts_with('_');
            let name = if is_mangled { demangle(function.name.as_bytes()) } else { Arc::clone(&function.name) };
            Some(Symbol::plain(name, location.offset - function.start))
        });
        let hint = Doubt::NoJitMap(module.jit.as_ref().and_then(|jit| jit.runtime));
        match found {
            None if !self.has_named_any => self.doubt = Some(hint),
            Some(_) if self.doubt == Some(hint) => self.doubt = None,
            _ => {}
        }
        found
    }
}

/// A JIT module, then those that it has inherited code from.
pub(super) fn lineage<'a>(tracker: &'a Tracker, module: &'a Module) -> impl Iterator<Item = &'a Module> {
    std::iter::successors(Some(module), |module| Some(tracker.module(module.jit.as_ref()?.parent?))).take(ANCESTORS)
}
