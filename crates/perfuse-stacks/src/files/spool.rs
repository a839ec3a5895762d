//! Large tables of our own making, kept where the kernel can drop their pages.

use crate::elf::Bytes;
use rustix::process::{Resource, getrlimit};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use tempfile::SpooledData;

/// Up to this many bytes stay in memory.
const SMALL: usize = 1 << 20;
const BUFFER: usize = 128 << 10;

/// The bytes that `write` writes, and what it returns. If they are many, they are mapped from a file without a name.
/// Where there is no room for one, `write` is called once more, and they are kept in memory.
pub(crate) fn spool<T>(mut write: impl FnMut(&mut dyn Write) -> io::Result<T>) -> io::Result<(Bytes, T)> {
    // Going past a limit on the size of files would end the process.
    let has_limit = getrlimit(Resource::Fsize).current.is_some();
    if !has_limit && let Ok(spooled) = through_file(&mut write) {
        return Ok(spooled);
    }
    let mut bytes = Vec::new();
    let outcome = write(&mut bytes)?;
    Ok((Bytes::Read(bytes), outcome))
}

fn through_file<T>(write: impl FnOnce(&mut dyn Write) -> io::Result<T>) -> io::Result<(Bytes, T)> {
    // `/tmp` is often memory itself.
    let folder = std::env::var_os("TMPDIR").map_or_else(|| PathBuf::from("/var/tmp"), PathBuf::from);
    let mut out = BufWriter::with_capacity(BUFFER, tempfile::spooled_tempfile_in(SMALL, folder));
    let outcome = write(&mut out)?;
    let bytes = match out.into_inner()?.into_inner() {
        SpooledData::InMemory(bytes) => Bytes::Read(bytes.into_inner()),
        SpooledData::OnDisk(file) => Bytes::map_unnamed(file)?,
    };
    Ok((bytes, outcome))
}
