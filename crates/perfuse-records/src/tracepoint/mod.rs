//! The fields of tracepoints, decoded by name.
//!
//! Each tracepoint describes its data in a `format` file in tracefs, of which recordings keep a copy.
//!
//! ```
//! use perfuse_records::ByteOrder;
//! use perfuse_records::tracepoint::{Format, Value};
//!
//! let format = Format::parse("name: tick\nID: 7\nformat:\n\tfield:int delta;\toffset:0;\tsize:4;\tsigned:1;\n")?;
//! let raw = (-3i32).to_ne_bytes();
//! assert_eq!(format.field("delta").unwrap().value(&raw, ByteOrder::NATIVE), Some(Value::Signed(-3)));
//! # Ok::<(), perfuse_records::tracepoint::FormatError>(())
//! ```

mod field;

use std::fmt;

pub use field::{Array, Field, Value};

use crate::{ByteOrder, Printable};

/// The description of a tracepoint's data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Format {
    text: String,
    name: String,
    id: u64,
    fields: Vec<Field>,
}

/// A `format` file that could not be understood.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FormatError(String);

impl fmt::Display for FormatError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "this is not a tracepoint's format file: {}", self.0)
    }
}

impl std::error::Error for FormatError {}

impl Format {
    /// Reads the text of a `format` file.
    ///
    /// # Errors
    /// If it has no name or id, or a field that lacks its name, offset or size.
    pub fn parse(text: &str) -> Result<Self, FormatError> {
        let (mut name, mut id, mut fields) = (None, None, Vec::new());
        for line in text.lines().map(str::trim).take_while(|line| !line.starts_with("print fmt:")) {
            if let Some(rest) = line.strip_prefix("name:") {
                name = Some(rest.trim().to_owned());
            } else if let Some(rest) = line.strip_prefix("ID:") {
                id = rest.trim().parse().ok();
            } else if line.starts_with("field") {
                let bad = || FormatError(format!("cannot read the line `{:.200}`", Printable(line)));
                fields.push(Field::parse(line).ok_or_else(bad)?);
            }
        }
        let name = name.ok_or_else(|| FormatError("it has no `name:` line".into()))?;
        let id = id.ok_or_else(|| FormatError("it has no `ID:` line with a number".into()))?;
        Ok(Self { text: text.to_owned(), name, id, fields })
    }

    /// The text that was parsed.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The tracepoint's name, without its subsystem.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number that selects the tracepoint in `perf_event_attr::config`.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// All fields, the `common_` ones first.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The field of this name.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name() == name)
    }

    /// The tracepoint's own fields in [`Sample::raw`](crate::Sample::raw), leaving out any that lies past its end.
    pub fn decode<'a>(&'a self, raw: &'a [u8], order: ByteOrder) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        let own = self.fields.iter().filter(|field| !field.name().starts_with("common_"));
        own.filter_map(move |field| Some((field.name(), field.value(raw, order)?)))
    }
}
