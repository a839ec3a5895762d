//! A file that has yet to take its name.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;

use rustix::fs::{
    AtFlags, FlockOperation, Mode, OFlags, RenameFlags, flock, openat, renameat, renameat_with, unlinkat,
};
use rustix::io::Errno;

use super::entry::{FileId, lock, look};

/// A file under a temporary name, which is removed unless it is given its own.
#[derive(Debug)]
pub struct Draft {
    folder: File,
    temporary: Option<OsString>,
    name: OsString,
}

impl Draft {
    pub(super) fn create(folder: File, name: OsString, mode: Mode) -> io::Result<(Self, File)> {
        let temporary = OsString::from(format!(".perfuse-{:016x}", RandomState::new().hash_one(&name)));
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = File::from(openat(&folder, &temporary, flags, mode)?);
        // The lock tells other runs that the file is in use. Where there are no locks they cannot know.
        _ = flock(&file, FlockOperation::NonBlockingLockExclusive);
        Ok((Self { folder, temporary: Some(temporary), name }, file))
    }

    /// Takes the name from whatever has it.
    ///
    /// # Errors
    /// If the system refuses.
    pub fn replace(mut self) -> io::Result<()> {
        renameat(&self.folder, self.temporary()?, &self.folder, &self.name)?;
        self.temporary = None;
        Ok(())
    }

    /// Takes the name with `suffix` added, unless something has that.
    ///
    /// # Errors
    /// [`AlreadyExists`](io::ErrorKind::AlreadyExists) if something does.
    pub fn take_free(&mut self, suffix: &str) -> io::Result<()> {
        let name = self.name_with(suffix);
        let temporary = self.temporary()?;
        match renameat_with(&self.folder, temporary, &self.folder, &name, RenameFlags::NOREPLACE) {
            // NFS has no such rename.
            Err(Errno::INVAL | Errno::NOSYS) if look(&self.folder, &name)?.is_some() => Err(Errno::EXIST),
            Err(Errno::INVAL | Errno::NOSYS) => renameat(&self.folder, temporary, &self.folder, &name),
            result => result,
        }?;
        self.temporary = None;
        Ok(())
    }

    /// Takes the name, and keeps a file that had it under the name with `suffix` added. Tells whether there was one.
    ///
    /// # Errors
    /// [`ResourceBusy`](io::ErrorKind::ResourceBusy) if the draft of another run has the name and is still open.
    pub fn displace(&mut self, suffix: &str) -> io::Result<bool> {
        let mut displaced = false;
        loop {
            match self.take_free("") {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                result => return result.map(|()| displaced),
            }
            let Some(found) = look(&self.folder, &self.name)? else { continue };
            let _held = lock(&self.folder, &self.name)?;
            // Another run may have moved that file, and given the name to its own, before we had the lock.
            if look(&self.folder, &self.name)?.as_ref().map(FileId::of) != Some(FileId::of(&found)) {
                continue;
            }
            if found.len() == 0 {
                unlinkat(&self.folder, &self.name, AtFlags::empty())?;
            } else {
                renameat(&self.folder, &self.name, &self.folder, self.name_with(suffix))?;
                displaced = true;
            }
        }
    }

    fn temporary(&self) -> io::Result<&OsStr> {
        self.temporary.as_deref().ok_or_else(|| io::Error::other("the file has its name already"))
    }

    fn name_with(&self, suffix: &str) -> OsString {
        [&self.name, OsStr::new(suffix)].into_iter().collect()
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(temporary) = &self.temporary {
            _ = unlinkat(&self.folder, temporary, AtFlags::empty());
        }
    }
}
