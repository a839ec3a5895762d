//! The standard streams.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;

/// Writes `label: text` to standard error. Control characters other than line ends are escaped, since the text may
/// quote a measured program, and a closed stream is no reason to stop.
pub(crate) fn say(label: &str, text: impl Display) {
    let mut line = format!("{label}: ");
    for c in text.to_string().chars() {
        if c.is_control() && c != '\n' { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line.push('\n');
    _ = io::stderr().write_all(line.as_bytes());
}

/// Writes a doubt or a hint to standard error.
pub(crate) fn note(text: impl Display) {
    say("note", text);
}

/// The columns of a stream, if it is a terminal that knows them.
pub(crate) fn terminal_width(stream: impl AsFd) -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(stream).ok()?;
    Some(size.ws_col.into()).filter(|&columns| columns > 0)
}

/// Our own descriptor for a path that names one. Opening it anew would lose its offset, and fails for a socket.
pub(super) fn standard_stream(path: &Path) -> Option<io::Result<File>> {
    match path.to_str()? {
        "-" | "/dev/stdout" | "/dev/fd/1" => Some(duplicate(io::stdout())),
        "/dev/stderr" | "/dev/fd/2" => Some(duplicate(io::stderr())),
        _ => None,
    }
}

pub(super) fn duplicate(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}
