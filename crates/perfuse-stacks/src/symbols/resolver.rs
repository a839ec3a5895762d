//! Naming the locations of one module.

use super::doubts::Trouble;
use super::dwarf::{Dwarf, Outer, Question, Sections};
use super::folded::folded;
use super::kernel::KernelSymbols;
use super::threads::{Jobs, share_out};
use crate::carried::{CarriedModule, Digest};
use crate::demangle::{Mangling, demangle};
use crate::elf::FunctionSymbol;
use crate::find::{Lack, is_packaged};
use crate::symbol::{Declaration, Function, Symbol};
use crate::track::{Location, Module, ModuleKind, Tracker};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Fewer locations are not worth a thread, which reads for itself what several units refer to.
const LOCATIONS_FOR_A_THREAD: usize = 2000;
/// How many bytes of parsed DWARF such a thread holds on to if more locations may follow, and if none can.
const KEPT_DWARF: usize = 16 << 20;
const PASSING_DWARF: usize = 4 << 20;

/// How much is wanted beside the name of the function.
#[derive(Clone, Copy, Debug)]
pub(super) struct Detail {
    pub(super) inlines: bool,
    pub(super) lines: bool,
    /// False to leave the DWARF of packaged debug files to whoever reads the names later.
    pub(super) packaged_dwarf: bool,
    /// False if all locations come at once, so that a module's DWARF can be freed after them.
    pub(super) keeps_dwarf: bool,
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

/// A module's DWARF. Its disassembler has it too, so that nothing is parsed twice.
#[derive(Clone, Default)]
struct SharedDwarf(Arc<Mutex<Dwarf>>);

impl SharedDwarf {
    fn lock(&self) -> MutexGuard<'_, Dwarf> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A location, and the start of the unit that describes it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct InUnit {
    unit: Option<usize>,
    location: Location,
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
        self.dwarf.lock().free();
        self.trouble
    }

    fn narrowed<'a>(&self, context: Context<'a>) -> Context<'a> {
        let names = Detail { inlines: false, lines: false, ..context.detail };
        if self.names_only { Context { detail: names, ..context } } else { context }
    }

    /// Looks up some locations of the module, which are at least one.
    pub(super) fn resolve_all(&mut self, context: Context<'_>, locations: &[Location]) {
        let context = self.narrowed(context);
        let module = context.tracker.module(locations[0].module);
        context.tracker.jit_lineage(module.id()).for_each(Module::refresh_jit_table);
        self.known.reserve(locations.len().saturating_sub(self.known.len()));
        let recorded = module.carried();
        let is_new = |location: &Location| {
            !self.known.contains_key(location) && !is_enough(recorded, location.offset, module, context.detail)
        };
        let (new, mut rest): (Vec<_>, Vec<_>) = locations.iter().copied().partition(is_new);
        let has_file = matches!(module.kind(), ModuleKind::File | ModuleKind::Vdso);
        let reads_dwarf = has_file && !new.is_empty() && context.detail.reads_dwarf(module);
        let sections = reads_dwarf.then(|| self.dwarf.lock().sections(module)).flatten();
        match sections {
            Some(sections) => self.resolve_by_unit(context, &sections, new),
            None => rest.extend(new),
        }
        for location in rest {
            self.resolve(context, location);
        }
        if !context.detail.keeps_dwarf {
            self.dwarf.lock().free();
        }
    }

    /// Reads each unit once, and need not keep it.
    fn resolve_by_unit(&mut self, context: Context<'_>, sections: &Arc<Sections>, locations: Vec<Location>) {
        let module = context.tracker.module(locations[0].module);
        let unit_of = |location: Location| sections.unit_at(module.file_address(location.offset)?);
        let mut locations: Vec<_> =
            locations.into_iter().map(|location| InUnit { unit: unit_of(location), location }).collect();
        locations.sort_unstable();
        let mut units: Vec<_> = locations.chunk_by(|a, b| a.unit == b.unit).collect();
        units.sort_by_key(|unit| std::cmp::Reverse(unit.len()));

        let budget = if context.detail.keeps_dwarf { KEPT_DWARF } else { PASSING_DWARF };
        let work = |resolver: &mut Self, units: &Jobs<std::vec::IntoIter<&[InUnit]>>| {
            for &InUnit { unit, location } in units.flatten() {
                resolver.dwarf.lock().economize(unit, budget);
                resolver.resolve(context, location);
            }
        };
        let help = |units: &Jobs<_>| {
            let mut helper = Self::default();
            *helper.dwarf.lock() = Dwarf::of(Arc::clone(sections));
            work(&mut helper, units);
            helper
        };
        let threads = units.len().min(locations.len() / LOCATIONS_FOR_A_THREAD);
        for helper in share_out(units.into_iter(), threads, |units| work(self, units), help) {
            self.dwarf.lock().absorb(std::mem::take(&mut helper.dwarf.lock()));
            self.known.extend(helper.known);
            self.functions.extend(helper.functions);
            self.trouble = self.trouble.or(helper.trouble);
            self.has_named_any |= helper.has_named_any;
        }
    }

    pub(super) fn resolve(&mut self, context: Context<'_>, location: Location) -> Option<&Symbol> {
        let context = self.narrowed(context);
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

    pub(super) fn digest(&self, path: &str) -> Option<Digest> {
        self.dwarf.lock().digest(path)
    }

    fn look_up(&mut self, context: Context<'_>, module: &Module, location: Location) -> Option<Symbol> {
        let offset = location.offset;
        let recorded = module.carried();
        let carried = recorded.and_then(|recorded| recorded.symbols.get(&offset));
        if is_enough(recorded, offset, module, context.detail) {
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
        let outer = match self.dwarf.lock().frames(Question { module, address, outer, inlines: detail.inlines }) {
            Ok(frames) => return Symbol { offset, frames: frames.into() },
            Err(outer) => outer,
        };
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
            let name = if symbol.starts_with(b"_") { demangle(symbol) } else { function.name.into() };
            let generated = Function::generated(Declaration::of_symbol(symbol, name));
            Some(Symbol::plain(generated.into(), location.offset - function.start))
        });
        let no_map = Trouble::NoJitMap(module.jit.as_ref().and_then(|jit| jit.runtime));
        match found {
            None if module.jit_table().is_some_and(|table| table.is_full()) => {
                self.trouble = Some(Trouble::JitMapTooLong)
            }
            None if !self.has_named_any => self.trouble = Some(no_map),
            Some(_) if self.trouble == Some(no_map) => self.trouble = None,
            _ => {}
        }
        found
    }
}

/// Whether the recording carries all that can be known of an offset.
fn is_enough(recorded: Option<&CarriedModule>, offset: u64, module: &Module, detail: Detail) -> bool {
    let Some((recorded, symbol)) = recorded.and_then(|it| Some((it, it.symbols.get(&offset)?))) else { return false };
    let may_know_more = recorded.lacks_dwarf || module.search.has_extra_sources();
    let may_improve = module.kind() == ModuleKind::File && symbol.frames[0].file.is_none() && may_know_more;
    !(may_improve && detail.reads_dwarf(module))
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
