//! Numbers and names as people read them.

use perfuse_records::Printable;
use std::borrow::Cow;

/// A name from a measured program, with nothing left in it that a terminal would act on.
pub(crate) fn printable(name: &str) -> Cow<'_, str> {
    if name.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        name.into()
    } else {
        Printable(name).to_string().into()
    }
}

/// `1,234,567`.
pub(crate) fn grouped(number: u64) -> String {
    let mut text = number.to_string();
    for position in (1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(position, ',');
    }
    text
}

/// Nanoseconds in the largest unit that they fill.
pub(crate) fn duration(nanos: u64) -> String {
    let (scale, unit) = match nanos {
        0..1_000 => return format!("{nanos} ns"),
        1_000..1_000_000 => (1e3, "µs"),
        1_000_000..1_000_000_000 => (1e6, "ms"),
        _ => (1e9, "s"),
    };
    format!("{:.2} {unit}", nanos as f64 / scale)
}

/// `1 sample`, `1,200 samples`.
pub(crate) fn counted(number: u64, thing: &str) -> String {
    format!("{} {thing}{}", grouped(number), if number == 1 { "" } else { "s" })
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
        let ends = after.is_empty() || after.starts_with('(') || (generic && after.ends_with(['>', ')']));
        ends && (before.is_empty() || before.ends_with("::"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        assert_eq!([0, 999, 1000, 123_456, 1_234_567].map(grouped), ["0", "999", "1,000", "123,456", "1,234,567"]);
        assert_eq!([5, 1500, 2_000_000, 61_500_000_000].map(duration), ["5 ns", "1.50 µs", "2.00 ms", "61.50 s"]);
    }

    #[test]
    fn functions_are_found_by_their_short_names() {
        for full in ["parse", "app::parse", "App::parse(int) const", "app::parse<u8>", "<T as U>::parse::<u8>"] {
            assert!(means_function("parse", full), "{full}");
        }
        for full in ["reparse", "parse_all", "parse::inner", "parse<T>::inner"] {
            assert!(!means_function("parse", full), "{full}");
        }
    }
}
