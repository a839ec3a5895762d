//! One value of a row, in each format.

use crate::text::{file_name, printable};
use serde::{Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Cell<'a> {
    Text(&'a str),
    Number(u64),
    /// A path and a line.
    Line(&'a str, u32),
    Absent,
}

impl Cell<'_> {
    /// The value for a terminal.
    pub(crate) fn shown(self) -> String {
        match self {
            Self::Text(text) => printable(text).into(),
            Self::Number(number) => number.to_string(),
            Self::Line(path, line) => format!("{}:{line}", printable(file_name(path))),
            Self::Absent => "-".into(),
        }
    }

    /// The value as a CSV field. A spreadsheet runs what starts like a formula, unless an apostrophe comes first.
    pub(crate) fn csv(self) -> String {
        let mut text = if self == Self::Absent { String::new() } else { self.shown() };
        if text.trim_start().starts_with(['=', '+', '-', '@']) {
            text.insert(0, '\'');
        }
        if text.contains([',', '"', ';']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
    }
}

impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Text(text) => serializer.serialize_str(text),
            Self::Number(number) => serializer.serialize_u64(number),
            Self::Line(path, line) => serializer.collect_str(&format_args!("{}:{line}", file_name(path))),
            Self::Absent => serializer.serialize_none(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_in_csv() {
        let cases = [("f", "f"), ("f<a, b>", "\"f<a, b>\""), ("=1+1", "'=1+1"), ("@\"x\"", "\"'@\"\"x\"\"\"")];
        for (name, field) in cases {
            assert_eq!(Cell::Text(name).csv(), field);
        }
        assert!(!Cell::Text("a\r\nb\u{1b}[2J").csv().contains(char::is_control));
    }
}
