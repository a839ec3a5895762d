//! Collecting the names that a recording carries.

use super::doubts::Trouble;
use super::resolver::Detail;
use super::symbolizer::{Symbolizer, by_module};
use crate::carried::{Carried, CarriedModule};
use crate::find::{Lack, is_packaged};
use crate::jit::JitTable;
use crate::track::{Location, Module, ModuleKind, Tracker};
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// The names of sampled locations, for a recording to carry and [`Search::names`](crate::Search::names) to read. They
/// apply in any tracker that observes the same records.
///
/// Inlined functions and lines from `/usr/lib/debug` are left out, as unpacking them would cost more than most
/// recordings do. The reader adds them if it has the same debug files.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct Names {
    carried: Carried,
}

impl Names {
    /// No names yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names these locations, unless they have been. Add those of a module before it is [released](Tracker::release).
    pub fn add(&mut self, tracker: &Tracker, locations: impl IntoIterator<Item = Location>) {
        let mut by_module = by_module(locations);
        by_module.retain(|&id, locations| {
            if let Some(known) = self.carried.modules.get(&tracker.module(id).key()) {
                locations.retain(|at| {
                    !known.symbols.contains_key(&at.offset) && known.unnamed_function(at.offset).is_none()
                });
            }
            !locations.is_empty()
        });
        let mut symbolizer =
            Symbolizer::with(Detail { inlines: true, lines: true, packaged_dwarf: false, keeps_dwarf: false });
        symbolizer.prefetch(tracker, by_module.values().flatten().copied());
        for (&id, locations) in &by_module {
            let module = tracker.module(id);
            let entry = self.carried.modules.entry(module.key()).or_default();
            if module.kind() == ModuleKind::Jit {
                add_jit_functions(entry, tracker, module, locations);
            } else {
                add_symbols(entry, &mut symbolizer, tracker, locations);
            }
            add_file(entry, module);
            entry.was_overwritten |= symbolizer.trouble(id) == Some(Trouble::Lack(Lack::Overwritten));
        }
    }

    /// All of them, as the bytes of an attachment.
    pub fn encode(&self) -> Vec<u8> {
        self.carried.encode()
    }
}

fn add_file(entry: &mut CarriedModule, module: &Module) {
    entry.had_file |= module.lack().is_none();
    entry.lacks_dwarf |= module.debug_file().is_some_and(is_packaged);
    if module.kind() == ModuleKind::File {
        entry.build_id = module.build_id().map(<[u8]>::to_vec);
        entry.stamp = module.stamp();
        entry.owners.extend(module.debug_access().users());
        entry.owners.sort_unstable();
        entry.owners.dedup();
    }
}

fn add_symbols(entry: &mut CarriedModule, symbolizer: &mut Symbolizer, tracker: &Tracker, locations: &[Location]) {
    let mut files = FxHashSet::default();
    for &location in locations {
        if let Some(symbol) = symbolizer.resolve(tracker, location) {
            files.extend(symbol.frames().iter().filter_map(|frame| frame.file.clone()));
            entry.symbols.insert(location.offset, symbol.clone());
        } else if entry.unnamed_function(location.offset).is_none()
            && let Some(range) = symbolizer.function_range(tracker, location)
        {
            entry.unnamed.insert(range.start, range.end);
        }
    }
    for file in files {
        if !entry.sources.contains_key(&file)
            && let Some(digest) = symbolizer.source(tracker, locations[0].module, &file).digest()
        {
            entry.sources.insert(file, digest);
        }
    }
}

/// All that have had each address: which of them a sample means is decided when it is read.
fn add_jit_functions(entry: &mut CarriedModule, tracker: &Tracker, module: &Module, locations: &[Location]) {
    let tables: Vec<_> = tracker.jit_lineage(module.id()).filter_map(Module::jit_table).collect();
    let covering = |at: &Location| tables.iter().map(|table| table.covering(at.offset)).find(|all| !all.is_empty());
    let earlier = entry.jit.iter().flat_map(|table| table.functions());
    let mut functions: Vec<_> = locations.iter().filter_map(covering).flatten().chain(earlier).collect();
    functions.sort_unstable_by_key(|function| (function.start, function.order));
    functions.dedup();
    entry.jit = JitTable::of(&functions).map(Arc::new);
}
