//! Which of the kernel's many guards said no.

use super::diagnose::{Cause, probe_kind};
use super::{Descriptor, Request, Task};
use crate::ErrorKind::*;
use crate::system::{self, Capability};
use perfuse_sys::*;

/// The cause, if the call does not reach the kernel's own code at all.
pub(super) fn blocked(errno: i32) -> Option<Cause> {
    // Flags are what the kernel checks first, so any other answer to unknown ones is not its own.
    let answer = Descriptor::open(&Request::dummy(Task::Thread(0), None), 1 << 30).err()?.raw_os_error();
    if answer != Some(libc::EINVAL) && system::has_seccomp_filter() && system::paranoid().is_some() {
        let why = "a seccomp filter blocks perf_event_open, as containers do by default; start the container with \
                   `--cap-add PERFMON`, or allow the call in its profile";
        return Some((Seccomp, why.into()));
    }
    let why = "this kernel or sandbox has no perf_event_open; use a kernel built with CONFIG_PERF_EVENTS";
    (errno == libc::ENOSYS).then(|| (KernelTooOld, why.into()))
}

fn cure(level: i32, needed: i32) -> String {
    format!(
        "kernel.perf_event_paranoid is {level}; run `sudo sysctl kernel.perf_event_paranoid={needed}`, or with \
         CAP_PERFMON"
    )
}

/// Why kernel mode is forbidden, and how to have it.
pub(crate) fn kernel_mode_cure() -> String {
    match system::paranoid() {
        Some(level @ 2..) => cure(level, 1),
        _ => "a security module forbids it; see its audit log".into(),
    }
}

/// The cause of an `EACCES` or `EPERM`.
pub(super) fn refused(request: &Request<'_>) -> Cause {
    let attr = &request.attr;
    let level = system::paranoid().unwrap_or(2);
    let admin = system::has_capability(Capability::SysAdmin);
    let privileged = admin || system::has_capability(Capability::Perfmon);
    let policy = || {
        let why = "a security module (SELinux, AppArmor or lockdown) forbids it; see the audit log, and allow \
                   perf_event for this program";
        (SecurityPolicy, why.into())
    };
    let lacks = |what: &str, capability: Capability| {
        (MissingCapability, format!("{what} {capability} at every paranoid level; run as root, or grant it"))
    };

    if !Request::dummy(Task::Thread(0), None).works() {
        let why = format!(
            "kernel.perf_event_paranoid is {level}, which forbids all perf events without CAP_SYS_ADMIN; run `sudo \
             sysctl kernel.perf_event_paranoid=2`, or as root"
        );
        return if level > 2 && !admin { (Paranoid, why) } else { policy() };
    }
    match probe_kind(attr) {
        Some("kprobe") if !privileged => return lacks("a kprobe needs", Capability::Perfmon),
        // Older kernels are content with CAP_PERFMON, and then do not come here with it.
        Some("kprobe") if !admin => return lacks("a kprobe needs", Capability::SysAdmin),
        Some("uprobe") if !admin => return lacks("a uprobe needs", Capability::SysAdmin),
        _ => {}
    }
    if attr.namespaces() && !privileged {
        return lacks("namespace records need", Capability::Perfmon);
    }
    if attr.type_ == PERF_TYPE_BREAKPOINT && attr.bp_addr() >> 63 == 1 && !admin {
        return lacks("a breakpoint in the kernel needs", Capability::SysAdmin);
    }
    if let Task::Thread(tid) = request.task
        && !Request::dummy(request.task, None).works()
    {
        let why = format!(
            "process {tid} belongs to another user, or may not be traced; run as its owner, or with CAP_PERFMON"
        );
        return (NotOwner, why);
    }

    let samples = |field| attr.sample_type & field != 0;
    let kernel_branches = attr.branch_sample_type & (PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_HV) != 0;
    let wishes = [
        (!matches!(request.task, Task::Thread(_)), 0, "measuring whole CPUs or cgroups"),
        (!attr.exclude_kernel(), 1, "measuring kernel mode"),
        (samples(PERF_SAMPLE_PHYS_ADDR), 1, "sampling physical addresses"),
        (samples(PERF_SAMPLE_BRANCH_STACK) && kernel_branches, 1, "sampling the kernel's branches"),
        (samples(PERF_SAMPLE_CALLCHAIN) && !attr.exclude_callchain_kernel(), 1, "sampling the kernel's call chains"),
        (attr.text_poke(), 1, "recording changes to the kernel's code"),
        (attr.type_ == PERF_TYPE_TRACEPOINT, -1, "this use of a tracepoint"),
    ];
    match wishes.into_iter().find(|&(wished, needed, _)| wished && level > needed && !privileged) {
        Some((_, needed, what)) => (Paranoid, format!("{what} is forbidden while {}", cure(level, needed))),
        None if attr.sigtrap() && !system::has_capability(Capability::SysPtrace) => {
            lacks("sending SIGTRAP to another process needs", Capability::SysPtrace)
        }
        None if !privileged && attr.type_ >= PERF_TYPE_MAX => lacks("this PMU needs", Capability::Perfmon),
        None => policy(),
    }
}
