//! From an errno to its cause, by asking the kernel smaller questions.

use super::{Request, Task, options, permission};
use crate::{Error, ErrorKind, ErrorKind::*, system};
use perfuse_sys::*;
use std::{fs, io, path::PathBuf, sync::OnceLock};

/// A kind of error, and its cause and cure in words.
pub(super) type Cause = (ErrorKind, String);

#[cold]
pub(super) fn explain(request: &Request<'_>, error: io::Error) -> Error {
    let what = format!("cannot open {}", request.name.escape_debug());
    let errno = error.raw_os_error().unwrap_or(0);
    if matches!(errno, libc::EMFILE | libc::ENFILE | libc::ENOMEM) {
        return Error::os(&what, error);
    }
    let (kind, why) = permission::blocked(errno)
        .or_else(|| target(request, errno))
        .or_else(|| no_pmu(request, errno))
        .or_else(|| matches!(errno, libc::EACCES | libc::EPERM).then(|| permission::refused(request)))
        .or_else(|| limit(request, errno))
        .or_else(|| options::contradiction(&request.attr))
        .or_else(|| topdown(request, errno))
        .or_else(|| group(request, errno))
        .or_else(|| options::culprit(request, errno))
        .unwrap_or_else(|| event(request, &error));
    Error::new(kind, format!("{what}: {why}")).with_errno(Some(errno))
}

/// The folder in sysfs of the PMU with this type.
pub(super) fn pmu_folder(type_: u32) -> Option<PathBuf> {
    let mut folders = fs::read_dir(system::PMUS).ok()?.flatten().map(|entry| entry.path());
    folders.find(|folder| system::number(folder.join("type")) == Some(type_))
}

/// `kprobe` or `uprobe`, if the event is one.
pub(super) fn probe_kind(attr: &perf_event_attr) -> Option<&'static str> {
    let folder = pmu_folder(attr.type_)?;
    ["kprobe", "uprobe"].into_iter().find(|kind| folder.ends_with(kind))
}

fn is_generic_hardware(attr: &perf_event_attr) -> bool {
    matches!(attr.type_, PERF_TYPE_HARDWARE | PERF_TYPE_HW_CACHE | PERF_TYPE_RAW)
}

fn target(request: &Request<'_>, errno: i32) -> Option<Cause> {
    if let Some(cpu) = request.cpu.filter(|_| matches!(errno, libc::EINVAL | libc::ENODEV | libc::EACCES)) {
        let (online, possible) = (system::online_cpus().ok()?, system::possible_cpus().ok()?);
        let list = system::format_cpu_list(&online);
        if !possible.contains(&cpu) {
            return Some((NoSuchCpu, format!("this machine has no CPU {cpu}; choose from {list}")));
        }
        if !online.contains(&cpu) && errno == libc::ENODEV {
            let cure = format!("choose from {list}, or write 1 to /sys/devices/system/cpu/cpu{cpu}/online");
            return Some((CpuOffline, format!("CPU {cpu} is offline; {cure}")));
        }
    }
    match (request.task, errno) {
        (Task::Thread(tid), libc::ESRCH) => {
            Some((NoSuchProcess, format!("there is no process or thread {tid}; `ps -eL` lists those that run")))
        }
        (Task::Any | Task::Cgroup(_), libc::EINVAL) if request.cpu.is_none() => {
            Some((NeedsCpu, "an event for all tasks or for a cgroup must be opened on each CPU".into()))
        }
        (Task::Cgroup(_), libc::ENOENT | libc::EBADF | libc::EINVAL)
            if !Request::dummy(request.task, request.cpu).works() =>
        {
            let why = "the cgroup was removed, or lacks the perf_event controller; check that the kernel has \
                       CONFIG_CGROUP_PERF, and enable some controller in the parent's cgroup.subtree_control";
            Some((NoSuchCgroup, why.into()))
        }
        _ => None,
    }
}

/// Comes before permissions, as no privilege would help.
fn no_pmu(request: &Request<'_>, errno: i32) -> Option<Cause> {
    let fits = matches!(errno, libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP | libc::EACCES);
    if !fits || !is_generic_hardware(&request.attr) {
        return None;
    }
    // Programs try one hardware event after another, and the answer does not change.
    static WHY: OnceLock<Option<&str>> = OnceLock::new();
    let why = WHY.get_or_init(|| {
        (!system::has_pmu()).then(|| if system::is_virtual_machine() {
            "this virtual machine has no PMU: use software events such as task-clock, or have the host pass the PMU on"
        } else {
            "this machine has no PMU that the kernel can drive: use software events such as task-clock"
        })
    });
    why.map(|why| (NoPmu, why.into()))
}

fn limit(request: &Request<'_>, errno: i32) -> Option<Cause> {
    let attr = &request.attr;
    match errno {
        libc::EBUSY => Some((Busy, "another event has the exclusive use of this PMU; stop the other tool".into())),
        libc::ENOSPC if attr.type_ == PERF_TYPE_BREAKPOINT => Some(no_breakpoint_slot()),
        libc::EOVERFLOW => {
            let (asked, limit) = (attr.sample_max_stack, system::max_stack()?);
            let cure = "ask for fewer, or raise the sysctl kernel.perf_event_max_stack";
            Some((StackTooDeep, format!("call chains of {asked} frames are above the limit of {limit}; {cure}")))
        }
        libc::EINVAL if attr.sample_type & PERF_SAMPLE_STACK_USER != 0 && attr.sample_stack_user > 65_528 => {
            let asked = attr.sample_stack_user;
            Some((StackTooDeep, format!("a sample cannot hold {asked} bytes of the stack; ask for at most 65528")))
        }
        libc::EINVAL if attr.freq() => {
            let (asked, limit) = (attr.sample_freq(), system::max_sample_rate()?);
            let cure = "sample more slowly, or raise the sysctl kernel.perf_event_max_sample_rate";
            (asked > limit).then(|| (RateTooHigh, format!("{asked} Hz is above the maximum of {limit} Hz; {cure}")))
        }
        _ => None,
    }
}

fn topdown(request: &Request<'_>, errno: i32) -> Option<Cause> {
    if errno != libc::EINVAL || !crate::event::is_topdown_metric(&request.attr) {
        return None;
    }
    if request.attr.sample_period != 0 {
        return Some((UnsupportedOption, "topdown events can be counted but not sampled; leave sampling out".into()));
    }
    let why = "it counts only in a group that slots leads; add that first, or use `event::parse_list`, which does";
    request.group.is_none().then(|| (InvalidGroup, why.into()))
}

fn no_breakpoint_slot() -> Cause {
    let why = "all of the CPU's breakpoint registers are in use (most have four); close one, or detach the debugger";
    (NoBreakpointSlot, why.into())
}

fn invalid_breakpoint(attr: &perf_event_attr) -> Cause {
    let (length, address) = (attr.bp_len(), attr.bp_addr());
    let cure = if attr.bp_type == HW_BREAKPOINT_R && cfg!(any(target_arch = "x86", target_arch = "x86_64")) {
        "x86 has no breakpoint for reads alone, so watch reads and writes (rw)"
    } else if attr.bp_type & HW_BREAKPOINT_X != 0 {
        "an execution breakpoint watches nothing else, and has the length of a long on x86 and 4 on Arm"
    } else {
        "watch 1, 2, 4 or 8 bytes, at an address of the program that is a multiple of that length"
    };
    (InvalidBreakpoint, format!("the CPU cannot watch {length} bytes at {address:#x} in this way; {cure}"))
}

/// The cause, if the event opens alone but not in its group.
fn group(request: &Request<'_>, errno: i32) -> Option<Cause> {
    if request.group.is_none() || !(Request { group: None, ..*request }).works() {
        return None;
    }
    let attr = &request.attr;
    let mut neutral = Request { group: request.group, ..Request::dummy(request.task, request.cpu) };
    neutral.attr.set_inherit(attr.inherit());
    neutral.attr.set_use_clockid(attr.use_clockid());
    neutral.attr.clockid = attr.clockid;
    let (kind, why) = if errno == libc::E2BIG {
        (GroupTooLarge, "the kernel reads at most 16 KiB of a group; split it")
    } else if attr.pinned() || attr.exclusive() {
        (InvalidGroup, "only the first event of a group can be pinned or exclusive; put this one first")
    } else if !neutral.works() || attr.type_ == PERF_TYPE_SOFTWARE {
        (InvalidGroup, "the events of a group must have the same thread, CPU, clock and inheritance; open it alone")
    } else if is_generic_hardware(attr) || pmu_folder(attr.type_).is_some_and(|pmu| pmu.join("cpus").exists()) {
        (GroupTooLarge, "the group needs more counters than the PMU has; split it, and its parts will take turns")
    } else {
        (InvalidGroup, "its PMU is full, or differs from that of the group's other events; open it alone")
    };
    Some((kind, why.into()))
}

/// What is left when no option is at fault.
fn event(request: &Request<'_>, error: &io::Error) -> Cause {
    let attr = &request.attr;
    let folder = pmu_folder(attr.type_);
    let pmu = folder.as_ref().and_then(|folder| folder.file_name()).map(|name| name.to_string_lossy());
    let why = match (attr.type_, pmu.as_deref()) {
        (PERF_TYPE_BREAKPOINT, _) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENODEV)) => {
            "this machine has no hardware breakpoints".into()
        }
        (PERF_TYPE_BREAKPOINT, _) => return invalid_breakpoint(attr),
        (PERF_TYPE_SOFTWARE, _) if error.raw_os_error() == Some(libc::ENOENT) => {
            return (KernelTooOld, "this kernel lacks that software event; use a newer one".into());
        }
        (PERF_TYPE_TRACEPOINT, _) => "the kernel has no such tracepoint, or keeps it from perf events".into(),
        _ if is_generic_hardware(attr) => "this CPU does not have that event; `perfuse list` shows its own".into(),
        (_, Some("kprobe")) => {
            let why = "the kernel has no such function, or forbids a probe there; /proc/kallsyms lists its functions";
            return (NoSuchSymbol, why.into());
        }
        (_, Some("uprobe")) => {
            return (NoSuchSymbol, format!("the file cannot be probed there ({error}); check its path and the offset"));
        }
        (_, Some(pmu))
            if matches!(request.task, Task::Thread(_)) && folder.iter().any(|pmu| pmu.join("cpumask").exists()) =>
        {
            return (NeedsCpu, format!("the PMU {pmu} cannot follow a thread; measure whole CPUs (-a or -C)"));
        }
        (_, Some(pmu)) => format!("the PMU {pmu} refuses it ({error}); `perfuse list {pmu}` shows its events"),
        (number, None) => format!("this machine has no PMU of type {number}; {} lists those it has", system::PMUS),
    };
    (UnsupportedEvent, why)
}

/// Explains a failure to map `bytes` of the event that `attr` opened on `cpu`.
#[cold]
pub(crate) fn ring_error(attr: &perf_event_attr, cpu: Option<u32>, bytes: usize, error: io::Error) -> Error {
    let what = format!("cannot map a ring of {} KiB", bytes / 1024);
    let (kind, why) = match error.raw_os_error() {
        Some(libc::EPERM) => {
            let kib = |bytes: Option<u64>| bytes.map_or("unlimited".into(), |bytes| format!("{} KiB", bytes / 1024));
            let (allowance, limit) = (kib(system::ring_allowance()), kib(system::locked_memory_limit()));
            let why = format!(
                "it does not fit in this user's locked memory ({allowance} for each CPU by \
                 kernel.perf_event_mlock_kb, and {limit} by `ulimit -l`); use a smaller ring, or raise either"
            );
            (LockedMemory, why)
        }
        Some(libc::EINVAL) if attr.inherit() && cpu.is_none() => {
            (NeedsCpu, "an event that children inherit has a ring only if it is opened on each CPU".into())
        }
        Some(libc::ENOMEM) => (LockedMemory, "the kernel cannot find that much memory; use a smaller ring".into()),
        _ => return Error::os(&what, error),
    };
    Error::new(kind, format!("{what}: {why}")).with_errno(error.raw_os_error())
}

#[cold]
pub(super) fn filter_error(name: &str, filter: &str, error: io::Error) -> Error {
    let message = format!(
        "the kernel refused the filter {filter:?} for {}; filters are for tracepoints, and compare the fields in \
         their format file, as in `fd == 1 && count > 0`",
        name.escape_debug()
    );
    Error::new(InvalidFilter, message).with_errno(error.raw_os_error())
}

#[cold]
pub(super) fn bpf_error(error: io::Error) -> Error {
    let why = match error.raw_os_error() {
        Some(libc::EEXIST) => "the event has one already; open another event for it",
        Some(libc::E2BIG) => "the tracepoint has as many as it can take; detach one",
        Some(libc::EACCES) => "it reads past the tracepoint's fields; check it against the format file",
        _ => "the descriptor must be a loaded program whose type fits the event (tracepoint, kprobe or perf_event)",
    };
    Error::new(InvalidBpf, format!("cannot attach the BPF program: {why}")).with_errno(error.raw_os_error())
}

#[cold]
pub(super) fn bpf_query_error(error: io::Error) -> Error {
    let (kind, why) = match error.raw_os_error() {
        Some(libc::EPERM) => (MissingCapability, "that needs CAP_PERFMON; run as root"),
        _ => (UnsupportedOption, "the kernel lists only those of a tracepoint; ask through one"),
    };
    Error::new(kind, format!("cannot list the BPF programs: {why}")).with_errno(error.raw_os_error())
}

#[cold]
pub(super) fn modify_error(attr: &perf_event_attr, error: io::Error) -> Error {
    let (kind, why) = match error.raw_os_error() {
        Some(libc::ENOSPC) => no_breakpoint_slot(),
        _ if attr.type_ == PERF_TYPE_BREAKPOINT => invalid_breakpoint(attr),
        _ => (UnsupportedOption, "only a breakpoint can change while it is open; open a new event".into()),
    };
    Error::new(kind, format!("cannot change the event: {why}")).with_errno(error.raw_os_error())
}
