//! What one process has mapped.

use super::mappings::Mappings;
use super::module::ModuleId;
use crate::jit::JitTable;
use rustc_hash::FxHashSet;
use std::sync::Arc;

const OWN_JIT: ModuleId = ModuleId(u32::MAX);

/// A place in a module: the same wherever and whenever the module is mapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub(crate) module: ModuleId,
    pub(crate) offset: u64,
    /// Which of the JIT functions that have had this address is meant, from 1; or 0 for the last.
    pub(crate) version: u32,
}

impl Location {
    /// The module, which is [`ModuleId::UNKNOWN`] if nothing was mapped there.
    #[inline]
    pub fn module(self) -> ModuleId {
        self.module
    }

    /// The offset in the module's file. For the kernel, JIT code and unknown memory it is the address itself.
    #[inline]
    pub fn offset(self) -> u64 {
        self.offset
    }

    /// Which of the JIT functions that have had its address, oldest first, is meant.
    pub(crate) fn choose<T: Copy>(self, functions: &[T]) -> Option<T> {
        functions.get((self.version as usize).wrapping_sub(1)).or(functions.last()).copied()
    }
}

/// A range of executable memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mapping {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) offset: u64,
    pub(super) module: ModuleId,
    /// The number of what else its record said.
    pub(super) origin: u32,
}

impl Mapping {
    /// Its first address.
    pub fn start(&self) -> u64 {
        self.start
    }

    /// The address after its last.
    pub fn end(&self) -> u64 {
        self.end
    }

    /// The [offset](Location::offset) of its first address.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// What is mapped.
    pub fn module(&self) -> ModuleId {
        self.module
    }

    #[inline]
    pub(crate) fn contains(&self, address: u64) -> bool {
        (self.start..self.end).contains(&address)
    }

    #[inline]
    pub(crate) fn locate(&self, address: u64) -> Location {
        Location { module: self.module, offset: self.offset.wrapping_add(address - self.start), version: 0 }
    }
}

/// The executable mappings of a process, or of the kernel.
#[derive(Clone, Debug)]
pub struct Space {
    /// Those of the process's JIT code have the module [`OWN_JIT`], so that a fork can share them.
    mappings: Mappings,
    pub(super) jit: Option<ModuleId>,
    pub(super) generation: u64,
    /// The module of addresses that no mapping covers.
    pub(super) elsewhere: ModuleId,
    pub(super) history: Option<JitHistory>,
}

/// JIT code in which one function has taken the place of another, and how far through that we are.
#[derive(Clone, Debug)]
pub(super) struct JitHistory {
    pub(super) module: ModuleId,
    pub(super) table: Arc<JitTable>,
    pub(super) now: u64,
}

impl Space {
    pub(super) fn kernel() -> Self {
        Self { generation: 1, elsewhere: ModuleId::KERNEL, ..Self::empty() }
    }

    pub(super) fn empty() -> Self {
        Self { mappings: Mappings::default(), jit: None, generation: 0, elsewhere: ModuleId::UNKNOWN, history: None }
    }

    /// A number to cache by: any two spaces of one tracker that have the same give the same answers.
    #[inline]
    #[doc(hidden)]
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// The mapping that covers an address.
    #[inline]
    pub fn mapping(&self, address: u64) -> Option<Mapping> {
        self.mappings.at(address).map(|stored| self.own(stored))
    }

    #[inline]
    fn own(&self, stored: &Mapping) -> Mapping {
        Mapping { module: self.jit.filter(|_| stored.module == OWN_JIT).unwrap_or(stored.module), ..*stored }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = Mapping> {
        self.mappings.runs().flatten().map(|stored| self.own(stored))
    }

    /// Adds the modules that it maps, but not those of runs of mappings that are among the `seen`, nor its JIT code.
    pub(super) fn add_modules(&self, modules: &mut FxHashSet<ModuleId>, seen: &mut FxHashSet<usize>) {
        let runs = self.mappings.runs().filter(|run| seen.insert(run.as_ptr().addr()));
        modules.extend(runs.flatten().map(|mapping| mapping.module).filter(|&module| module != OWN_JIT));
    }

    /// What an address refers to. Subtract one from a return address first: it points after the call, perhaps into
    /// the next line or function.
    #[inline]
    pub fn locate(&self, address: u64) -> Location {
        let Some(mapping) = self.mapping(address) else {
            return Location { module: self.elsewhere, offset: address, version: 0 };
        };
        let mut location = mapping.locate(address);
        if let Some(history) = self.history.as_ref().filter(|history| history.module == mapping.module) {
            location.version = history.table.version(address, history.now);
        }
        location
    }

    /// The end of the highest mapping.
    pub(crate) fn top(&self) -> u64 {
        self.mappings.top()
    }

    /// Adds a mapping in place of what it overlaps. False if that changes no answer, as when a JIT compiler only
    /// changes the protection of its pages.
    pub(super) fn insert(&mut self, new: Mapping) -> bool {
        let is_known = |old: Mapping| old.end >= new.end && old.locate(new.start) == new.locate(new.start);
        if new.start >= new.end || self.mapping(new.start).is_some_and(is_known) {
            return false;
        }
        self.mappings
            .insert(Mapping { module: if Some(new.module) == self.jit { OWN_JIT } else { new.module }, ..new });
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mappings_agree_with_a_table_of_every_address() {
        let (mut space, mut table) = (Space::empty(), [None; 1040]);
        let mut random = testkit::Random(1);
        for turn in 0..2000 {
            let [start, len, offset, module] =
                [800, if turn % 200 == 0 { 240 } else { 5 }, 4, 3].map(|limit| random.word() % limit);
            let new =
                Mapping { start, end: start + len, offset: start + offset, module: ModuleId(module as u32), origin: 0 };
            let before = table;
            (start..new.end).for_each(|address| table[address as usize] = Some(new.locate(address)));
            assert!(space.insert(new) || table == before);
            for (address, expected) in (0..).zip(table) {
                assert_eq!(space.mapping(address).map(|mapping| mapping.locate(address)), expected);
            }
        }
        assert!(space.mappings.runs().count() > 2);
    }
}
