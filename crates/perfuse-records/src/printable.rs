//! Untrusted names, made safe to show.

use std::fmt::{self, Write};

/// Shows a name from a profiled program or a file so that it cannot act on a terminal or break a line.
///
/// Control characters, those that reorder text, and bytes that are not UTF-8 appear as escapes. Width, alignment and
/// precision work as for a string.
///
/// ```
/// # use perfuse_records::Printable;
/// assert_eq!(Printable(b"caf\xc3\xa9\x1b[2J\n\xff").to_string(), r"café\x1b[2J\x0a\xff");
/// assert_eq!(format!("{:>6}", Printable("a\t")), r" a\x09");
/// ```
#[derive(Clone, Copy, Debug)]
#[allow(clippy::exhaustive_structs, reason = "a wrapper that is built in place")]
pub struct Printable<T>(pub T);

impl<T: AsRef<[u8]>> fmt::Display for Printable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(self.0.as_ref(), f)
    }
}

fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn show(bytes: &[u8], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    if let Ok(text) = str::from_utf8(bytes)
        && !text.contains(is_active)
    {
        return f.pad(text);
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                _ if !is_active(c) => text.push(c),
                '\0'..='\x7f' => write!(text, "\\x{:02x}", u32::from(c))?,
                _ => write!(text, "{}", c.escape_unicode())?,
            }
        }
        for byte in chunk.invalid() {
            write!(text, "\\x{byte:02x}")?;
        }
    }
    f.pad(&text)
}
