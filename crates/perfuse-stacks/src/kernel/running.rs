//! The symbols of the kernel that is running.
//!
//! It takes longer to print them than a short recording takes in all, so one copy is kept: the kernel's own symbols,
//! which are fixed for a boot, then the boot's id, then a checksum. They are real addresses, so the copy is private.

use super::kallsyms::Kallsyms;
use crate::elf::build_id_in_notes;
use crate::files::{Opened, cache_home, is_ours, write_whole};
use crate::find::same_build_id;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

/// The build id of the kernel that is running, for the header of a recording.
#[doc(hidden)]
pub fn running_kernel_build_id() -> Option<Vec<u8>> {
    build_id_in_notes(&fs::read("/sys/kernel/notes").ok()?, gimli::NativeEndian::default())
}

/// Whether a recording's kernel is the one that runs here. The release decides only where a build id cannot.
pub(crate) fn is_running(build_id: Option<&[u8]>, release: Option<&str>) -> bool {
    match (build_id, running_kernel_build_id()) {
        (Some(recorded), Some(running)) => same_build_id(recorded, &running),
        _ => release.is_some_and(|release| rustix::system::uname().release().to_bytes() == release.as_bytes()),
    }
}

/// With the symbols of modules and BPF programs, which come and go.
pub(crate) fn all() -> Option<Vec<u8>> {
    // The file states no size.
    let mut text = Vec::with_capacity(8 << 20);
    File::open("/proc/kallsyms").ok()?.read_to_end(&mut text).ok()?;
    Some(text)
}

/// Without them. `None` if this user may not see addresses, whatever copy there is.
pub(crate) fn core() -> Option<Kallsyms> {
    let mut head = [0; 2048];
    File::open("/proc/kallsyms").ok()?.read_exact(&mut head).ok()?;
    let is_hidden = |line: &[u8]| line.iter().take_while(|&&byte| byte != b' ').all(|&byte| byte == b'0');
    if head.split(|&byte| byte == b'\n').all(is_hidden) {
        return None;
    }
    let boot = fs::read("/proc/sys/kernel/random/boot_id").ok();
    let place = cache_home().map(|cache| cache.join("perfuse/kallsyms/current")).zip(boot);
    let copy = place.as_ref().and_then(|(path, boot)| read_copy(path, boot));
    Kallsyms::parse(copy.or_else(|| {
        let mut text = all()?;
        let first_module = text.iter().position(|&byte| byte == b'\t').unwrap_or(text.len());
        text.truncate(text[..first_module].iter().rposition(|&byte| byte == b'\n')? + 1);
        if let Some((path, boot)) = &place {
            let checksum = crc32fast::hash(&text).to_le_bytes();
            _ = write_whole(path, |file| [&text[..], boot, &checksum].iter().try_for_each(|part| file.write_all(part)));
        }
        Some(text)
    })?)
}

fn read_copy(path: &Path, boot: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Opened::new(path).filter(|copy| is_ours(&copy.metadata))?.read_all(256 << 20)?;
    let (rest, checksum) = bytes.split_last_chunk()?;
    let text = rest.strip_suffix(boot).filter(|text| crc32fast::hash(text).to_le_bytes() == *checksum)?;
    bytes.truncate(text.len());
    Some(bytes)
}
