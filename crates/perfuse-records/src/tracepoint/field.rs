//! One field of a tracepoint, and its value.

use std::fmt;

use crate::bytes::{Numbers, until_nul};
use crate::{ByteOrder, Printable};

/// Where a field's bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    Inline,
    /// From the field's offset to the end of the data.
    Rest,
    /// The field holds their length and their offset from the start of the data.
    Absolute,
    /// The field holds their length and their offset from its own end.
    Relative,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    Number,
    Pointer,
    Text,
    /// Numbers of this many bytes each.
    Array(u8),
}

/// One field of a tracepoint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    name: String,
    type_name: String,
    offset: u32,
    size: u32,
    signed: bool,
    place: Place,
    shape: Shape,
}

impl Field {
    /// Reads a line like `field:char comm[16]; offset:8; size:16; signed:0;`. Old kernels leave out the last part.
    pub(super) fn parse(line: &str) -> Option<Self> {
        let mut parts = line.split(';').filter_map(|part| part.split_once(':'));
        let declaration = parts.next()?.1.trim();
        let number = |key| parts.clone().find(|part| part.0.trim() == key)?.1.trim().parse::<u32>().ok();
        let (offset, size, signed) = (number("offset")?, number("size")?, number("signed") == Some(1));

        let (head, bound) = match declaration.strip_suffix(']') {
            Some(rest) => rest.split_once('[').map(|(head, bound)| (head, Some(bound)))?,
            None => (declaration, None),
        };
        let (type_name, name) = head.split_at(head.rfind([' ', '*'])? + 1);
        let type_name = type_name.trim();
        let (place, element) = match type_name.split_once(' ') {
            Some(("__data_loc", element)) => (Place::Absolute, element),
            Some(("__rel_loc", element)) => (Place::Relative, element),
            _ if size == 0 => (Place::Rest, type_name),
            _ => (Place::Inline, type_name),
        };
        let element = element.trim_end_matches("[]").trim_start_matches("const ").trim();
        let shape = match (place, bound) {
            (Place::Inline, None) if element.contains('*') => Shape::Pointer,
            (Place::Inline, None) => Shape::Number,
            _ if element == "char" => Shape::Text,
            _ => {
                let by_bound = bound.and_then(|bound| size.checked_div(bound.parse().ok()?));
                Shape::Array(
                    by_bound.filter(|width| matches!(width, 1 | 2 | 4 | 8)).map_or(width(element), |w| w as u8),
                )
            }
        };
        let type_name = bound.map_or_else(|| type_name.to_owned(), |bound| format!("{type_name}[{bound}]"));
        (!name.is_empty()).then(|| Self { name: name.to_owned(), type_name, offset, size, signed, place, shape })
    }

    /// The field's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type in C, such as `pid_t` or `char[16]`.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// Its offset in the data, in bytes.
    pub fn offset(&self) -> usize {
        self.offset as usize
    }

    /// Its size in bytes; for a field of varying length, the size of the reference to it.
    pub fn size(&self) -> usize {
        self.size as usize
    }

    /// The field's value in [`Sample::raw`](crate::Sample::raw); `None` if it lies past the end.
    pub fn value<'a>(&self, raw: &'a [u8], order: ByteOrder) -> Option<Value<'a>> {
        let rest = raw.get(self.offset()..)?;
        let bytes = match self.place {
            Place::Inline => rest.get(..self.size())?,
            Place::Rest => rest,
            Place::Absolute | Place::Relative => {
                let reference = order.u32_at(rest, 0)? as usize;
                let base = if self.place == Place::Relative { &rest[4..] } else { raw };
                base.get(reference & 0xffff..)?.get(..reference >> 16)?
            }
        };
        Some(match self.shape {
            Shape::Number => number(bytes, self.signed, order),
            Shape::Pointer => match number(bytes, false, order) {
                Value::Unsigned(address) => Value::Pointer(address),
                other => other,
            },
            Shape::Text => Value::Text(until_nul(bytes)),
            Shape::Array(1) => Value::Bytes(bytes),
            Shape::Array(width) => Value::Array(Array { bytes, width, signed: self.signed, order }),
        })
    }
}

/// The size of a C type that has the same size everywhere; 1 for any other, whose arrays are then plain bytes.
fn width(element: &str) -> u8 {
    match element.trim_start_matches("unsigned ").trim_start_matches("__") {
        "u16" | "s16" | "short" => 2,
        "u32" | "s32" | "int" | "pid_t" => 4,
        "u64" | "s64" | "long long" => 8,
        _ => 1,
    }
}

fn number(bytes: &[u8], signed: bool, order: ByteOrder) -> Value<'_> {
    let value = match *bytes {
        [a] => a.into(),
        [a, b] => order.u16([a, b]).into(),
        [a, b, c, d] => order.u32([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => order.u64([a, b, c, d, e, f, g, h]),
        _ => return Value::Bytes(bytes),
    };
    let spare = 64 - 8 * bytes.len();
    if signed { Value::Signed((value << spare) as i64 >> spare) } else { Value::Unsigned(value) }
}

/// The value of a tracepoint's field. It displays safely on a terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// An unsigned number.
    Unsigned(u64),
    /// A signed number.
    Signed(i64),
    /// An address.
    Pointer(u64),
    /// A string, which need not be UTF-8.
    Text(&'a [u8]),
    /// An array of numbers wider than a byte.
    Array(Array<'a>),
    /// Anything else.
    Bytes(&'a [u8]),
}

impl<'a> Value<'a> {
    /// A number or address; a negative number in two's complement.
    pub fn as_u64(&self) -> Option<u64> {
        match *self {
            Self::Unsigned(value) | Self::Pointer(value) => Some(value),
            Self::Signed(value) => Some(value as u64),
            _ => None,
        }
    }

    /// A number or address, taken as signed.
    pub fn as_i64(&self) -> Option<i64> {
        self.as_u64().map(|value| value as i64)
    }

    /// A string that is UTF-8.
    pub fn as_str(&self) -> Option<&'a str> {
        if let Self::Text(text) = self { str::from_utf8(text).ok() } else { None }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsigned(value) => value.fmt(f),
            Self::Signed(value) => value.fmt(f),
            Self::Pointer(address) => write!(f, "{address:#x}"),
            Self::Text(text) => Printable(text).fmt(f),
            Self::Bytes(bytes) => bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")),
            Self::Array(array) => {
                f.write_str("[")?;
                for (index, value) in array.iter().enumerate() {
                    write!(f, "{}{value}", if index == 0 { "" } else { "," })?;
                }
                f.write_str("]")
            }
        }
    }
}

/// An array of numbers in a tracepoint's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Array<'a> {
    bytes: &'a [u8],
    width: u8,
    signed: bool,
    order: ByteOrder,
}

impl<'a> Array<'a> {
    /// The numbers.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Value<'a>> + Clone + use<'a> {
        let Self { bytes, width, signed, order } = *self;
        bytes.chunks_exact(width.into()).map(move |element| number(element, signed, order))
    }
}
