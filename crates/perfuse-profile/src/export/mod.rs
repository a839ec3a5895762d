//! Formats for other tools and for browsers.

mod firefox;
pub(crate) mod flame;
mod folded;
mod pprof;

use crate::model::Profile;
use std::io::{self, Write};

impl Profile {
    /// Writes the viewer: one page that needs no network. It shows source lines with
    /// [`Options::lines`](crate::Options::lines), and a timeline with [`Options::timeline`](crate::Options::timeline).
    pub fn write_html(&self, mut out: impl Write) -> io::Result<()> {
        crate::html::write(self, &mut out)
    }
}
