//! What a function's name says of whose it is.

use super::CodeKind;

const JAVA_PLATFORM: &[&str] = &["java.", "javax.", "jdk.", "sun.", "com.sun.", "kotlin.", "scala.", "clojure."];

/// The crates and namespaces of the standard libraries of Rust and C++.
const STANDARD: &[&str] = &["std", "core", "alloc", "hashbrown", "compiler_builtins", "__gnu_cxx", "__cxxabiv1"];

/// The first parts of the import paths in Go's standard library.
const GO_STANDARD: &str = "archive bufio bytes cmp compress container context crypto database debug embed encoding errors \
    expvar flag fmt go hash html image index internal io iter log maps math mime net os path plugin reflect regexp runtime \
    slices sort strconv strings structs sync syscall testing text time unicode unique weak";

/// A recording does not say which jar a class is from, so all but the platform's count as the user's.
pub(super) fn kind_of_java(name: &str) -> CodeKind {
    let is_platform = JAVA_PLATFORM.iter().any(|package| name.starts_with(package));
    if is_platform || name.contains("$$Lambda") || name == "(unknown)" { CodeKind::Library } else { CodeKind::Own }
}

/// The C library's start-up code is in every program, and on some systems has debug info.
pub(super) fn is_entry_point(name: &str) -> bool {
    matches!(name, "_start" | "_start_c")
}

/// The kind of machine code that has no debug info.
pub(super) fn kind_of_native(name: &str) -> CodeKind {
    if is_entry_point(name) || name.starts_with("runtime.") {
        return CodeKind::Runtime;
    }
    // C keeps names with a leading underscore for the implementation.
    let is_reserved = name.starts_with('_') || name.starts_with("operator new") || name.starts_with("operator delete");
    if is_reserved || name.ends_with("@plt") || is_standard(name) { CodeKind::Library } else { CodeKind::Own }
}

/// Whether a function belongs to a compiler or a standard library, whatever program it is in.
pub(super) fn is_of_implementation(name: &str) -> bool {
    let starts = ["__", "_IO_", "operator new", "operator delete"];
    starts.iter().any(|start| name.starts_with(start)) || name.ends_with("@plt") || is_standard(name)
}

/// Rust's `<Type as Trait>::method` is standard unless the type or the trait is another crate's.
fn is_standard(name: &str) -> bool {
    let Some(qualified) = name.strip_prefix('<') else {
        return crate_of(name).is_some_and(|it| STANDARD.contains(&it));
    };
    let of_trait = qualified.rsplit_once(" as ").and_then(|(_, path)| crate_of(path));
    [crate_of(qualified), of_trait].iter().flatten().all(|it| STANDARD.contains(it))
}

/// `app` of `&mut app::Reader<u8>`. A primitive type and a type parameter have none.
fn crate_of(path: &str) -> Option<&str> {
    let path = without_sigils(path);
    let end = path.find(|c| !is_word(c))?;
    path[end..].starts_with("::").then(|| &path[..end])
}

fn without_sigils(path: &str) -> &str {
    let path = path.trim_start_matches(['<', '&', '*', '[']);
    ["mut ", "const ", "dyn "].iter().fold(path, |path, word| path.strip_prefix(word).unwrap_or(path))
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Whether a name starts with these whole words: `app::run` and `<app::Reader as Read>::read` with `app`.
pub(super) fn starts_with(name: &str, start: &str) -> bool {
    let rest = without_sigils(name).strip_prefix(start);
    rest.is_some_and(|rest| !(start.ends_with(is_word) && rest.starts_with(is_word)))
}

/// The source file in a name from a perf map: `py::parse:/app/a.py` or `JS:*parse /app/a.js:3:9`.
pub(super) fn source_in(name: &str) -> Option<&str> {
    if let Some(python) = name.strip_prefix("py::") {
        return Some(python.split_once(':')?.1);
    }
    let place = name.rsplit_once(' ')?.1.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':');
    let path = place.strip_prefix("file://").unwrap_or(place);
    (path.starts_with('/') || path.starts_with("node:")).then_some(path)
}

/// If a function is in Go's standard library, the folder that holds that: `/opt/go/src/`, or nothing after `-trimpath`.
pub(super) fn go_root<'a>(name: &str, file: &'a str) -> Option<&'a str> {
    let (folder, _) = file.strip_suffix(".go")?.rsplit_once('/')?;
    let (package, _) = name.split_once('.')?;
    let root = folder.strip_suffix(package).filter(|root| root.is_empty() || root.ends_with('/'))?;
    kind_in_go_root(package).map(|_| root)
}

/// The kind of the code at a path below [`go_root`], if it is the standard library's.
pub(super) fn kind_in_go_root(path: &str) -> Option<CodeKind> {
    let first = path.split('/').next()?;
    if first == "runtime" || path.starts_with("internal/runtime/") {
        return Some(CodeKind::Runtime);
    }
    GO_STANDARD.split(' ').any(|package| package == first).then_some(CodeKind::Library)
}
