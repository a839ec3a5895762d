//! The library's file, and the page that its processes share with the recorder.

use super::protocol::{self, PAGE_ADDRESS, Page};
use perfuse::event::Breakpoint;
use perfuse::{Error, ErrorKind, Event, Result};
use rustix::fs::StatVfsMountFlags;
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, Permissions};
use std::hash::BuildHasher;
use std::io::{self, Write};
use std::mem::offset_of;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use tempfile::NamedTempFile;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));

/// What it takes to sample the allocations of a program and its children. It needs the feature `heap`.
///
/// ```no_run
/// # use perfuse::child::HeldChild;
/// # use perfuse_recorder::{Config, Heap};
/// let heap = Heap::new()?;
/// let mut command = std::process::Command::new("./app");
/// heap.preload_into(&mut command);
/// let child = HeldChild::spawn(command)?;
/// let recorder = Config::new().heap(heap).start(&[(&child).into()])?;
/// # Ok::<(), perfuse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Heap {
    pub(super) library: PathBuf,
    page: Arc<NamedTempFile>,
}

impl Heap {
    /// Puts the library into a folder of this user's in `TMPDIR`. It stays there, since a child that outlives the
    /// recording still names it to the programs that it starts.
    ///
    /// # Errors
    /// On an architecture other than x86-64 and AArch64, or if the folder cannot hold a library.
    pub fn new() -> Result<Self> {
        if LIBRARY.is_empty() {
            let why = "this build cannot sample the heap: that takes x86-64 or AArch64, and the feature `heap`";
            return Err(Error::new(ErrorKind::UnsupportedEvent, why));
        }
        let folder = std::env::temp_dir().join(format!("perfuse-{}", rustix::process::geteuid().as_raw()));
        Self::in_folder(&folder).map_err(|error| {
            let place = folder.display();
            let message = format!("cannot keep the heap's library in {place}: {error}; name another folder in TMPDIR");
            Error::new(ErrorKind::Io, message)
        })
    }

    fn in_folder(folder: &Path) -> io::Result<Self> {
        let folder = &std::path::absolute(folder)?;
        make_own_folder(folder)?;
        let library = folder.join(format!("heap-{:016x}.so", rustc_hash::FxBuildHasher.hash_one(LIBRARY)));
        if !fs::read(&library).is_ok_and(|bytes| bytes == LIBRARY) {
            let mut draft = NamedTempFile::new_in(folder)?;
            draft.write_all(LIBRARY)?;
            draft.as_file().set_permissions(Permissions::from_mode(0o755))?;
            draft.persist(&library)?;
        }
        // Written out, since a store to a hole in a full file system would kill the program.
        let mut page = tempfile::Builder::new().prefix("page-").tempfile_in(folder)?;
        page.write_all(&[0; size_of::<Page>()])?;
        Ok(Self { library: library.canonicalize()?, page: Arc::new(page) })
    }

    /// Sets the variables with which a program loads the library.
    pub fn preload_into(&self, command: &mut Command) {
        let joined = |name: &str, ours: &OsStr| {
            let theirs = std::env::var_os(name).filter(|value| !value.is_empty());
            [Some(ours.to_owned()), theirs].into_iter().flatten().collect::<Vec<OsString>>().join(OsStr::new(":"))
        };
        command.env("LD_PRELOAD", joined("LD_PRELOAD", self.library.as_os_str()));
        // AddressSanitizer ends a program in which another library comes before it.
        command.env("ASAN_OPTIONS", joined("ASAN_OPTIONS", OsStr::new("verify_asan_link_order=0")));
        command.env(OsStr::from_bytes(protocol::VARIABLE.to_bytes()), self.page.path());
    }

    pub(in crate::live) fn event(has_stack: bool) -> Event {
        let offset = if has_stack { offset_of!(Page, with_stack) } else { offset_of!(Page, without_stack) };
        Event::from(Breakpoint::write((PAGE_ADDRESS + offset) as u64, 8)).user_only().named("the heap's breakpoint")
    }

    /// Has the processes wait rather than overfill rings of this size.
    pub(in crate::live) fn limit(&self, ring_bytes: u64, dump_bytes: u32) {
        self.write(offset_of!(Page, stack_bytes), dump_bytes.into());
        self.write(offset_of!(Page, window), ring_bytes / 2);
    }

    /// Empties the rings, and lets the processes know.
    pub(in crate::live) fn around_pass<T>(&self, empty_rings: impl FnOnce() -> T) -> T {
        let mut sent = [0; 8];
        _ = self.page.as_file().read_exact_at(&mut sent, offset_of!(Page, sent) as u64);
        let result = empty_rings();
        self.write(offset_of!(Page, drained), u64::from_ne_bytes(sent));
        result
    }

    /// Says that nothing is to be waited for any more.
    pub(in crate::live) fn release(&self) {
        self.write(offset_of!(Page, window), 0);
    }

    /// If this fails, the processes give up waiting, and what is then lost is counted.
    fn write(&self, offset: usize, value: u64) {
        _ = self.page.as_file().write_all_at(&value.to_ne_bytes(), offset as u64);
    }
}

/// Whoever can write to the folder could have the program run their code.
fn make_own_folder(folder: &Path) -> io::Result<()> {
    if folder.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte)) {
        return Err(io::Error::other("the loader takes no path with a space, a colon or a dollar sign"));
    }
    match DirBuilder::new().mode(0o755).create(folder) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    let found = fs::symlink_metadata(folder)?;
    if !found.is_dir() || found.uid() != rustix::process::geteuid().as_raw() || found.mode() & 0o022 != 0 {
        return Err(io::Error::other("it is not a folder that only this user can write to"));
    }
    if rustix::fs::statvfs(folder)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other("its file system is mounted with noexec"));
    }
    Ok(())
}
