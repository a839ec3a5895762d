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
            Self::Line(path, 0) => format!("{}:?", printable(file_name(path))),
            Self::Line(path, line) => format!("{}:{line}", printable(file_name(path))),
            Self::Absent => "-".into(),
        }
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
