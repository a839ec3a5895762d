//! Naming the locations of all modules.

use super::disassembler::Disassembler;
use super::doubts::{self, Trouble};
use super::kernel::KernelSymbols;
use super::resolver::{Context, Detail, Resolver};
use super::source::SourceFile;
use super::threads::{Jobs, share_out};
use crate::symbol::Symbol;
use crate::track::{Location, ModuleId, ModuleKind, Tracker};
use perfuse_records::doubt::Doubt;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::fmt;
use std::ops::Range;

/// Names locations, each once. Use one symbolizer with one [`Tracker`].
///
/// A name is given only by a symbol that covers the location, from a file that is known to be the one that ran.
pub struct Symbolizer {
    resolvers: FxHashMap<ModuleId, Resolver>,
    /// What was wrong with modules that have been released.
    past_troubles: FxHashMap<ModuleId, Trouble>,
    kernel: KernelSymbols,
    detail: Detail,
}

impl Symbolizer {
    /// A symbolizer that gives inlined functions and source lines. With both turned off it reads no DWARF.
    pub fn new() -> Self {
        Self::with(Detail { inlines: true, lines: true, packaged_dwarf: true, keeps_dwarf: true })
    }

    pub(super) fn with(detail: Detail) -> Self {
        Self {
            resolvers: FxHashMap::default(),
            past_troubles: FxHashMap::default(),
            kernel: KernelSymbols::default(),
            detail,
        }
    }

    /// Whether inlined functions become frames.
    #[must_use]
    pub fn inlines(self, inlines: bool) -> Self {
        Self::with(Detail { inlines, ..self.detail })
    }

    /// Whether frames have a file and a line.
    #[must_use]
    pub fn lines(self, lines: bool) -> Self {
        Self::with(Detail { lines, ..self.detail })
    }

    /// Whether the DWARF of the debug files that the system's packages have installed is read. Their symbols always are.
    #[doc(hidden)]
    #[must_use]
    pub fn packaged_dwarf(self, packaged_dwarf: bool) -> Self {
        Self::with(Detail { packaged_dwarf, ..self.detail })
    }

    /// The symbol at a location. Without one, show the module's name and the start of the
    /// [function's range](Self::function_range), or else the offset.
    pub fn resolve(&mut self, tracker: &Tracker, location: Location) -> Option<&Symbol> {
        let context = Context { tracker, kernel: &self.kernel, detail: self.detail };
        self.resolvers.entry(location.module).or_default().resolve(context, location)
    }

    /// The [offsets](Location::offset) of the function at a location. For one without a name, as in a stripped binary,
    /// they come from the unwind table.
    pub fn function_range(&mut self, tracker: &Tracker, location: Location) -> Option<Range<u64>> {
        if let Some(symbol) = self.resolve(tracker, location) {
            return symbol.function().range();
        }
        let module = tracker.module(location.module);
        let carried = module.carried().and_then(|carried| carried.unnamed_function(location.offset));
        carried.or_else(|| module.unwind_range(location.offset))
    }

    /// A source file that a frame of this module has named, with what is needed to tell later whether it is still the
    /// one that was built.
    #[doc(hidden)]
    pub fn source(&mut self, tracker: &Tracker, module: ModuleId, path: &str) -> SourceFile {
        let resolver = self.resolvers.get_mut(&module);
        let module = tracker.module(module);
        SourceFile::new(module, path, resolver.and_then(|resolver| resolver.digest(path)))
    }

    /// What lists the instructions of a module's functions later on, if its code is in a file.
    #[doc(hidden)]
    pub fn disassembler(&mut self, tracker: &Tracker, module: ModuleId) -> Option<Disassembler> {
        let module = tracker.module(module);
        let has_file = matches!(module.kind(), ModuleKind::File | ModuleKind::Vdso);
        let resolver = has_file.then(|| self.resolvers.entry(module.id()).or_default().sharing_dwarf())?;
        Some(Disassembler::new(module.detached(), self.detail, resolver))
    }

    /// From now on, gives no inlined functions and no lines in this module, and so reads none of its DWARF.
    #[doc(hidden)]
    pub fn names_only(&mut self, module: ModuleId) {
        self.resolvers.entry(module).or_default().names_only = true;
    }

    /// Looks up many locations at once, on several threads, so that [`resolve`](Self::resolve) has them ready.
    pub fn prefetch(&mut self, tracker: &Tracker, locations: impl IntoIterator<Item = Location>) {
        let by_module = by_module(locations);
        for &module in by_module.keys() {
            self.resolvers.entry(module).or_default();
        }
        let mut jobs: Vec<_> =
            self.resolvers.iter_mut().filter_map(|(id, resolver)| Some((by_module.get(id)?, resolver))).collect();
        jobs.sort_unstable_by_key(|(locations, _)| Reverse(locations.len()));

        let context = Context { tracker, kernel: &self.kernel, detail: self.detail };
        let work = |jobs: &Jobs<_>| {
            for (locations, resolver) in jobs {
                Resolver::resolve_all(resolver, context, Vec::as_slice(locations));
            }
        };
        let threads = jobs.len();
        share_out(jobs.into_iter(), threads, work, work);
    }

    /// Frees the names and debug information of modules that the tracker [releases](Tracker::release). Their doubts stay.
    #[doc(hidden)]
    pub fn release(&mut self, modules: &[ModuleId]) {
        for &module in modules {
            if let Some(trouble) = self.resolvers.remove(&module).and_then(Resolver::release) {
                self.past_troubles.insert(module, trouble);
            }
        }
    }

    pub(super) fn trouble(&self, module: ModuleId) -> Option<Trouble> {
        self.resolvers.get(&module)?.trouble
    }

    /// Why names that were asked for are missing or may be wrong.
    pub fn doubts(&self, tracker: &Tracker) -> Vec<Doubt> {
        let present = self.resolvers.iter().filter_map(|(&id, resolver)| Some((id, resolver.trouble?)));
        let past = self.past_troubles.iter().map(|(&id, &trouble)| (id, trouble));
        let mut all = doubts::gather(tracker, present.chain(past));
        let has_kernel_names = self.resolvers.get(&ModuleId::KERNEL).is_some_and(|resolver| resolver.has_named_any);
        all.extend(self.kernel.doubt().filter(|_| !has_kernel_names));
        all.extend(tracker.search().server_doubts());
        all
    }
}

/// Each module's distinct locations, in order.
pub(super) fn by_module(locations: impl IntoIterator<Item = Location>) -> FxHashMap<ModuleId, Vec<Location>> {
    let mut locations: Vec<_> = locations.into_iter().collect();
    locations.sort_unstable();
    locations.dedup();
    locations.chunk_by(|a, b| a.module == b.module).map(|all| (all[0].module, all.to_vec())).collect()
}

impl Default for Symbolizer {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Symbolizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Symbolizer").field("detail", &self.detail).finish_non_exhaustive()
    }
}
