//! Places to write to, for a process that may have more rights than the others who can write there.
//!
//! A path is resolved once, to an open folder and a name in it. A file is written as a [`Draft`] in that folder and then
//! renamed, so nothing that exists is ever written into, and no half-written file has the name.

mod draft;
mod entry;

pub use draft::Draft;
pub use entry::FileId;

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, PROC_SUPER_MAGIC, fstatfs, openat, readlinkat};
use rustix::io::Errno;
use rustix::process::geteuid;

use entry::{lock, look, open_entry};

/// The kernel's own limit for one path.
const MAX_LINKS: u32 = 40;
const WRITABLE_BY_ALL: u32 = 0o002;

/// Who may read a new file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Its owner alone.
    Private,
    /// Whoever the umask lets, but no more than could read a file of ours that it replaces.
    Usual,
}

/// A name in a folder, reached through no link that another user could have aimed at a place that is closed to them.
#[derive(Debug)]
pub struct Destination {
    folder: File,
    name: OsString,
    /// The path of that name, for messages.
    path: PathBuf,
    found: Option<Metadata>,
}

impl Destination {
    /// Follows `path` to its end. It never blocks.
    ///
    /// # Errors
    /// If its folder is missing, or it is a folder, another user's link, or another user's pipe in a public folder.
    pub fn resolve(path: &Path) -> io::Result<Self> {
        // The current folder may be closed to this user, which must not matter to an absolute path.
        let base = open_entry(CWD, if path.is_absolute() { "/" } else { "." }.as_ref(), OFlags::DIRECTORY)?;
        let mut links_left = MAX_LINKS;
        Self::resolve_from(base, path, path.into(), &mut links_left)
    }

    fn resolve_from(base: File, path: &Path, shown: PathBuf, links_left: &mut u32) -> io::Result<Self> {
        let names_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let (Some(parent), Some(name), false) = (path.parent(), path.file_name(), names_folder) else {
            return Err(is_a_folder());
        };
        let folder = open_folder(base, parent, links_left)?;
        let mut found = look(&folder, name)?;
        if found.as_ref().is_some_and(Metadata::is_symlink) {
            // The links in procfs are the kernel's, and those to pipes have no path to follow.
            let by_kernel = is_procfs(&folder)?;
            if by_kernel {
                found = Some(open_entry(&folder, name, OFlags::empty())?.metadata()?);
            }
            if !by_kernel || found.as_ref().is_some_and(Metadata::is_file) {
                let link = read_link(&folder, name, links_left)?;
                if link.is_foreign {
                    return Err(refusal(format!("it is a link that user {} has made", link.maker)));
                }
                return Self::resolve_from(folder, &link.path, shown.with_file_name(&link.path), links_left);
            }
        }
        if let Some(found) = &found {
            if found.is_dir() {
                return Err(is_a_folder());
            }
            if found.file_type().is_fifo() && is_foreign(found) && folder.metadata()?.mode() & WRITABLE_BY_ALL != 0 {
                return Err(refusal(format!("it is a pipe that user {} has put in a public folder", found.uid())));
            }
        }
        Ok(Self { folder, name: name.into(), path: shown, found })
    }

    /// What had the name when it was resolved.
    pub fn found(&self) -> Option<&Metadata> {
        self.found.as_ref()
    }

    /// The path that the links have led to.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it is a pipe, a socket or a device, which is written to and never replaced.
    pub fn is_stream(&self) -> bool {
        self.found().is_some_and(|found| !found.is_file())
    }

    /// Whether it is a pipe or a socket, which cannot seek and may wait for a reader.
    pub fn is_pipe(&self) -> bool {
        self.found().is_some_and(|found| found.file_type().is_fifo() || found.file_type().is_socket())
    }

    /// Whether both are one name in one folder, whether or not a file has it.
    pub fn has_name_of(&self, other: &Self) -> bool {
        let folder = |place: &Self| place.folder.metadata().ok().map(|folder| FileId::of(&folder));
        self.name == other.name && folder(self) == folder(other)
    }

    /// Fails if the file with this name is the [`Draft`] of another run, which still has it open.
    ///
    /// # Errors
    /// [`ResourceBusy`](io::ErrorKind::ResourceBusy).
    pub fn check_unused(&self) -> io::Result<()> {
        lock(&self.folder, &self.name).map(drop)
    }

    /// Opens a [stream](Self::is_stream). A pipe waits for its reader.
    ///
    /// # Errors
    /// If it cannot be written, or something else has taken its name.
    pub fn open_stream(&self) -> io::Result<File> {
        let follow = if is_procfs(&self.folder)? { OFlags::empty() } else { OFlags::NOFOLLOW };
        let flags = OFlags::WRONLY | OFlags::NOCTTY | OFlags::CLOEXEC | follow;
        let file = File::from(openat(&self.folder, &self.name, flags, Mode::empty())?);
        if self.found().map(FileId::of) != Some(FileId::of(&file.metadata()?)) {
            return Err(refusal("it was replaced while it was being opened".into()));
        }
        Ok(file)
    }

    /// Begins a file that is to take this name.
    ///
    /// # Errors
    /// If no file can be made in the folder.
    pub fn draft(self, access: Access) -> io::Result<(Draft, File)> {
        let ours = self.found().filter(|found| found.uid() == geteuid().as_raw());
        let mode = match access {
            Access::Private => 0o600,
            Access::Usual => ours.map_or(0o666, |found| found.mode() & 0o666),
        };
        Draft::create(self.folder, self.name, Mode::from_raw_mode(mode))
    }
}

/// Walks down from `base`. Root follows another user's link only to a folder in which that user can write.
fn open_folder(base: File, path: &Path, links_left: &mut u32) -> io::Result<File> {
    let mut folder = base;
    for name in path {
        let entry = open_entry(&folder, name, OFlags::NOFOLLOW)?;
        if !entry.metadata()?.is_symlink() {
            folder = entry;
        } else if is_procfs(&folder)? {
            folder = open_entry(&folder, name, OFlags::DIRECTORY)?;
        } else {
            let link = read_link(&folder, name, links_left)?;
            folder = open_folder(folder, &link.path, links_left)?;
            let reached = folder.metadata()?;
            let is_open_to_maker = reached.uid() == link.maker || reached.mode() & WRITABLE_BY_ALL != 0;
            if geteuid().is_root() && link.is_foreign && !is_open_to_maker {
                let why =
                    format!("{} is a link that user {} has made to another user's folder", name.display(), link.maker);
                return Err(refusal(why));
            }
        }
    }
    Ok(folder)
}

struct Link {
    path: PathBuf,
    maker: u32,
    is_foreign: bool,
}

/// Reads a link and its owner through one descriptor, so that they belong together.
fn read_link(folder: &File, name: &OsStr, links_left: &mut u32) -> io::Result<Link> {
    *links_left = links_left.checked_sub(1).ok_or(Errno::LOOP)?;
    let link = open_entry(folder, name, OFlags::NOFOLLOW)?;
    let metadata = link.metadata()?;
    let path = OsString::from_vec(readlinkat(&link, "", Vec::new())?.into_bytes()).into();
    Ok(Link { path, maker: metadata.uid(), is_foreign: is_foreign(&metadata) })
}

fn is_foreign(metadata: &Metadata) -> bool {
    metadata.uid() != 0 && metadata.uid() != geteuid().as_raw()
}

fn is_procfs(folder: &File) -> io::Result<bool> {
    Ok(fstatfs(folder)?.f_type == PROC_SUPER_MAGIC)
}

fn is_a_folder() -> io::Error {
    io::Error::new(io::ErrorKind::IsADirectory, "it is a folder")
}

fn refusal(why: String) -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, why)
}
