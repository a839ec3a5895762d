//! The viewer.

use crate::model::Profile;
use std::io::{self, Write};

pub(crate) fn write(_: &Profile, _: &mut dyn Write) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "the viewer is not built yet"))
}
