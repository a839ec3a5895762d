//! Reading a file for another user only if that user could read it.

use super::open::{Opened, under};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const READ: u32 = 4;
const SEARCH: u32 = 1;

/// The users whose word has led to a file: the owners of the recording, of the binary and of the debug file that name
/// it. Root and we ourselves are left out, so with none the kernel's own check is all there is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Access {
    users: Vec<u32>,
    /// The root folder of a live process, which may be in another mount namespace.
    process_root: Option<PathBuf>,
}

impl Access {
    /// With one more user who must be able to read the file.
    pub(crate) fn and(mut self, user: u32) -> Self {
        if user != 0 && user != rustix::process::geteuid().as_raw() && !self.users.contains(&user) {
            self.users.push(user);
        }
        self
    }

    pub(crate) fn within(self, process_root: Option<PathBuf>) -> Self {
        Self { process_root, ..self }
    }

    pub(crate) fn process_root(&self) -> Option<&Path> {
        self.process_root.as_deref()
    }

    pub(crate) fn users(&self) -> &[u32] {
        &self.users
    }

    /// Judges the file that was opened, and not its name, so that no link or rename gets around it.
    pub(crate) fn allows(&self, opened: &Opened) -> bool {
        self.users.iter().all(|&user| {
            opened.metadata.uid() == user || permits(&opened.metadata, user, READ) && self.can_reach(opened, user)
        })
    }

    fn can_reach(&self, opened: &Opened, user: u32) -> bool {
        let Some(real) = opened.real_path() else { return false };
        let is_the_file =
            |found: Metadata| found.dev() == opened.metadata.dev() && found.ino() == opened.metadata.ino();
        [Path::new("/")].into_iter().chain(self.process_root.as_deref()).any(|root| {
            let look = |path| fs::metadata(under(root, path));
            look(&real).is_ok_and(is_the_file)
                && real.ancestors().skip(1).all(|folder| look(folder).is_ok_and(|it| permits(&it, user, SEARCH)))
        })
    }
}

fn permits(file: &Metadata, user: u32, right: u32) -> bool {
    let [owner, group, others] = [6, 3, 0].map(|shift| file.mode() >> shift & right != 0);
    if file.uid() == user {
        owner
    } else if group != others && is_member(user, file.gid()) {
        group
    } else {
        others
    }
}

fn is_member(user: u32, group: u32) -> bool {
    let groups = uzers::get_user_by_uid(user).and_then(|user| user.groups());
    groups.is_some_and(|groups| groups.iter().any(|own| own.gid() == group))
}
