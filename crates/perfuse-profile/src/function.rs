//! Functions, and names that tell them apart.
//!
//! A function is a range of addresses in a binary. Its name need not be its own: static functions, overloads, lambdas
//! and the instances of a generic share theirs. Views therefore sum by a function's number, and show its [`Title`].

use crate::text::{file_name, means_function};
use rustc_hash::FxHashMap;
use std::hash::Hash;
use std::sync::Arc;

/// How many of the functions that folded code may be are named in its title.
const MOST_ALTERNATIVES: usize = 3;

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub(crate) name: Arc<str>,
    pub(crate) naming: Naming,
    pub(crate) binary: Arc<Binary>,
    /// Its first offset in the binary. Code that is only inlined, generated or interpreted has none.
    pub(crate) start: Option<u64>,
    /// Where it is declared.
    pub(crate) file: Option<Arc<str>>,
    pub(crate) line: Option<u32>,
    pub(crate) symbol: Option<Arc<perfuse_stacks::Function>>,
}

/// Where a function's name comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Naming {
    /// A symbol, debug info or a runtime.
    Named,
    /// It is a file and an offset.
    Offset,
    /// It holds an address in memory, which differs from run to run and may give away the kernel's layout.
    Address,
    /// It is no function, but stands in for some: `[short-lived]`.
    Placeholder,
}

/// What holds functions. Copies of one build are one binary, and so is the generated code of all processes.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Binary {
    pub(crate) name: Arc<str>,
    pub(crate) path: Arc<str>,
    pub(crate) build_id: Box<[u8]>,
    pub(crate) kernel: bool,
}

impl Binary {
    /// Whether its name is that of a program, and not of a library, the kernel or generated code.
    pub(crate) fn is_program(&self) -> bool {
        !self.kernel && !self.name.starts_with('[') && !self.name.contains(".so")
    }
}

/// What a view calls a function.
#[derive(Clone, Debug)]
pub(crate) struct Title {
    /// No other function in a binary of the same name has it.
    pub(crate) in_binary: Arc<str>,
    /// No other function has it.
    pub(crate) anywhere: Arc<str>,
}

impl Function {
    /// One of which only the name is known.
    pub(crate) fn new(name: impl Into<Arc<str>>, naming: Naming, binary: Arc<Binary>) -> Self {
        Self { name: name.into(), naming, binary, start: None, file: None, line: None, symbol: None }
    }

    /// Whether a language's runtime runs it.
    pub(crate) fn is_interpreted(&self) -> bool {
        self.symbol.is_none() && self.naming == Naming::Named
    }

    /// The name with parameters and generic arguments. It is demangled at each call.
    pub(crate) fn full_name(&self) -> Arc<str> {
        self.symbol.as_ref().map_or_else(|| self.name.clone(), |symbol| symbol.full_name())
    }

    /// The other functions that this code may be, as the linker kept one copy for all of them.
    pub(crate) fn alternatives(&self) -> &[Arc<str>] {
        self.symbol.as_ref().map_or(&[], |symbol| symbol.folded())
    }

    /// Whether a user who typed `wanted` means it: by its name, which may be followed by where it is from.
    pub(crate) fn answers_to(&self, wanted: &str) -> bool {
        let is_from = |origin: &str| {
            *self.binary.name == *origin
                || ORIGINS.iter().any(|origin_of| origin_of(self).is_some_and(|own| own == origin))
        };
        let qualified = wanted.strip_suffix(')').and_then(|wanted| wanted.rsplit_once(" ("));
        self.has_name(wanted) || qualified.is_some_and(|(name, origin)| self.answers_to(name) && is_from(origin))
    }

    /// Whether that is its name, or one that it was folded with.
    fn has_name(&self, wanted: &str) -> bool {
        let has_parameters = wanted.contains(['(', '<']);
        means_function(wanted, &self.name)
            || self.alternatives().iter().any(|name| means_function(wanted, name))
            || (has_parameters && wanted.contains(self.last_word()) && means_function(wanted, &self.full_name()))
    }

    /// `parse` of `app::parse<u8>`.
    fn last_word(&self) -> &str {
        let path = self.name.split('<').next().unwrap_or_default();
        path.rsplit("::").next().unwrap_or_default()
    }
}

/// The title of each function: its name, and where that is not enough, the least that tells it from its namesakes.
pub(crate) fn titles(functions: &[&Function]) -> Vec<Title> {
    let mut names: Vec<Arc<str>> = functions.iter().map(|function| function.name.clone()).collect();
    let everyone = 0..functions.len();
    for namesakes in collisions(everyone.clone(), |index| (&functions[index].binary.name, &functions[index].name)) {
        let full_names: FxHashMap<_, _> =
            namesakes.iter().map(|&index| (index, functions[index].full_name())).collect();
        if full_names.values().any(|name| *name != full_names[&namesakes[0]]) {
            namesakes.iter().for_each(|index| names[*index] = full_names[index].clone());
        }
        for twins in collisions(namesakes, |index| &full_names[&index]) {
            qualify(twins, functions, &mut names);
        }
    }
    for (name, function) in names.iter_mut().zip(functions) {
        if let Some(others) = list_alternatives(function.alternatives()) {
            *name = format!("{name} (or {others})").into();
        }
    }
    let mut titles: Vec<_> =
        names.iter().map(|name| Title { in_binary: name.clone(), anywhere: name.clone() }).collect();
    for mut namesakes in collisions(everyone, |index| &names[index]) {
        // The one in the user's own program keeps its name, whatever the loader or the kernel call theirs.
        let is_in_program = |index: &usize| functions[*index].binary.is_program();
        if namesakes.iter().copied().filter(is_in_program).count() == 1 {
            namesakes.retain(|index| !is_in_program(index));
        }
        for index in namesakes {
            titles[index].anywhere = format!("{} ({})", names[index], functions[index].binary.name).into();
        }
    }
    titles
}

/// Ways to say where a function is from, the shortest first.
const ORIGINS: [fn(&Function) -> Option<String>; 4] = [
    |function| Some(file_name(function.file.as_ref()?).into()),
    |function| Some(format!("{}:{}", file_name(function.file.as_ref()?), function.line?)),
    |function| Some(function.file.as_ref()?.to_string()),
    |function| Some(function.binary.path.to_string()),
];

/// Adds to each name the first origin that no twin has, or else a number.
fn qualify(twins: Vec<usize>, functions: &[&Function], names: &mut [Arc<str>]) {
    let mut unqualified = twins.clone();
    for origin_of in ORIGINS {
        let mut counts = FxHashMap::<_, usize>::default();
        twins.iter().for_each(|&index| *counts.entry(origin_of(functions[index])).or_default() += 1);
        unqualified.retain(|&index| {
            let own = origin_of(functions[index]).filter(|origin| counts[&Some(origin.clone())] == 1);
            if let Some(origin) = &own {
                names[index] = format!("{} ({origin})", names[index]).into();
            }
            own.is_none()
        });
    }
    unqualified.sort_by_key(|&index| functions[index].start);
    for (number, index) in (1..).zip(unqualified) {
        names[index] = format!("{} #{number}", names[index]).into();
    }
}

fn list_alternatives(names: &[Arc<str>]) -> Option<String> {
    match names.len() {
        0 => None,
        1..=MOST_ALTERNATIVES => Some(names.join(", ")),
        all => Some(format!("{} and {} more", names[..MOST_ALTERNATIVES].join(", "), all - MOST_ALTERNATIVES)),
    }
}

/// The groups of two or more items that have the same key.
fn collisions<K: Eq + Hash>(
    items: impl IntoIterator<Item = usize>,
    key: impl Fn(usize) -> K,
) -> impl Iterator<Item = Vec<usize>> {
    let mut groups = FxHashMap::<K, Vec<usize>>::default();
    for item in items {
        groups.entry(key(item)).or_default().push(item);
    }
    groups.into_values().filter(|group| group.len() > 1)
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// A function of the binary at `path`, whose build id is `build`.
    pub(crate) fn function(name: &str, path: &str, build: u8, start: u64, source: Option<(&str, u32)>) -> Function {
        let binary =
            Binary { name: file_name(path).into(), path: path.into(), build_id: [build].into(), kernel: false };
        Function {
            start: Some(start),
            file: source.map(|(file, _)| file.into()),
            line: source.map(|(_, line)| line),
            ..Function::new(name, Naming::Named, binary.into())
        }
    }

    #[test]
    fn a_title_adds_the_least_that_tells_a_function_apart() {
        let cases = [
            (function("alone", "/app", 1, 0, Some(("/a.c", 1))), "alone", "alone"),
            (function("work", "/app", 1, 1, Some(("/a.c", 1))), "work (a.c)", "work (a.c)"),
            (function("work", "/app", 1, 2, Some(("/b.c", 1))), "work (b.c:1)", "work (b.c:1)"),
            (function("work", "/app", 1, 3, Some(("/b.c", 9))), "work (b.c:9)", "work (b.c:9)"),
            (function("init", "/app", 1, 4, Some(("/x/mod.c", 1))), "init (/x/mod.c)", "init (/x/mod.c)"),
            (function("init", "/app", 1, 5, Some(("/y/mod.c", 1))), "init (/y/mod.c)", "init (/y/mod.c)"),
            (function("bare", "/app", 1, 7, None), "bare #2", "bare #2"),
            (function("bare", "/app", 1, 6, None), "bare #1", "bare #1"),
            (function("main", "/app", 1, 8, None), "main (/app)", "main (/app)"),
            (function("main", "/old/app", 2, 8, None), "main (/old/app)", "main (/old/app)"),
            (function("read", "/app", 1, 9, None), "read", "read"),
            (function("read", "/libc.so", 3, 9, None), "read", "read (libc.so)"),
        ];
        let titles = titles(&cases.iter().map(|(function, ..)| function).collect::<Vec<_>>());
        for (title, (_, in_binary, anywhere)) in titles.iter().zip(cases) {
            assert_eq!((&*title.in_binary, &*title.anywhere), (in_binary, anywhere));
        }
    }
}
