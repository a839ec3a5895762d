//! Code that a program has copied to anonymous memory at its own address, to get it onto huge pages.

use super::module::ModuleKind;
use super::tracker::{Program, Tracker};
use crate::elf::Elf;
use crate::find::Sighting;
use perfuse_records::{FileId, Mmap};
use std::fs;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// How many bytes of the memory are compared with the file.
const COMPARED: u64 = 16 << 10;

impl Tracker {
    /// Whether an anonymous mapping holds the code of a file, as which it has then been noted.
    ///
    /// The kernel does not report `dlclose`, so other code may have taken a library's place: a live process's memory must
    /// show that it is the same. Where that cannot be read, only the program's own code counts, which is never unloaded.
    pub(super) fn keeps_file_code(&mut self, mmap: &Mmap<'_>, seen: Sighting, age: i64) -> bool {
        let covering = self.space(seen.pid).mapping(seen.start).filter(|mapping| mapping.end >= seen.end);
        let Some(mapping) = covering else {
            // A record without an age was made up from `/proc`, for a process that was running already.
            return self.search.is_live() && age == 0 && self.map_moved_program(mmap, seen).is_some();
        };
        let module = self.module(mapping.module);
        // Our recorder has judged, and has stored a file's code as the file's.
        if module.kind() != ModuleKind::File || self.search.carried.is_some() {
            return false;
        }
        let seen = Sighting { offset: mapping.locate(seen.start).offset, ..seen };
        let compared = self.search.is_live().then(|| is_copy(module.binary()?, seen)).flatten();
        compared.unwrap_or_else(|| self.process(seen.pid).program == Program::Known(mapping.module))
    }

    /// Notes a mapping as the program's, if it lies where the kernel has loaded the program's code and is a copy of that.
    fn map_moved_program(&mut self, mmap: &Mmap<'_>, seen: Sighting) -> Option<()> {
        let loaded = program_code(seen.pid).filter(|code| code.start < seen.end && seen.start < code.end)?;
        let link = format!("/proc/{}/exe", seen.pid);
        let elf = Elf::open(Path::new(&link))?;
        let segment = elf.segments.iter().find(|segment| segment.is_code)?;
        let seen = Sighting { offset: segment.offset.checked_add(seen.start)?.checked_sub(loaded.start)?, ..seen };
        let path = fs::read_link(&link).ok().filter(|_| is_copy(&elf, seen) == Some(true))?;
        let file = elf.source.metadata()?;
        let (major, minor) = (rustix::fs::major(file.dev()), rustix::fs::minor(file.dev()));
        let mut of_file: Mmap<'_> = *mmap;
        of_file.path = path.as_os_str().as_encoded_bytes();
        of_file.offset = seen.offset;
        of_file.file = FileId::Inode { major, minor, inode: file.ino(), generation: 0 };
        // A program in a memory file has a path like that of generated code.
        (!super::maps::is_anonymous(of_file.path)).then(|| self.map_user(&of_file, seen, 0))
    }
}

/// `None` if either cannot be read.
fn is_copy(elf: &Elf, seen: Sighting) -> Option<bool> {
    let memory = seen.read(COMPARED)?;
    let file = elf.source.read_up_to(seen.offset.checked_sub(elf.source.start())?, memory.len() as u64)?;
    // Memory that has just been mapped over the code is empty until the copy is made.
    memory.iter().any(|&byte| byte != 0).then(|| memory.starts_with(&file))
}

/// The fields `startcode` and `endcode` of `/proc/PID/stat`.
fn program_code(pid: u32) -> Option<Range<u64>> {
    let stat = String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?).into_owned();
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace().skip(23).map(|field| field.parse().ok());
    Some(fields.next()??..fields.next()??)
}
