//! What this process was started with and changes, which the program must get unchanged.

// Dispositions are beyond rustix, and are restored between `fork` and `exec`.
#![allow(unsafe_code)]

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, Once, OnceLock};
use std::{mem, ptr};

/// The signals whose dispositions we, or Rust's runtime, change although they were ignored.
const CHANGED: [i32; 6] = [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT, libc::SIGHUP, libc::SIGCHLD, libc::SIGPIPE];

struct Inherited {
    ignored: Vec<i32>,
    open_files: Rlimit,
}

/// Rust's runtime ignores SIGPIPE before `main` begins, so only a constructor sees what it was.
#[used]
// SAFETY: the function takes no argument, and needs nothing of Rust's runtime.
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn remember() {
        inherited();
    }
    remember
};

fn inherited() -> &'static Inherited {
    static INHERITED: OnceLock<Inherited> = OnceLock::new();
    INHERITED.get_or_init(|| Inherited {
        ignored: CHANGED.into_iter().filter(|&signal| is_ignored(signal)).collect(),
        open_files: getrlimit(Resource::Nofile),
    })
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: the call only writes to a local, for which all zeroes are valid.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Whether we were started with this signal ignored. It is one that ends a measurement, SIGCHLD or SIGPIPE.
pub(crate) fn ignored_at_start(signal: i32) -> bool {
    inherited().ignored.contains(&signal)
}

/// Keeps SIGCHLD for the ends of children. Where threads are stopped for their samples, each stop would send one.
pub(super) fn ignore_stops_of_children() {
    // SAFETY: all zeroes is a valid action, and the handler that is set is the one that was read.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        if libc::sigaction(libc::SIGCHLD, ptr::null(), &mut action) == 0 {
            action.sa_flags |= libc::SA_NOCLDSTOP;
            libc::sigaction(libc::SIGCHLD, &action, ptr::null_mut());
        }
    }
}

/// Makes a limit on the size of files a failed write, and not our end. An `exec` takes the handler away again.
pub(crate) fn survive_file_size_limit() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        if !is_ignored(libc::SIGXFSZ) {
            _ = signal_hook::flag::register(libc::SIGXFSZ, Arc::default());
        }
    });
}

/// Starts a program with no hook, so that no fork is needed, unless it takes one to restore the signals.
pub(super) fn spawn_quickly(command: &mut Command) -> Option<u32> {
    if !inherited().ignored.is_empty() {
        return None;
    }
    setrlimit(Resource::Nofile, inherited().open_files).ok()?;
    let child = command.spawn();
    perfuse::system::raise_file_limit();
    child.ok().map(|child| child.id())
}

pub(super) fn restore_in(command: &mut Command) {
    let Inherited { ignored, open_files } = inherited();
    // SAFETY: the hook makes plain system calls, and does not allocate.
    unsafe {
        command.pre_exec(|| {
            for signal in CHANGED {
                libc::signal(signal, if ignored.contains(&signal) { libc::SIG_IGN } else { libc::SIG_DFL });
            }
            Ok(setrlimit(Resource::Nofile, *open_files)?)
        })
    };
}
