//! One of each failure, with the cause that it must name.

use super::open_edited;
use crate::count::in_child;
use perfuse::ErrorKind::{self, *};
use perfuse::event::{Breakpoint, Probe, Tracepoint};
use perfuse::sys::*;
use perfuse::{Counter, Event, Group, Hardware, Result, Sampler, Software, Target, child::HeldChild, system};
use std::{fs, process::Command};
use testkit::{become_nobody, limit, mount_tracefs};

/// The kind, words that the message must have, and how to get it. Each runs in a process of its own.
type Case = (ErrorKind, &'static str, fn() -> Result<()>);

static WORDS: [u64; 32] = [0; 32];

fn open(event: impl Into<Event>) -> Result<()> {
    Counter::open(event).map(drop)
}

fn open_on(target: Target) -> Result<()> {
    Counter::builder(Software::PageFaults).target(target).open().map(drop)
}

fn open_sampling(fields: u64, edit: impl FnOnce(&mut perf_event_attr)) -> Result<()> {
    open_edited(|attr| {
        (attr.sample_period, attr.sample_type) = (1000, fields);
        attr.set_exclude_callchain_kernel(true);
        edit(attr);
    })
}

fn run(program: &str) -> Result<()> {
    HeldChild::spawn(Command::new(program))?.release().map(drop)
}

/// Makes `perf_event_open` fail, as a container's filter does.
fn filter_the_call(errno: i32) {
    let step = |code, jf, k| libc::sock_filter { code, jt: 0, jf, k };
    let mut steps = [
        step(0x20, 0, 0),
        step(0x15, 1, libc::SYS_perf_event_open as u32),
        step(0x06, 0, libc::SECCOMP_RET_ERRNO | errno as u32),
        step(0x06, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: 4, filter: steps.as_mut_ptr() };
    // SAFETY: the program outlives the call.
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &program) }, 0);
}

/// Covers the places where tracefs may be, in a mount namespace of this process's own.
fn hide_tracefs() {
    let none = std::ptr::null();
    // SAFETY: the strings are literals, and the other pointers may be null.
    unsafe {
        assert_eq!(libc::unshare(libc::CLONE_NEWNS), 0);
        assert_eq!(libc::mount(none, c"/".as_ptr(), none, libc::MS_REC | libc::MS_PRIVATE, none.cast()), 0);
        libc::umount2(c"/sys/kernel/tracing".as_ptr(), libc::MNT_DETACH);
        libc::umount2(c"/sys/kernel/debug".as_ptr(), libc::MNT_DETACH);
    }
}

const ANYWHERE: &[Case] = &[
    (UnknownEvent, "page-faults", || open("page-fualts".parse::<Event>()?)),
    (UnsupportedEvent, "no PMU of type 4000", || open_edited(|attr| attr.type_ = 4000)),
    (KernelTooOld, "software event", || open_edited(|attr| attr.config = 1000)),
    (KernelTooOld, "unknown sample field", || open_sampling(1 << 60, |_| ())),
    (NoSuchProcess, "no process 2000000000", || open_on(Target::Process(2_000_000_000))),
    (NoSuchProcess, "thread 2000000000", || open_on(Target::Thread(2_000_000_000))),
    (NoSuchProcess, "no thread 0", || open_on(Target::Thread(0))),
    (NoSuchProcess, "has ended", || {
        let pid = testkit::command("split").arg("0").spawn().unwrap().id();
        testkit::wait_until("it is a zombie", || !system::is_alive(pid));
        open_on(Target::Process(pid))
    }),
    (NoSuchCpu, "no CPU 60000", || open_on(Target::Cpu(60_000))),
    (NoSuchCgroup, "no cgroup \"no/such\"", || open_on(Target::Cgroup("no/such".into()))),
    (NotOwner, "another user", || {
        become_nobody();
        open_on(Target::Process(std::os::unix::process::parent_id()))
    }),
    (MissingCapability, "namespace records need CAP_PERFMON", || {
        become_nobody();
        open_edited(|attr| attr.set_namespaces(true))
    }),
    (MissingCapability, "a uprobe needs CAP_SYS_ADMIN", || {
        let probe = Probe::user(std::env::current_exe().unwrap(), "counted_function").event()?;
        become_nobody();
        open(probe)
    }),
    (Seccomp, "--cap-add PERFMON", || {
        filter_the_call(libc::EPERM);
        open(Software::TaskClock)
    }),
    (Seccomp, "seccomp filter", || {
        filter_the_call(libc::ENOSYS);
        open(Hardware::Cycles)
    }),
    (RateTooHigh, "perf_event_max_sample_rate", || {
        open_edited(|attr| {
            attr.set_freq(true);
            attr.set_sample_freq(system::max_sample_rate().unwrap() + 1);
        })
    }),
    (StackTooDeep, "perf_event_max_stack", || {
        open_sampling(PERF_SAMPLE_CALLCHAIN, |attr| attr.sample_max_stack = 60_000)
    }),
    (StackTooDeep, "at most 65528", || open_sampling(PERF_SAMPLE_STACK_USER, |attr| attr.sample_stack_user = 1 << 16)),
    (InvalidOption, "multiple of 8", || open_sampling(PERF_SAMPLE_STACK_USER, |attr| attr.sample_stack_user = 100)),
    (InvalidOption, "below 2^63", || open_edited(|attr| attr.sample_period = 1 << 63)),
    (InvalidOption, "only with remove_on_exec", || open_sampling(0, |attr| attr.set_sigtrap(true))),
    (InvalidOption, "one kind of weight", || open_sampling(PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, |_| ())),
    (InvalidOption, "no event to count", || Group::builder().open().map(drop)),
    (UnsupportedOption, "branch stacks", || {
        open_sampling(PERF_SAMPLE_BRANCH_STACK, |attr| attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY)
    }),
    (UnsupportedOption, "user registers", || open_sampling(PERF_SAMPLE_REGS_USER, |attr| attr.sample_regs_user = !0)),
    (UnsupportedOption, "this clock", || {
        open_edited(|attr| {
            attr.set_use_clockid(true);
            attr.clockid = libc::CLOCK_THREAD_CPUTIME_ID;
        })
    }),
    (UnsupportedOption, "only a breakpoint", || {
        Counter::open(Software::PageFaults)?.set_breakpoint(Breakpoint::writes_to(&WORDS[0]))
    }),
    (InvalidGroup, "clock", || {
        let mut attr = Event::from(Software::PageFaults).encodings()[0].attr();
        attr.set_use_clockid(true);
        attr.clockid = libc::CLOCK_MONOTONIC;
        Group::open([Software::TaskClock.into(), Event::from_attr("timed", attr)]).map(drop)
    }),
    (GroupTooLarge, "16 KiB", || {
        system::raise_file_limit();
        Group::open([Software::Dummy; 2100]).map(drop)
    }),
    (NoBreakpointSlot, "breakpoint registers", || {
        Group::open(WORDS.iter().map(|word| Breakpoint::writes_to(word))).map(drop)
    }),
    (InvalidBreakpoint, "multiple of that length", || open(Breakpoint::write(WORDS.as_ptr() as u64 + 1, 8))),
    (InvalidBreakpoint, "reads alone", || open(Breakpoint::read(WORDS.as_ptr() as u64, 8))),
    (FileLimit, "limit of 16 open files", || {
        limit(libc::RLIMIT_NOFILE as _, 16);
        Group::open([Software::Dummy; 20]).map(drop)
    }),
    (LockedMemory, "ulimit -l", || {
        system::raise_file_limit();
        limit(libc::RLIMIT_MEMLOCK as _, 0);
        // The allowance is shared by a user's processes, so this is a user that no other test is.
        // SAFETY: takes a number.
        assert_eq!(unsafe { libc::setuid(61_234) }, 0);
        let sampler = Sampler::builder(Software::PageFaults).period(1).enabled(false);
        (0..10_000).map(|_| sampler.open()).collect::<Result<Vec<_>>>().map(drop)
    }),
    (TracefsNotMounted, "mount -t tracefs", || {
        hide_tracefs();
        Tracepoint::find("sched", "sched_switch").map(drop)
    }),
    (UnsupportedEvent, "no such tracepoint", || {
        open_edited(|attr| (attr.type_, attr.config) = (PERF_TYPE_TRACEPOINT, 65_000))
    }),
    (InvalidFilter, "no_such_field", || {
        mount_tracefs();
        open(Event::from(Tracepoint::find("sched", "sched_switch")?).with_filter("no_such_field == 1")?)
    }),
    (InvalidBpf, "loaded program", || {
        mount_tracefs();
        Counter::open(Tracepoint::find("sched", "sched_switch")?)?.attach_bpf(fs::File::open(".").unwrap())
    }),
    (NoSuchSymbol, "no_such_function", || {
        open(Probe::user(std::env::current_exe().unwrap(), "no_such_function").event()?)
    }),
    (InvalidOption, "cannot inherit a raw probe", || {
        let probe = Probe::user(std::env::current_exe().unwrap(), "counted_function").event()?;
        Counter::builder(Event::from_attr("raw", probe.encodings()[0].attr())).inherit(true).open().map(drop)
    }),
    (ProgramNotFound, "not found on the PATH", || run("no-such-program")),
    (ProgramNotFound, "interpreter", || {
        fs::write("script", "#!/no/such/shell\n").unwrap();
        fs::set_permissions("script", std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        run("./script")
    }),
    (ProgramNotExecutable, "chmod +x", || fs::write("text", "").map(|()| run("./text")).unwrap()),
];

/// For an ordinary user at the usual level, 2.
const PARANOID: &[Case] = &[
    (Paranoid, "measuring kernel mode", || open(Event::from(Software::PageFaults).kernel_only())),
    (Paranoid, "whole CPUs", || open_on(Target::AllCpus)),
    (Paranoid, "physical addresses", || open_sampling(PERF_SAMPLE_PHYS_ADDR, |_| ())),
];

fn check(&(kind, words, provoke): &Case, prepare: fn()) {
    in_child(|| {
        prepare();
        let error = provoke().expect_err(words);
        let message = error.to_string();
        assert!(error.kind() == kind && message.contains(words), "expected {kind:?} with {words:?}: {error:?}");
    });
}

#[testkit::test(Root, Native, Breakpoints, Uprobes, Arch(&["x86_64"]))]
fn each_failure_names_its_cause() {
    ANYWHERE.iter().for_each(|case| check(case, || ()));
    if system::paranoid() == Some(2) {
        PARANOID.iter().for_each(|case| check(case, become_nobody));
    }
}

#[testkit::test(Root, NoPmu)]
fn a_missing_pmu_is_never_blamed_on_permissions() {
    let case: Case = (NoPmu, "has no PMU", || open(Event::from(Hardware::Cycles).all_modes()));
    check(&case, || ());
    check(&case, become_nobody);
}

#[testkit::test(Kprobes, Arch(&["x86_64", "aarch64"]))]
fn a_kprobe_on_no_function_says_so() {
    check(&(NoSuchSymbol, "no_such_function", || open(Probe::kernel("no_such_function").event()?)), || ());
}
