//! Whether stops can stand in for the events that were refused.

use super::registers::Abi;
use super::{calls, output};
use crate::live::streams::{self, Stream};
use crate::live::usage::Usage;
use crate::live::{Config, Rate, Stacks};
use crate::model::{Derived, EventInfo, Task};
use crate::stages::register_mask;
use perfuse::event::Software;
use perfuse::{Counter, Error, ErrorKind, Event, Result, Target, system};
use perfuse_records::Layout;
use perfuse_records::doubt::{Cure, Doubt, Kind};
use perfuse_sys::*;
use std::fs::{self, File};
use std::io;

/// A stop takes some tens of microseconds from its thread.
const DEFAULT_FREQUENCY: u64 = 499;
const MAX_FREQUENCY: u64 = 4999;
/// It leaves room for the rest of a sample, within the 64 KiB of a record.
const MAX_DUMP: u32 = 63 << 10;
const SECOND: u64 = 1_000_000_000;

#[derive(Debug)]
pub(in crate::live) struct Plan {
    pub(in crate::live) events: Vec<EventInfo>,
    pub(in crate::live) streams: Vec<Stream>,
    pub(in crate::live) stacks: Stacks,
    pub(in crate::live) doubt: Doubt,
    pub(in crate::live) settings: Settings,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::live) struct Settings {
    /// In nanoseconds of CPU time.
    pub(super) period: u64,
    pub(super) layout: Layout,
    pub(super) register_mask: u64,
    pub(super) dump_bytes: usize,
    /// Time in system calls is not wanted.
    pub(super) is_user_only: bool,
}

impl Plan {
    /// Gives `refusal` back if only the kernel's events will do.
    pub(in crate::live) fn new(config: &Config, targets: &[Target], refusal: Error) -> Result<Self> {
        let tasks: Option<Vec<_>> = targets.iter().map(task_of).collect();
        let (Some(event), Some(tasks), Some(_), Some(register_mask)) =
            (clock_of(config), tasks, Abi::of_host(), register_mask())
        else {
            return Err(refusal);
        };
        if !config.stop_threads || tasks.is_empty() || !is_refused_altogether() {
            return Err(refusal);
        }
        for id in tasks {
            system::threads(id)?;
            if let Some(obstacle) = obstacle_to_tracing(id) {
                return Err(Error::new(
                    refusal.kind(),
                    format!("{refusal}. Nor can threads be sampled through ptrace: {obstacle}"),
                ));
            }
        }

        let asked = event.encodings()[0].attr();
        let period = match (asked.sample_period, config.rate) {
            (0, None) => SECOND / DEFAULT_FREQUENCY,
            (0, Some(Rate::Frequency(hertz))) => SECOND / hertz.max(1),
            (0, Some(Rate::Period(period))) => period,
            (hertz, _) if asked.freq() => SECOND / hertz,
            (period, _) => period,
        };
        let period = period.clamp(SECOND / MAX_FREQUENCY, 3600 * SECOND);
        // Only the kernel could follow frame pointers.
        let stacks = if config.stacks == Stacks::None { Stacks::None } else { Stacks::Unwind };
        let dump_bytes = if stacks == Stacks::None { 0 } else { config.dump_bytes.unwrap_or(MAX_DUMP).min(MAX_DUMP) };

        let mut attr = perf_event_attr::new(PERF_TYPE_SOFTWARE, asked.config);
        attr.sample_period = period;
        attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
        if stacks == Stacks::Unwind {
            attr.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
            attr.sample_regs_user = register_mask;
            attr.sample_stack_user = dump_bytes;
        }
        attr.set_exclude_kernel(true);
        attr.set_sample_id_all(true);
        attr.set_use_clockid(true);
        attr.clockid = config.clock.id();

        let mut events = vec![EventInfo::new(event.name(), attr)];
        events.extend(
            config.off_cpu.then(|| streams::derived_event(Derived::Waits, stacks != Stacks::None, config.clock)),
        );
        attr.sample_type |= PERF_SAMPLE_PERIOD;
        let layout = Layout::new(&attr);
        let is_user_only = event.has_explicit_modes() && asked.exclude_kernel();
        let settings = Settings { period, layout, register_mask, dump_bytes: dump_bytes as usize, is_user_only };
        Ok(Self { events, streams: output::streams(layout), stacks, doubt: doubt(&refusal, period), settings })
    }
}

fn doubt(refusal: &Error, period: u64) -> Doubt {
    let doubt = Doubt::new(Kind::STOPPED_THREADS).amount(SECOND / period);
    match refusal.reason().split_once("; ") {
        Some((cause, cure)) => doubt.detail(cause).cure(Cure::other(cure.to_owned())),
        None => doubt.detail(refusal.reason()),
    }
}

/// The event, if it is a clock of CPU time and all that was asked for.
fn clock_of(config: &Config) -> Option<Event> {
    let event = match &config.groups[..] {
        [] => Software::CpuClock.into(),
        [group] if group.members.is_empty() => group.leader.clone(),
        _ => return None,
    };
    let is_clock = event.is_software(Software::CpuClock) || event.is_software(Software::TaskClock);
    let needs_events = config.counts || config.heap.is_some() || config.probes.is_some();
    (is_clock && !needs_events && !event.encodings()[0].attr().exclude_user()).then_some(event)
}

/// No process can trace itself.
fn task_of(target: &Target) -> Option<u32> {
    let (Target::Child(id) | Target::Process(id) | Target::Thread(id)) = *target else { return None };
    (system::process_of(id) != Some(std::process::id())).then_some(id)
}

fn is_refused_altogether() -> bool {
    use ErrorKind::{KernelTooOld, Paranoid, Seccomp, SecurityPolicy};
    let opened = Counter::open(Event::from(Software::CpuClock).user_only());
    opened.is_err_and(|error| matches!(error.kind(), Seccomp | Paranoid | SecurityPolicy | KernelTooOld))
}

/// The cause and the cure, found without stopping anything.
fn obstacle_to_tracing(id: u32) -> Option<String> {
    // The kernel's own answer about a thread that we do not trace is that there is none.
    if calls::interrupt(id).is_err_and(|error| error.raw_os_error() != Some(libc::ESRCH)) {
        let why = "a seccomp filter blocks that call; start the container with `--cap-add SYS_PTRACE`, or allow the call in \
                   its profile";
        return Some(why.into());
    }
    let own = Task { pid: std::process::id(), tid: system::thread_id() };
    if Usage::open(own).ok().as_ref().and_then(Usage::read).is_none_or(|usage| usage.turns == 0) {
        return Some("procfs has no times of threads; use a kernel built with CONFIG_SCHED_INFO".into());
    }
    // Opening this file takes the same right.
    let memory = File::open(format!("/proc/{id}/mem"));
    if !memory.is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) || !system::is_alive(id) {
        return None;
    }
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    Some(match scope.trim() {
        _ if !system::may_trace(id) => {
            format!("process {id} belongs to another user, or is privileged; run as its owner, or with CAP_SYS_PTRACE")
        }
        scope @ ("1" | "2") => format!(
            "kernel.yama.ptrace_scope is {scope}; run `sudo sysctl kernel.yama.ptrace_scope=0`, or with CAP_SYS_PTRACE"
        ),
        "3" => "kernel.yama.ptrace_scope is 3; lower it where it is set at boot, and restart".into(),
        _ => "a security module forbids it; see the audit log, and allow ptrace for this program".into(),
    })
}
