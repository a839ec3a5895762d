//! Names that keep functions apart. Perfetto sums the frames of one name in one file.

use perfuse_stacks::{Function, ModuleId};
use rustc_hash::FxHashMap;
use std::sync::Arc;

#[derive(Debug)]
struct Named {
    function: Arc<Function>,
    name: Arc<str>,
}

/// The functions that a trace has, by their module and plain name.
#[derive(Debug, Default)]
pub(super) struct Names(FxHashMap<ModuleId, FxHashMap<Arc<str>, Vec<Named>>>);

impl Names {
    /// The first function of a name has it as it is, since a packet cannot be taken back. Later ones add their
    /// parameters, their file or a number.
    pub(super) fn of(&mut self, module: ModuleId, function: &Arc<Function>) -> Arc<str> {
        let namesakes = self.0.entry(module).or_default().entry(function.name().clone()).or_default();
        if let Some(known) = namesakes.iter().find(|known| is_same(&known.function, function)) {
            return known.name.clone();
        }
        let mut name = if namesakes.is_empty() { function.name().clone() } else { tell_apart(function, namesakes) };
        if !function.folded().is_empty() {
            name = format!("{name} (or {})", function.folded().join(", ")).into();
        }
        namesakes.push(Named { function: function.clone(), name: name.clone() });
        name
    }

    pub(super) fn release(&mut self, module: ModuleId) {
        self.0.remove(&module);
    }
}

/// An inlined function is the one whose declaration it has.
fn is_same(a: &Function, b: &Function) -> bool {
    let has_same_declaration = || a.file() == b.file() && a.line() == b.line() && a.full_name() == b.full_name();
    a.id() == b.id() || ((a.is_inlined() || b.is_inlined()) && has_same_declaration())
}

fn tell_apart(function: &Function, namesakes: &[Named]) -> Arc<str> {
    let full_name = function.full_name();
    let in_file = function.file().map(|file| format!("{full_name} ({})", file.rsplit('/').next().unwrap_or(file)));
    let is_free = |name: &Arc<str>| namesakes.iter().all(|other| other.name != *name);
    let numbered = || format!("{full_name} #{}", namesakes.len() + 1).into();
    [Some(full_name.clone()), in_file.map(Arc::from)].into_iter().flatten().find(is_free).unwrap_or_else(numbered)
}
