//! Leaving debug info unread where only one function is of interest.

use super::Place;
use crate::function::{Binary, Function, Naming};
use crate::intern::Strings;
use crate::text::means_function;
use perfuse_stacks::{ModuleId, Symbolizer, Tracker};
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// The modules in which no sampled function has this name. There are none unless it is found elsewhere, as it may then
/// have been inlined anywhere.
pub(super) fn modules_without(name: &str, places: &[Place], strings: &Strings, tracker: &Tracker) -> Vec<ModuleId> {
    let mut symbolizer = Symbolizer::new().inlines(false).lines(false);
    let nameless = Arc::new(Binary { name: "".into(), path: "".into(), build_id: Box::default(), kernel: false });
    let mut all = FxHashSet::default();
    let mut holders = FxHashSet::default();
    let mut is_interpreted = false;
    for place in places {
        match *place {
            Place::Mapped(location) if !holders.contains(&location.module()) => {
                all.insert(location.module());
                let Some(symbol) = symbolizer.resolve(tracker, location) else { continue };
                let named = Function::new(symbol.name().clone(), Naming::Named, nameless.clone());
                if (Function { symbol: Some(symbol.function().clone()), ..named }).answers_to(name) {
                    holders.insert(location.module());
                }
            }
            Place::Interpreted(line) => is_interpreted |= means_function(name, &strings[line.function]),
            _ => {}
        }
    }
    let is_found = is_interpreted || !holders.is_empty();
    all.difference(&holders).copied().filter(|_| is_found).collect()
}
