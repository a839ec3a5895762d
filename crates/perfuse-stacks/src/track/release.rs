//! Letting go of the modules that nothing maps.

use super::module::{Module, ModuleId, ModuleKind, Usage};
use super::tracker::Tracker;
use rustc_hash::FxHashSet;
use std::cmp::Reverse;

/// At how many looks in a row a module must be unused. A thread is still sampled for a moment after its exit record.
const GRACE: u32 = 2;
/// The same for a file that may be run again, as a compiler is.
const GRACE_OF_EXISTING_FILE: u32 = 30;
/// How many unused modules may be waiting for their grace to end.
const MAX_WAITING: usize = 64;

impl Tracker {
    /// The modules that no living process maps, and that are due to be [released](Self::release). Ask about once a second.
    ///
    /// A module is due when two calls in a row find it unused, or thirty if its file still exists. If more than 64 are
    /// waiting, those that have waited longest are due at once.
    #[doc(hidden)]
    pub fn unused_modules(&mut self) -> Vec<ModuleId> {
        let used = self.used_modules();
        let mut due = Vec::new();
        let mut waiting = Vec::new();
        for module in self.modules.iter_mut().filter(|module| matches!(module.kind, ModuleKind::File | ModuleKind::Jit))
        {
            module.usage = match module.usage {
                _ if used.contains(&module.id) => Usage::Mapped,
                Usage::Released if !module.is_open() => Usage::Released,
                Usage::Mapped | Usage::Released => Usage::Unused { looks: 1 },
                Usage::Unused { looks } => Usage::Unused { looks: looks.saturating_add(1) },
            };
            match module.usage {
                Usage::Unused { looks } if looks >= grace(module) => due.push(module.id),
                Usage::Unused { looks } => waiting.push((Reverse(looks), module.id)),
                Usage::Mapped | Usage::Released => {}
            }
        }
        waiting.sort_unstable();
        let excess = waiting.len().saturating_sub(MAX_WAITING);
        due.extend(waiting[..excess].iter().map(|&(_, id)| id));
        due
    }

    fn used_modules(&self) -> FxHashSet<ModuleId> {
        let (mut used, mut seen) = Default::default();
        for (_, process) in self.living_processes() {
            process.space.add_modules(&mut used, &mut seen);
            used.extend(process.space.jit.iter().flat_map(|&jit| self.jit_lineage(jit)).map(Module::id));
        }
        used
    }

    /// Closes the files of these modules, and frees their tables. They are looked for again when needed, so
    /// [name](crate::Names::add) their locations first: the files may have been deleted.
    #[doc(hidden)]
    pub fn release(&mut self, modules: &[ModuleId]) {
        for id in modules {
            if let Some(module) = self.modules.get_mut(id.index()) {
                module.close();
                module.usage = Usage::Released;
            }
        }
    }
}

fn grace(module: &Module) -> u32 {
    if module.open_binary().is_some_and(|elf| !elf.source.is_gone()) { GRACE_OF_EXISTING_FILE } else { GRACE }
}
