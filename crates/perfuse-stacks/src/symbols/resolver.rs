//! Naming the locations of one module.

use super::doubts::Trouble;
use super::dwarf::{Dwarf, Outer};
use super::folded::folded;
use super::kernel::KernelSymbols;
use crate::carried::{CarriedModule, Digest};
use crate::demangle::{Mangling, demangle};
use crate::elf::FunctionSymbol;
use crate::find::{Lack, is_packaged};
use crate::symbol::{Declaration, Function, Symbol};
use crate::track::{Location, Module, ModuleKind, Tracker};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// How much is wanted beside the name of the function.
#[derive(Clone, Copy, Debug)]
pub(super) struct Detail {
    pub(super) inlines: bool,
    pub(super) lines: bool,
    /// False to leave the DWARF of packaged debug files to whoever reads the names later.
    pub(super) packaged_dwarf: bool,
}

impl Detail {
    fn reads_dwarf(self, module: &Module) -> bool {
        (self.inlines || self.lines) && (self.packaged_dwarf || !module.debug_file().is_some_and(is_packaged))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) tracker: &'a Tracker,
    pub(super) kernel: &'a KernelSymbols,
    pub(super) detail: Detail,
}

/// A module's DWARF, once it has been looked for. Its disassembler has it too, so that nothing is parsed twice.
#[derive(Clone, Default)]
struct SharedDwarf(Arc<Mutex<Option<Option<Box<Dwarf>>>>>);

impl SharedDwarf {
    fn lock(&self) -> MutexGuard<'_, Option<Option<Box<Dwarf>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
pub(super) struct Resolver {
    known: FxHashMap<Location, Option<Symbol>>,
    /// By their linked addresses.
    functions: FxHashMap<u64, Arc<Function>>,
    dwarf: SharedDwarf,
    /// Whether names are all that is wanted of this module.
    pub(super) names_only: bool,
    pub(super) trouble: Option<Trouble>,
    pub(super) has_named_any: bool,
}

impl Resolver {
    /// One that knows nothing yet but this one's DWARF.
    pub(super) fn sharing_dwarf(&self) -> Self {
        Self { dwarf: self.dwarf.clone(), ..Self::default() }
    }

    /// Frees the DWARF for all that share it.
    pub(super) fn release(self) -> Option<Trouble> {
        *self.dwarf.lock() = None;
        self.trouble
    }

    pub(super) fn resolve(&mut self, mut context: Context<'_>, location: Location) -> Option<&Symbol> {
        if self.names_only {
            context.detail = Detail { inlines: false, lines: false, ..context.detail };
        }
        let module = context.tracker.module(location.module);
        // A live runtime may list a function after we have seen it run.
        let may_appear = module.kind() == ModuleKind::Jit && module.search.is_live();
        if self.known.get(&location).is_none_or(|known| known.is_none() && may_appear) {
            let symbol = self.look_up(context, module, location);
            self.has_named_any |= symbol.is_some();
            let Detail { inlines, lines, .. } = context.detail;
            self.known.insert(location, symbol.map(|symbol| symbol.reduced(inlines, lines)));
        }
        self.known.get(&location)?.as_ref()
    }

    pub(super) fn digest(&mut self, module: &Module, path: &str) -> Option<Digest> {
        self.dwarf.lock().as_mut()?.as_mut()?.digest(module, path)
    }

    fn look_up(&mut self, context: Context<'_>, module: &Module, location: Location) -> Option<Symbol> {
        let offset = location.offset;
        let recorded = module.carried();
        let carried = recorded.and_then(|recorded| recorded.symbols.get(&offset));
        let may_improve = |symbol: &Symbol| {
            let may_know_more =
                recorded.is_some_and(|recorded| recorded.lacks_dwarf) || module.search.has_extra_sources();
            module.kind() == ModuleKind::File
                && symbol.frames[0].file.is_none()
                && may_know_more
                && context.detail.reads_dwarf(module)
        };
        if carried.is_some_and(|symbol| !may_improve(symbol)) {
            return carried.cloned();
        }
        let found = match module.kind() {
            ModuleKind::File | ModuleKind::Vdso => self.in_file(context.detail, module, offset),
            ModuleKind::Kernel => self.in_kernel(context, module, offset),
            ModuleKind::Jit => self.in_jit_code(context.tracker, module, location),
            ModuleKind::Unknown => None,
        };
        if found.is_none() && carried.is_none() {
            self.trouble = lack(module, recorded).map(Trouble::Lack).or(self.trouble);
        }
        found.filter(|found| found.frames[0].file.is_some() || carried.is_none()).or_else(|| carried.cloned())
    }

    fn in_kernel(&mut self, context: Context<'_>, module: &Module, address: u64) -> Option<Symbol> {
        let found = context.kernel.function(context.tracker, module, address)?;
        let function = self.functions.entry(found.start).or_insert_with(|| function(&found, found.start).into());
        Some(Symbol::plain(Arc::clone(function), address.wrapping_sub(found.start)))
    }

    pub(super) fn in_file(&mut self, detail: Detail, module: &Module, offset: u64) -> Option<Symbol> {
        let address = module.file_address(offset)?;
        if let Some(start) = module.function_start(address)
            && let Some(function) = self.functions.get(&start).cloned()
        {
            return Some(self.symbol(detail, module, address, start, Outer::Known(function)));
        }
        let symbol = self.in_new_function(detail, module, offset, address);
        // Checked after reading, so that what was read is known to be from the file that was mapped.
        if !module.is_intact() {
            self.trouble = Some(Trouble::Lack(Lack::Overwritten));
            self.functions.clear();
            return None;
        }
        symbol
    }

    fn in_new_function(&mut self, detail: Detail, module: &Module, offset: u64, address: u64) -> Option<Symbol> {
        let offset_of = |start: u64| offset.wrapping_sub(address.wrapping_sub(start));
        if let Some(stub) = module.stub(address) {
            let declaration = Declaration::named(format!("{}@plt", demangle(&stub.name)).into());
            let function = Function::code(offset_of(stub.start), stub.size, declaration);
            return Some(Symbol::plain(function.into(), address.wrapping_sub(stub.start)));
        }
        let found = module.function(address)?;
        let outer = match self.functions.get(&found.start) {
            Some(known) => Outer::Known(Arc::clone(known)),
            None => Outer::New { function: function(&found, offset_of(found.start)).into(), symbol: &found.name },
        };
        let symbol = self.symbol(detail, module, address, found.start, outer);
        self.functions.insert(found.start, Arc::clone(symbol.function()));
        Some(symbol)
    }

    /// With the inlined functions and the lines that are wanted.
    fn symbol(&mut self, detail: Detail, module: &Module, address: u64, start: u64, outer: Outer<'_>) -> Symbol {
        let offset = address.wrapping_sub(start);
        if !detail.reads_dwarf(module) {
            return Symbol::plain(outer.into_function(), offset);
        }
        if let Some(dwarf) = self.dwarf.lock().get_or_insert_with(|| Dwarf::load(module).map(Box::new)) {
            return Symbol { offset, frames: dwarf.frames(module, address, outer, detail.inlines).into() };
        }
        let mut symbol = Symbol::plain(outer.into_function(), offset);
        if let Some(function) = module.go_table().and_then(|table| table.at(address))
            && let Some((file, line)) = function.file_and_line()
        {
            symbol.frames[0].file = Some(String::from_utf8_lossy(file).into());
            symbol.frames[0].line = Some(line);
        }
        symbol
    }

    fn in_jit_code(&mut self, tracker: &Tracker, module: &Module, location: Location) -> Option<Symbol> {
        let found = tracker.jit_lineage(module.id()).find_map(|module| {
            let table = module.jit_table()?;
            let all = table.covering(location.offset);
            let function = location.choose(&all)?;
            if function.time == 0 && all.iter().any(|other| other.name != function.name) {
                self.trouble = Some(Trouble::JitAddressReused);
            }
            let symbol = function.name.as_bytes();
            let name = if symbol.starts_with(b"_") { demangle(symbol) } else { Arc::clone(&function.name) };
            let generated = Function::generated(Declaration::of_symbol(symbol, name));
            Some(Symbol::plain(generated.into(), location.offset - function.start))
        });
        let no_map = Trouble::NoJitMap(module.jit.as_ref().and_then(|jit| jit.runtime));
        match found {
            None if !self.has_named_any => self.trouble = Some(no_map),
            Some(_) if self.trouble == Some(no_map) => self.trouble = None,
            _ => {}
        }
        found
    }
}

/// What the symbol table says of a function that starts at this offset.
fn function(symbol: &FunctionSymbol, start: u64) -> Function {
    let mut declaration = Declaration::of_symbol(&symbol.name, demangle(&symbol.name));
    // rustc, and a compiler that optimizes at link time, name a unit of their own making there.
    let is_rust = matches!(Mangling::of(&symbol.name), Mangling::Rust | Mangling::LegacyRust);
    let file = symbol.file.as_ref().filter(|file| !is_rust && !file.is_empty() && !file.starts_with(b"<"));
    declaration.file = file.map(|file| String::from_utf8_lossy(file).into());
    Function { folded: folded(symbol, &declaration.name), ..Function::code(start, symbol.size, declaration) }
}

/// Why a location has no name, if it is for want of the file. What the recorder could not name with the file in hand
/// is not.
fn lack(module: &Module, recorded: Option<&CarriedModule>) -> Option<Lack> {
    let lack = module.lack()?;
    match recorded {
        Some(recorded) if recorded.was_overwritten => Some(Lack::Overwritten),
        Some(recorded) if recorded.had_file || !recorded.symbols.is_empty() => None,
        _ => Some(lack),
    }
}
