//! From locations to names.

mod carried;
mod demangle;
mod dwarf;
mod notes;
mod resolver;
mod symbol;

pub(crate) use carried::Carried;
pub use carried::NamesError;
pub use symbol::{Frame, Symbol};

use crate::find::is_packaged;
use crate::jit::JitTable;
use crate::kernel::KernelSymbols;
use crate::{Location, ModuleId, ModuleKind, Tracker};
use notes::Doubt;
use resolver::{Context, Resolver};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex};
use std::{fmt, thread};

const MAX_THREADS: usize = 8;
/// Parsers of names and of DWARF recurse.
const THREAD_STACK: usize = 16 << 20;

/// Names locations, each once. Use one symbolizer with one [`Tracker`].
///
/// A name is given only by a symbol that covers the location, from a file that is known to be the one that ran.
pub struct Symbolizer {
    resolvers: FxHashMap<ModuleId, Resolver>,
    kernel: KernelSymbols,
    inlines: bool,
    lines: bool,
}

impl Symbolizer {
    /// A symbolizer that gives inlined functions and source lines. With both turned off it reads no DWARF.
    pub fn new() -> Self {
        Self { resolvers: FxHashMap::default(), kernel: KernelSymbols::default(), inlines: true, lines: true }
    }

    /// Whether inlined functions become frames.
    #[must_use]
    pub fn inlines(self, inlines: bool) -> Self {
        Self { inlines, lines: self.lines, ..Self::new() }
    }

    /// Whether frames have a file and a line.
    #[must_use]
    pub fn lines(self, lines: bool) -> Self {
        Self { inlines: self.inlines, lines, ..Self::new() }
    }

    /// The symbol at a location. Without one, show the module's name and the offset.
    pub fn resolve(&mut self, tracker: &Tracker, location: Location) -> Option<&Symbol> {
        let context =
            Context { tracker, kernel: &self.kernel, inlines: self.inlines, lines: self.lines, is_export: false };
        self.resolvers.entry(location.module).or_default().resolve(context, location)
    }

    /// Looks up many locations at once, modules in parallel, so that [`resolve`](Self::resolve) has them ready.
    pub fn prefetch(&mut self, tracker: &Tracker, locations: impl IntoIterator<Item = Location>) {
        self.prefetch_sorted(tracker, &sorted(locations.into_iter().collect()), false);
    }

    fn prefetch_sorted(&mut self, tracker: &Tracker, locations: &[Location], is_export: bool) {
        let by_module: FxHashMap<_, _> = locations.chunk_by(same_module).map(|all| (all[0].module, all)).collect();
        by_module.keys().for_each(|&module| _ = self.resolvers.entry(module).or_default());
        let mut jobs: Vec<_> =
            self.resolvers.iter_mut().filter_map(|(id, resolver)| Some((*by_module.get(id)?, resolver))).collect();
        jobs.sort_unstable_by_key(|(locations, _)| locations.len());

        let helpers = match jobs.len() {
            0 | 1 => 0,
            jobs => thread::available_parallelism().map_or(1, usize::from).min(jobs).min(MAX_THREADS) - 1,
        };
        let context = Context { tracker, kernel: &self.kernel, inlines: self.inlines, lines: self.lines, is_export };
        let jobs = Mutex::new(jobs);
        let next_job = || jobs.lock().ok()?.pop();
        let work = || {
            while let Some((locations, resolver)) = next_job() {
                let module = tracker.module(locations[0].module);
                if module.kind() == ModuleKind::Jit {
                    resolver::lineage(tracker, module).for_each(|module| _ = module.jit_table(true));
                }
                locations.iter().for_each(|&location| _ = resolver.resolve(context, location));
            }
        };
        thread::scope(|scope| {
            for _ in 0..helpers {
                // If no thread is to be had, this one does it all.
                _ = thread::Builder::new()
                    .name("perfuse-symbols".into())
                    .stack_size(THREAD_STACK)
                    .spawn_scoped(scope, work);
            }
            work();
        });
    }

    /// Why names that were asked for are missing or may be wrong, each with its cure.
    pub fn notes(&self, tracker: &Tracker) -> Vec<String> {
        let carried = tracker.search().carried.as_deref();
        let doubts = self.resolvers.iter().filter_map(|(&id, resolver)| {
            let module = tracker.module(id);
            let recorded = carried.and_then(|carried| carried.module(module));
            // What the recorder could not name with the file in hand is not for want of the file.
            let lack = module
                .lack()
                .filter(|_| recorded.is_none_or(|recorded| recorded.symbols.is_empty() && !recorded.had_file));
            let was_overwritten = recorded.is_some_and(|recorded| recorded.was_overwritten);
            let doubt = was_overwritten.then_some(Doubt::Overwritten).or(resolver.doubt).or(lack.map(Doubt::Lack))?;
            let is_jit = module.kind() == ModuleKind::Jit;
            Some((doubt, if is_jit { module.seen.pid.to_string().into_bytes() } else { module.path().to_vec() }))
        });
        let mut notes = notes::word(doubts);
        let has_kernel_names = self.resolvers.get(&ModuleId::KERNEL).is_some_and(|resolver| resolver.has_named_any);
        notes.extend(self.kernel.note().filter(|_| !has_kernel_names).map(String::from));
        notes.extend(tracker.search().notes());
        notes
    }

    /// The names of these locations, as bytes for a recording to carry and [`Search::names`](crate::Search::names) to
    /// read. They apply in any tracker that observes the same records.
    ///
    /// Inlined functions and lines from `/usr/lib/debug` are left out, as unpacking them would cost more than most
    /// recordings do. The reader adds them if it has the same debug files.
    pub fn export(&self, tracker: &Tracker, locations: impl IntoIterator<Item = Location>) -> Vec<u8> {
        Self { inlines: self.inlines, lines: self.lines, ..Self::new() }
            .export_sorted(tracker, &sorted(locations.into_iter().collect()))
    }

    fn export_sorted(&mut self, tracker: &Tracker, locations: &[Location]) -> Vec<u8> {
        self.prefetch_sorted(tracker, locations, true);
        let mut carried = Carried::default();
        for locations in locations.chunk_by(same_module) {
            let (module, resolver) = (tracker.module(locations[0].module), &self.resolvers[&locations[0].module]);
            let entry = carried.entry(module);
            entry.had_file = module.lack().is_none();
            entry.lacks_dwarf = !(self.inlines && self.lines) || module.debug_file().is_some_and(is_packaged);
            entry.was_overwritten = resolver.doubt == Some(Doubt::Overwritten);
            if module.kind() == ModuleKind::Jit {
                // All that have had each address: which of them a sample means is decided when it is read.
                let tables: Vec<_> =
                    resolver::lineage(tracker, module).filter_map(|module| module.jit_table(false)).collect();
                let covering = |at: &Location| tables.iter().map(|t| t.covering(at.offset)).find(|all| !all.is_empty());
                let mut functions: Vec<_> = locations.iter().filter_map(covering).flatten().cloned().collect();
                functions.sort_unstable_by_key(|function| (function.start, function.order));
                functions.dedup();
                entry.jit = (!functions.is_empty()).then(|| Arc::new(JitTable::new(functions)));
            } else {
                let symbol = |at: &Location| Some((at.offset, resolver.known.get(&(at.offset, at.version))?.clone()?));
                entry.symbols.extend(locations.iter().filter_map(symbol));
            }
        }
        carried.encode()
    }
}

fn sorted(mut locations: Vec<Location>) -> Vec<Location> {
    locations.sort_unstable();
    locations.dedup();
    locations
}

fn same_module(a: &Location, b: &Location) -> bool {
    a.module == b.module
}

impl Default for Symbolizer {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Symbolizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Symbolizer").field("inlines", &self.inlines).field("lines", &self.lines).finish_non_exhaustive()
    }
}
