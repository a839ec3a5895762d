//! Whose service is served. A service chooses what is sampled and gets the result, with all of the producer's rights.
//!
//! The rules do not depend on how much the producer may sample, so they hold alike for root, for a user with
//! capabilities, and for one who can hand over only their own processes.

use super::Address;
use rustix::fs::Mode;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const ROOT: u32 = 0;
/// As many as the kernel follows.
const MAX_LINKS: u32 = 40;

/// Which user may listen in a place that is open to others.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Trust {
    /// None: the socket was found, by the environment or at a usual path.
    Found,
    /// The first to answer: the socket was named.
    Named,
    /// The one who was served at the named socket before.
    Served { user: u32 },
}

impl Trust {
    /// Decides about the user at the other end of a new connection, before anything is sent.
    pub(crate) fn admit(&mut self, user: u32, address: &Address) -> io::Result<()> {
        if let Self::Named = self {
            *self = Self::Served { user };
        }
        if is_root_or_us(user) || matches!(*self, Self::Served { user: served } if served == user) {
            return Ok(());
        }
        let openness = match address.path() {
            None => "anyone can take an abstract name".into(),
            Some(path) => match first_open_folder(&std::path::absolute(path)?, user, MAX_LINKS)? {
                Some(folder) => format!("others can write to {}", folder.display()),
                None => return Ok(()),
            },
        };
        let cure = match self {
            Self::Served { user } => format!("to serve another than user {user}, restart the producer"),
            _ => "to serve it, name the socket, or have it in a folder that only the service can write to".into(),
        };
        let message = format!("the listener is not served, as it is user {user}'s and {openness}; {cure}");
        Err(io::Error::new(io::ErrorKind::PermissionDenied, message))
    }
}

fn is_root_or_us(user: u32) -> bool {
    user == ROOT || user == rustix::process::geteuid().as_raw()
}

/// The first folder on the way to `path` in which just anyone, and not only the `service`, could have put the next part.
///
/// It goes from the root down, so no stranger can change a part after it has been checked.
fn first_open_folder(path: &Path, service: u32, links_left: u32) -> io::Result<Option<PathBuf>> {
    let mut folder = PathBuf::from("/");
    for part in path.components().skip(1) {
        let entry = folder.join(part);
        let metadata = fs::symlink_metadata(&entry)?;
        if !protects(&fs::metadata(&folder)?, &metadata, service) {
            return Ok(Some(folder));
        }
        if metadata.is_symlink() {
            let links_left = links_left.checked_sub(1).ok_or(rustix::io::Errno::LOOP)?;
            if let Some(open) = first_open_folder(&folder.join(fs::read_link(&entry)?), service, links_left)? {
                return Ok(Some(open));
            }
        }
        folder = entry;
    }
    Ok(None)
}

fn protects(folder: &Metadata, entry: &Metadata, service: u32) -> bool {
    let mode = Mode::from_raw_mode(folder.mode());
    let has_right_owner = is_root_or_us(folder.uid()) || folder.uid() == service;
    // The group's bits also show what an access control list grants.
    let is_shared = mode.intersects(Mode::WGRP | Mode::WOTH);
    // In a folder such as /tmp, others can neither make nor replace a folder that is root's or ours.
    let is_reserved = mode.contains(Mode::SVTX) && entry.is_dir() && is_root_or_us(entry.uid());
    has_right_owner && (!is_shared || is_reserved)
}
