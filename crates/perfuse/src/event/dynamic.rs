//! Probes as temporary tracepoints, which is the only form of them that new threads and children can inherit.
#![allow(unsafe_code, reason = "mounts tracefs with calls that std lacks")]

use super::probe::Site;
use super::{Tracepoint, names, tracefs};
use crate::{Error, ErrorKind, Result, system};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::SystemTime;
use std::{process, ptr};

const PREFIX: &str = "perfuse_";

/// An entry in `uprobe_events` or `kprobe_events`, which is removed on drop.
#[derive(Debug)]
pub(super) struct Definition {
    list: File,
    entry: String,
    owner: u32,
    _mount: Option<OwnedFd>,
}

impl Drop for Definition {
    fn drop(&mut self) {
        if self.owner == process::id() {
            remove(&self.list, &self.entry);
        }
    }
}

/// The kernel refuses while the tracepoint is in use; a later [`sweep`] gets those.
fn remove(mut list: &File, entry: &str) {
    _ = list.write_all(format!("-:{entry}\n").as_bytes());
}

/// One tracepoint that fires at `site` and at `others`, which are of the same kind.
pub(super) fn define(site: &Site, others: &[Site]) -> Result<Tracepoint> {
    let failed = |error: io::Error| {
        let (kind, cure) = match error.raw_os_error() {
            Some(libc::EPERM | libc::EACCES | libc::EROFS) => {
                (ErrorKind::MissingCapability, "it takes root (CAP_SYS_ADMIN) and a tracefs that can be written")
            }
            Some(libc::EMFILE | libc::ENFILE) => return Error::os("cannot define a probe", error),
            _ => (ErrorKind::NoSuchSymbol, "the kernel does not allow one at this place; probe a caller instead"),
        };
        Error::new(kind, format!("cannot define a {}: {error}; {cure}", site.kind)).with_errno(error.raw_os_error())
    };
    let (root, mount) = match tracefs() {
        Ok(root) => (root, None),
        Err(_) => {
            detached_tracefs().map(|mount| (system::descriptor_path(mount.as_raw_fd()), Some(mount))).map_err(failed)?
        }
    };
    let path = root.join(format!("{}_events", site.kind));
    // Truncating this file would delete everybody's probes.
    let list = File::options().append(true).open(&path).map_err(failed)?;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    sweep(&list, &path, now.as_secs());

    // Process ids repeat between containers, and a second definition of one name would add to the first.
    static SERIAL: AtomicU32 = AtomicU32::new(0);
    let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
    let system = format!("{PREFIX}{}_{}_{:x}_{serial}", process::id(), now.as_secs(), now.subsec_nanos());
    let symbol = site.symbol.as_deref().unwrap_or("probe").chars().take(48);
    let name: String = "at_".chars().chain(symbol.map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })).collect();
    let entry = format!("{system}/{name}");

    add(&list, &entry, site).map_err(failed)?;
    let definition = Definition { list, entry, owner: process::id(), _mount: mount };
    others.iter().try_for_each(|site| add(&definition.list, &definition.entry, site)).map_err(failed)?;
    let mut tracepoint =
        Tracepoint::read(&root, &system, &name)?.ok_or_else(|| failed(io::ErrorKind::NotFound.into()))?;
    tracepoint.definition = Some(Arc::new(definition));
    Ok(tracepoint)
}

fn add(mut list: &File, entry: &str, site: &Site) -> io::Result<()> {
    // The file goes by descriptor, since its path may have spaces.
    let text = site.text.as_ref().map(|text| OsStr::from_bytes(text.to_bytes()));
    let file = text.filter(|_| !site.in_kernel()).map(File::open).transpose()?;
    let path = file.as_ref().map(|file| system::descriptor_path(file.as_raw_fd()));
    let place = match (path, text) {
        (Some(path), _) if site.semaphore == 0 => format!("{}:{:#x}", path.display(), site.offset),
        (Some(path), _) => format!("{}:{:#x}({:#x})", path.display(), site.offset, site.semaphore),
        (None, Some(function)) => format!("{}+{}", function.display(), site.offset),
        (None, None) => format!("{:#x}", site.offset),
    };
    let letter = if site.returns { 'r' } else { 'p' };
    list.write_all(format!("{letter}:{entry} {place}\n").as_bytes())
}

/// Removes the definitions that killed processes left behind.
fn sweep(list: &File, path: &Path, now: u64) {
    // The owner may be alive in another container, between defining its probe and opening it.
    const GRACE_SECONDS: u64 = 600;
    for line in names::read(path).unwrap_or_default().lines() {
        let Some(entry) = line.split([':', ' ']).nth(1) else { continue };
        let mut numbers = entry.strip_prefix(PREFIX).unwrap_or_default().split('_').map(names::number);
        if let (Some(Some(pid)), Some(Some(made))) = (numbers.next(), numbers.next())
            && now.saturating_sub(made) > GRACE_SECONDS
            && system::process_of(pid as u32).is_none()
        {
            remove(list, entry);
        }
    }
}

/// A mount of tracefs that is attached nowhere, and ends with its descriptor.
pub(super) fn detached_tracefs() -> io::Result<OwnedFd> {
    const CLOSE_ON_EXEC: libc::c_long = 1;
    const CREATE: libc::c_long = 6;
    const NONE: libc::c_long = 0;
    let check = |result| if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result as libc::c_int) };
    let null = ptr::null::<u8>();
    // SAFETY: the only pointer that is read is a C string, and each new descriptor gets one owner at once.
    unsafe {
        let context = OwnedFd::from_raw_fd(check(libc::syscall(libc::SYS_fsopen, c"tracefs".as_ptr(), CLOSE_ON_EXEC))?);
        let raw = libc::c_long::from(context.as_raw_fd());
        check(libc::syscall(libc::SYS_fsconfig, raw, CREATE, null, null, NONE))?;
        Ok(OwnedFd::from_raw_fd(check(libc::syscall(libc::SYS_fsmount, raw, CLOSE_ON_EXEC, NONE))?))
    }
}
