//! Doubts about the names of functions. The detail lists the files or processes that one concerns.

use super::advice;
use crate::doubt::Cure;

kinds! {
    /// A binary is not at hand.
    MISSING_BINARY = "missing_binary", Missing, [Cure::Symfs],
        |doubt| format!("no names for {}: not found on this machine", doubt.detail);
    /// What is at a binary's path cannot be opened, or holds no ELF code.
    UNREADABLE_BINARY = "unreadable_binary", Missing, [Cure::Symfs],
        |doubt| format!("no names for {}: it may not be read, or is not an ELF file with code", doubt.detail);
    /// The file at a binary's path has another build id.
    REBUILT_BINARY = "rebuilt_binary", Missing, [Cure::Symfs], |doubt| {
        format!("no names for {}: changed since the recording (the build id differs), and not used", doubt.detail)
    };
    /// The file at a binary's path may be another, and there is no build id to tell.
    UNVERIFIED_BINARY = "unverified_binary", Missing, [Cure::Symfs, advice("name / as that folder if they are the same")],
        |doubt| {
            format!(
                "no names for {}: changed or copied since the recording (the inode or its times differ, and there is \
                 no build id to compare), and not used",
                doubt.detail
            )
        };
    /// A binary was overwritten in place before its names were read.
    OVERWRITTEN_BINARY = "overwritten_binary", Missing, [advice("record again, and replace files by renaming")],
        |doubt| format!("names are missing for {}: overwritten while in use", doubt.detail);
    /// A file was not read for a user who could not have read it.
    FORBIDDEN_FILE = "forbidden_file", Missing, [Cure::Symfs, advice("let that user read it")], |doubt| {
        format!("{}: not read, as the owner of the binary or recording that names it could not read it", doubt.detail)
    };
    /// A perf map or jitdump is not known to be that of the process's user.
    UNTRUSTED_JIT_MAP = "untrusted_jit_map", Missing, [advice("if it is genuine, name / as the folder with the recorded files")],
        |doubt| format!("{}: not read, as it is a link, or is not known to belong to the process's user", doubt.detail);
    /// A runtime has not listed its code. The cure is for that runtime.
    NO_JIT_MAP = "no_jit_map", Missing, [], |doubt| format!("no names for the JIT code of process {}", doubt.detail);
    /// A perf map lists several functions at one address.
    JIT_ADDRESS_REUSED = "jit_address_reused", Skewed, [advice("have the runtime write a jitdump, which does say")],
        |doubt| {
            format!(
                "some JIT names of process {} may be wrong: several functions have had one address, and a perf map \
                 does not say when, so the last is shown",
                doubt.detail
            )
        };
    /// This user may not see the kernel's addresses.
    KERNEL_NAMES_HIDDEN = "kernel_names_hidden", Missing,
        [advice("run as root"), advice("set the sysctls kernel.kptr_restrict=0 and kernel.perf_event_paranoid=1")],
        |_| "kernel functions have no names, as /proc/kallsyms hides its addresses from this user".into();
    /// The recording's kernel is not the one that runs here.
    OTHER_KERNEL = "other_kernel", Missing, [Cure::Symfs, advice("put its kallsyms in perf's build-id cache")], |_| {
        "kernel functions have no names, as the recording was made on another kernel than this one, whose vmlinux is \
         not at hand"
            .into()
    };
    /// A debuginfod server failed. The detail has its URL and the cause.
    DEBUGINFOD_FAILED = "debuginfod_failed", Missing, [],
        |doubt| format!("names may be missing, as a debuginfod server was given up on: {}", doubt.detail);
}
