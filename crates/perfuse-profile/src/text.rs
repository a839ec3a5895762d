//! Numbers and names as people read them.

use perfuse_records::Printable;
use std::borrow::Cow;

/// What a compiler adds to the name of a function's copies and parts.
const CLONES: [&str; 6] = [".constprop.", ".isra.", ".part.", ".cold", ".lto_priv.", ".llvm."];

/// A name from a measured program, with nothing left in it that a terminal would act on.
pub(crate) fn printable(name: &str) -> Cow<'_, str> {
    if name.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        name.into()
    } else {
        Printable(name).to_string().into()
    }
}

pub(crate) fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether a user who typed `wanted` means the function `full`: its path and its parameters may be left out.
pub(crate) fn means_function(wanted: &str, full: &str) -> bool {
    full.match_indices(wanted).any(|(start, _)| {
        let (before, after) = (&full[..start], &full[start + wanted.len()..]);
        let generic = after.starts_with('<') || after.starts_with("::<");
        let is_clone = CLONES.iter().any(|suffix| after.starts_with(suffix));
        let ends = after.is_empty() || is_clone || after.starts_with('(') || (generic && after.ends_with(['>', ')']));
        ends && (before.is_empty() || before.ends_with("::") || before.ends_with('.'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_are_found_by_their_short_names() {
        for full in ["parse", "app::parse", "App::parse(int) const", "app::parse<u8>", "<T as U>::parse::<u8>"] {
            assert!(means_function("parse", full), "{full}");
        }
        for full in ["Reader.parse", "app.Reader.parse(String)", "parse.constprop.0"] {
            assert!(means_function("parse", full), "{full}");
        }
        for full in ["reparse", "parse_all", "parse::inner", "parse<T>::inner"] {
            assert!(!means_function("parse", full), "{full}");
        }
    }
}
