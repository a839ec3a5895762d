//! Why a record could not be decoded or encoded.

use std::fmt;

use crate::RecordType;

/// Why a record could not be decoded or encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The bytes end before the record does.
    Incomplete,
    /// The header gives a size, this one, that is less than that of the header itself.
    BadSize(u16),
    /// The fields that the layout and the record's own counts call for do not fit in the record.
    Malformed(RecordType),
    /// The encoded record would take this many bytes, and a record's size has 16 bits.
    TooLarge(usize),
    /// The value given for the named field cannot be written in this layout.
    Unrepresentable(&'static str),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Incomplete => f.write_str("the data ends in the middle of a record"),
            Self::BadSize(size) => write!(f, "a record claims a size of {size} bytes, less than its own header"),
            Self::Malformed(kind) => {
                write!(f, "a {kind} record is too short for its fields: it is damaged, or belongs to another event")
            }
            Self::TooLarge(size) => {
                write!(f, "a record of {size} bytes is over the limit of 65535: shorten its stack, data or name")
            }
            Self::Unrepresentable(field) => write!(f, "the record's layout cannot hold the given {field}"),
        }
    }
}

impl std::error::Error for Error {}
