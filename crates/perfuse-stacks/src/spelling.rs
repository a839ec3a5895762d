//! The short ways in which users name a function.

/// What a compiler adds to the name of a function's copies and parts.
const CLONES: [&str; 6] = [".constprop.", ".isra.", ".part.", ".cold", ".lto_priv.", ".llvm."];

/// Whether a user who typed `wanted` means the function `full`: its path and its parameters may be left out.
pub fn means_function(wanted: &str, full: &str) -> bool {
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
