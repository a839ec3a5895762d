//! The viewer.

use crate::model::Profile;
use std::io::{self, Write};

impl Profile {
    /// Writes the viewer: one page that needs no network. It shows source lines with
    /// [`Options::lines`](crate::Options::lines), and a timeline with [`Options::timeline`](crate::Options::timeline).
    pub fn write_html(&self, _title: &str, _out: impl Write) -> io::Result<()> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "the viewer is not built yet"))
    }
}
