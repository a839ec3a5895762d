//! When and where a runtime was started.

use super::java::ClassPath;
use perfuse::sample::Clock;
use perfuse::system::TaskStat;
use perfuse_stacks::SourceFile;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// procfs rounds a start down to this many nanoseconds, in which no runtime gets as far as reading a script.
const TICK: i64 = 10_000_000;
/// The most forks between a process and the one that started its runtime.
const MAX_FORKS: usize = 64;

#[derive(Debug)]
pub(crate) struct Launch {
    /// Nanoseconds since 1970. The process has read nothing before.
    pub(super) started: i64,
    pub(super) user: u32,
    class_path: ClassPath,
}

impl Launch {
    /// `None` if the process has ended, or sees other files than we do.
    pub(crate) fn of(pid: u32) -> Option<Self> {
        let process = Path::new("/proc").join(pid.to_string());
        let is_ours = |link| {
            let ours = fs::read_link(Path::new("/proc/self").join(link)).ok();
            fs::read_link(process.join(link)).is_ok_and(|theirs| Some(theirs) == ours)
        };
        if !is_ours("ns/mnt") || !is_ours("root") {
            return None;
        }
        // A forked process has the code that its parent read.
        let ancestors = std::iter::successors(TaskStat::read(pid), |stat| TaskStat::read(stat.parent));
        let since_boot = ancestors.take(MAX_FORKS).find(|stat| !stat.is_only_forked)?.started;
        let boot = Clock::Realtime.now() as i64 - Clock::Boottime.now() as i64;
        Some(Self {
            started: boot + since_boot as i64 + TICK,
            user: process.metadata().ok()?.uid(),
            class_path: ClassPath::of(pid)?,
        })
    }

    /// Whether a frame's file is the same in both processes, if it has not changed.
    pub(super) fn means_same_file(&self, other: &Self, name: &str) -> bool {
        name.starts_with('/') || self.class_path == other.class_path
    }

    /// The file that a frame of this runtime names.
    pub(super) fn source(&self, runtime: &str, name: &str) -> Option<SourceFile> {
        let path = Path::new(name);
        // Code that is generated from a template or from TypeScript goes by that file's name, with lines of its own.
        let is_plain = |extensions: &[&str]| path.extension().is_none_or(|own| extensions.iter().any(|it| own == *it));
        match runtime {
            "java" => self.class_path.source(path, self),
            "python" if is_plain(&["py", "pyw", "wsgi"]) => self.read_directly(path),
            "javascript" if is_plain(&["js", "mjs", "cjs"]) => self.read_directly(path),
            _ => None,
        }
    }

    /// A file that the runtime itself has read.
    pub(super) fn read_directly(&self, path: &Path) -> Option<SourceFile> {
        let is_new_link = |part: &Path| part.symlink_metadata().is_ok_and(|it| it.is_symlink() && !self.follows(&it));
        let is_reliable = path.is_absolute() && !path.ancestors().any(is_new_link);
        is_reliable.then(|| SourceFile::unchanged_since(path.into(), self.started, self.user))
    }

    /// Whether it came after the last change of a file.
    pub(super) fn follows(&self, file: &Metadata) -> bool {
        file.ctime().saturating_mul(1_000_000_000).saturating_add(file.ctime_nsec()) <= self.started
    }
}
