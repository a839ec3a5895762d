//! The kind of every function, from its source file, its binary and its name.

use super::paths::{self, Path};
use super::{CodeKind, OwnCode, names};
use crate::code::{Code, UNKNOWN};
use crate::function::{Function, Naming};
use rustc_hash::{FxHashMap, FxHashSet};

// The binaries of code that is in no file.
const PYTHON: &str = "[python]";
const JAVA: &str = "[java]";
const JAVASCRIPT: &str = "[javascript]";
const GENERATED: &str = "[JIT]";

/// One for each function.
pub(super) fn kinds(code: &Code, boundary: &OwnCode) -> Vec<CodeKind> {
    let sources = sources(code);
    let go_root =
        |source: &Source<'_>| names::go_root(&code.functions[source.function].name, source.file).map(String::from);
    let mut classifier = Classifier {
        boundary,
        go_roots: sources.iter().filter_map(go_root).collect(),
        with_own_source: FxHashSet::default(),
        of_source: FxHashMap::default(),
        of_binary: FxHashMap::default(),
    };
    let mut kinds = vec![None; code.functions.len()];
    for &Source { function, file } in &sources {
        let kind = classifier.kind(&code.functions[function], Some(file));
        // With lines in several files, one that is the user's is enough.
        kinds[function] = Some(kinds[function].map_or(kind, |known| kind.min(known)));
        if kind == CodeKind::Own {
            classifier.with_own_source.insert(&code.functions[function].binary.path);
        }
    }
    let functions = kinds.into_iter().zip(&code.functions);
    functions.map(|(kind, function)| kind.unwrap_or_else(|| classifier.kind(function, None))).collect()
}

/// A source file of a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Source<'a> {
    function: usize,
    file: &'a str,
}

/// Where each function is declared, or else the files of its lines, which is all that line tables say.
fn sources(code: &Code) -> FxHashSet<Source<'_>> {
    let declared: Vec<_> = code.functions.iter().map(declared_in).collect();
    let declarations =
        declared.iter().enumerate().filter_map(|(function, &file)| Some(Source { function, file: file? }));
    let undeclared = code.frames.iter().filter(|frame| declared[frame.function as usize].is_none());
    let lines = undeclared
        .filter_map(|frame| Some(Source { function: frame.function as usize, file: code.strings.get(frame.file)? }));
    declarations.chain(lines).collect()
}

fn declared_in(function: &Function) -> Option<&str> {
    if &*function.binary.name == GENERATED {
        return names::source_in(&function.name);
    }
    // A symbol table gives local functions the name of a file, which does not say where that is.
    function.file.as_deref().filter(|file| file.contains('/'))
}

struct Classifier<'a> {
    boundary: &'a OwnCode,
    go_roots: FxHashSet<String>,
    /// The paths of the binaries in which the user's code has debug info. What has none there was linked in.
    with_own_source: FxHashSet<&'a str>,
    of_source: FxHashMap<&'a str, CodeKind>,
    of_binary: FxHashMap<&'a str, CodeKind>,
}

impl<'a> Classifier<'a> {
    fn kind(&mut self, function: &'a Function, file: Option<&'a str>) -> CodeKind {
        if function.binary.kernel {
            return CodeKind::Kernel;
        }
        if &*function.binary.name == UNKNOWN {
            return CodeKind::Library;
        }
        let by_code = self.by_code(function, file);
        let usual = by_code.max(self.by_binary(function, file));
        let is_at = |place: &String| is_at(place, function, file, by_code);
        let OwnCode { only, without } = self.boundary;
        let is_included = if only.is_empty() { usual == CodeKind::Own } else { only.iter().any(is_at) };
        if is_included && !without.iter().any(is_at) { CodeKind::Own } else { usual.max(CodeKind::Library) }
    }

    /// What the function would be in a binary of the user's.
    fn by_code(&mut self, function: &'a Function, file: Option<&'a str>) -> CodeKind {
        let name = &*function.name;
        match (&*function.binary.name, file) {
            (JAVA, _) if !name.starts_with('[') => names::kind_of_java(name),
            // The methods that `dataclasses` writes.
            (PYTHON, _) if name.starts_with("__create_fn__.") => CodeKind::Library,
            (_, Some(_)) if function.start.is_some() && names::is_entry_point(name) => CodeKind::Runtime,
            (_, Some(file)) => self.by_source(file),
            (JAVA | JAVASCRIPT | PYTHON | GENERATED, None) => CodeKind::Runtime,
            _ if self.with_own_source.contains(&*function.binary.path) => {
                names::kind_of_native(name).max(CodeKind::Library)
            }
            _ if function.naming == Naming::Named => names::kind_of_native(name),
            _ => CodeKind::Own,
        }
    }

    fn by_source(&mut self, file: &'a str) -> CodeKind {
        *self.of_source.entry(file).or_insert_with(|| {
            let in_go_root = self.go_roots.iter().find_map(|root| names::kind_in_go_root(file.strip_prefix(root)?));
            in_go_root.unwrap_or_else(|| paths::kind_of_source(file))
        })
    }

    fn by_binary(&mut self, function: &'a Function, file: Option<&str>) -> CodeKind {
        let path = &*function.binary.path;
        let kind = *self.of_binary.entry(path).or_insert_with(|| paths::kind_of_binary(path));
        if kind == CodeKind::Own && file.is_none() && paths::is_installed_library(path) {
            CodeKind::Library
        } else {
            kind
        }
    }
}

/// Whether a function is at a place that the user has named. A binary does not stand for the libraries that were
/// compiled into it, and its folder counts only for functions whose source is unknown.
fn is_at(place: &str, function: &Function, file: Option<&str>, by_code: CodeKind) -> bool {
    let below = |path| Path::new(path).below(place).filter(|rest| !rest.is_of_dependency());
    let is_in_binary = below(&function.binary.path).is_some_and(|rest| rest.is_empty() || file.is_none());
    names::starts_with(&function.name, place)
        || file.and_then(below).is_some()
        || (is_in_binary && by_code == CodeKind::Own)
}

#[cfg(test)]
mod tests;
