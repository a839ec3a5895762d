//! Telling code that several functions share from a function that has several names.

use crate::demangle::{Mangling, demangle, full_name};
use crate::elf::{Alias, FunctionSymbol};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The other functions that a symbol's code may be.
pub(super) fn folded(symbol: &FunctionSymbol, own_name: &str) -> Box<[Arc<str>]> {
    // A C library gives a function many names by hand, and some of them always show it.
    let has_c_aliases = symbol.aliases.iter().any(is_c_alias);
    let function_of = |alias: &Alias| function_of(&alias.name, has_c_aliases);
    let mut functions: BTreeMap<_, _> =
        symbol.aliases.iter().filter_map(|alias| Some((function_of(alias)?, &alias.name))).collect();
    if functions.len() < 2 {
        return Box::default();
    }
    if let Some(own) = symbol.aliases.first().and_then(function_of) {
        functions.remove(&own);
    }
    let shortest = |symbol: &Vec<u8>| {
        Some(demangle(symbol)).filter(|name| **name != *own_name).unwrap_or_else(|| full_name(symbol))
    };
    functions.into_values().map(shortest).collect()
}

fn is_c_alias(alias: &Alias) -> bool {
    Mangling::of(&alias.name) == Mangling::None && (alias.is_secondary || alias.name.starts_with(b"_"))
}

/// What is the same for all names of one function of the source. `None` for a name that may be only an alias.
///
/// A compiler gives one function several mangled names only as variants of a constructor or destructor, which demangle
/// alike.
fn function_of(symbol: &[u8], has_c_aliases: bool) -> Option<Arc<str>> {
    // What follows a dot is the optimizer's: `.localalias`, `.isra.0`.
    let stem = symbol.split(|&byte| byte == b'.').next()?;
    match Mangling::of(symbol) {
        Mangling::Cpp => Some(full_name(stem)),
        Mangling::Rust | Mangling::LegacyRust => Some(demangle(symbol)),
        Mangling::None if has_c_aliases => None,
        Mangling::None => Some(String::from_utf8_lossy(stem).into()),
    }
}
