//! Facts about the machine, and changes that last only as long as the test's process.

use std::ffi::{CStr, CString};
use std::os::unix::{ffi::OsStrExt, process::CommandExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io, ptr};

const NOBODY: u32 = 65534;

/// Whether this process is the superuser's.
pub fn is_root() -> bool {
    // SAFETY: takes no argument and cannot fail.
    unsafe { libc::geteuid() == 0 }
}

/// Whether this is a guest of the lab.
pub fn in_guest() -> bool {
    env::var_os("PERFUSE_GUEST").is_some()
}

/// Where `cargo xtask setup` keeps the peers and the lab keeps its kernels.
pub fn cache_dir() -> PathBuf {
    let home = || PathBuf::from(env::var_os("HOME").unwrap_or_default()).join(".cache/perfuse");
    env::var_os("PERFUSE_CACHE").map_or_else(home, PathBuf::from)
}

/// A path in the public test data: `PERFUSE_SHARED`, or else the folder `shared` beside the checkout.
pub fn shared(path: &str) -> PathBuf {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared");
    env::var_os("PERFUSE_SHARED").map_or_else(beside, PathBuf::from).join(path)
}

/// Finds a program in the cache's `bin` or on the `PATH`.
pub fn which(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = [cache_dir().join("bin")].into_iter().chain(env::split_paths(&path));
    folders.map(|folder| folder.join(name)).find(|file| file.is_file())
}

/// Asks the kernel, without the code under test, whether it counts cycles.
pub(crate) fn counts_cycles() -> bool {
    let mut attr = [0u64; 8];
    // A size of 0 stands for the first 64 bytes; the flags are `exclude_kernel` and `exclude_hv`.
    attr[5] = if cfg!(target_endian = "big") { 0x60u64.reverse_bits() } else { 0x60 };
    // SAFETY: `attr` outlives the call, and the descriptor is ours to close.
    unsafe {
        let fd = libc::syscall(libc::SYS_perf_event_open, attr.as_mut_ptr(), 0, -1, -1, 0usize);
        fd >= 0 && libc::close(fd as i32) == 0
    }
}

fn check(result: i32) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn mount(source: &Path, target: &Path, kind: &CStr, flags: libc::c_ulong) -> io::Result<()> {
    let source = CString::new(source.as_os_str().as_bytes())?;
    let target = CString::new(target.as_os_str().as_bytes())?;
    // SAFETY: the strings outlive the call, and the data may be null.
    check(unsafe { libc::mount(source.as_ptr(), target.as_ptr(), kind.as_ptr(), flags, ptr::null()) })
}

/// Gives the calling thread a mount namespace of its own, from which no mount spreads.
pub fn unshare_mounts() {
    // SAFETY: takes a number.
    check(unsafe { libc::unshare(libc::CLONE_NEWNS) }).expect("a mount namespace");
    mount(Path::new("none"), Path::new("/"), c"", libc::MS_REC | libc::MS_PRIVATE).expect("private mounts");
}

/// Shows `source` in place of `target`. [`unshare_mounts`] comes first.
pub(crate) fn bind_mount(source: &Path, target: &Path) {
    mount(source, target, c"", libc::MS_BIND).unwrap_or_else(|error| panic!("cannot cover {target:?}: {error}"));
}

/// Mounts tracefs in a new mount namespace of the calling thread, unless it is there.
pub fn mount_tracefs() {
    if Path::new("/sys/kernel/tracing/events").exists() {
        return;
    }
    unshare_mounts();
    mount(Path::new("tracefs"), Path::new("/sys/kernel/tracing"), c"tracefs", 0).expect("mounting tracefs");
}

/// Turns this process into an ordinary user's, for good. Needs [`Root`](crate::Need::Root).
pub fn become_nobody() {
    // SAFETY: an empty group list needs no pointer, and the other calls take numbers.
    unsafe {
        check(libc::setgroups(0, ptr::null()))
            .and_then(|()| check(libc::setgid(NOBODY)))
            .and_then(|()| check(libc::setuid(NOBODY)))
            // A change of user would otherwise hide the process's own files in procfs from it.
            .and_then(|()| check(libc::prctl(libc::PR_SET_DUMPABLE, 1usize)))
            .expect("becoming nobody");
    }
}

/// A command that runs `program` as an ordinary user, from a copy in the test's folder, which that user can reach.
pub fn nobody(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(reachable(program.as_ref()));
    command.uid(NOBODY).gid(NOBODY).env("HOME", env::current_dir().expect("the test's folder"));
    command
}

/// A link to `program`, or a copy of it, in the test's folder.
pub(crate) fn reachable_as(program: &Path, name: &std::ffi::OsStr) -> PathBuf {
    let folder = PathBuf::from(env::var_os(crate::runner::FOLDER).expect("called from a test")).join(".bin");
    let copy = folder.join(name);
    if !copy.exists() {
        std::fs::create_dir_all(&folder).expect("a folder for programs");
        let program = program.canonicalize().expect("the program exists");
        std::fs::hard_link(&program, &copy).or_else(|_| std::fs::copy(&program, &copy).map(drop)).expect("a copy");
    }
    copy
}

fn reachable(program: &Path) -> PathBuf {
    reachable_as(program, program.file_name().expect("the program has a name"))
}

/// Sets a soft and a hard limit of this process. `u64::MAX` is no limit.
pub fn setrlimit(resource: i32, to: u64) -> io::Result<()> {
    let limit = libc::rlimit { rlim_cur: to as _, rlim_max: to as _ };
    // SAFETY: the pointer is to a live `rlimit`.
    check(unsafe { libc::setrlimit(resource as _, &limit) })
}

/// Lowers one of this process's limits for good.
pub fn limit(resource: i32, to: u32) {
    setrlimit(resource, to.into()).expect("lowering a limit");
}

/// Lowers a limit of the process that `command` starts.
pub fn limited(command: &mut Command, resource: i32, to: u64) -> &mut Command {
    // SAFETY: the hook makes one system call and allocates nothing, as is required between fork and exec.
    unsafe { command.pre_exec(move || setrlimit(resource, to)) }
}

/// Refuses `perf_event_open` and `bpf` to the process that `command` starts, as a container's filter does.
pub fn forbid_perf(command: &mut Command) -> &mut Command {
    const LOAD_CALL_NUMBER: u16 = (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16;
    const SKIP_IF_EQUAL: u16 = (libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K) as u16;
    const RETURN: u16 = (libc::BPF_RET | libc::BPF_K) as u16;
    let step = |code, jt, k| libc::sock_filter { code, jt, jf: 0, k };
    let mut steps = [
        step(LOAD_CALL_NUMBER, 0, 0),
        step(SKIP_IF_EQUAL, 2, libc::SYS_perf_event_open as u32),
        step(SKIP_IF_EQUAL, 1, libc::SYS_bpf as u32),
        step(RETURN, 0, libc::SECCOMP_RET_ALLOW),
        step(RETURN, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
    ];
    // SAFETY: the hook makes plain system calls, and the steps outlive them.
    unsafe {
        command.pre_exec(move || {
            // Root may do without, and so keeps set-user-ID programs working.
            if !is_root() {
                check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize))?;
            }
            let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
            check(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &program))
        })
    }
}

/// Keeps the calling thread on one CPU.
pub fn pin_to_cpu(cpu: usize) {
    pin_to_cpus(&[cpu]);
}

pub(crate) fn pin_to_cpus(cpus: &[usize]) {
    // SAFETY: all zeroes is the empty set, and the size passed is the set's own.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        cpus.iter().for_each(|&cpu| libc::CPU_SET(cpu, &mut set));
        check(libc::sched_setaffinity(0, size_of_val(&set), &set)).expect("pinning to a CPU");
    }
}
