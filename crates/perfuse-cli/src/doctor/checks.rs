//! What works, found by trying it. Events on anything but this process are opened and never enabled.

use perfuse::child::HeldChild;
use perfuse::count::LocalGroup;
use perfuse::doubt::{Doubt, Kind};
use perfuse::event::{Breakpoint, Probe, Tracepoint};
use perfuse::records::text;
use perfuse::system::{self, Capability};
use perfuse::{Counter, Error, Event, Hardware, Sampler, Software, Target};
use perfuse_recorder::Config;
use std::path::Path;
use std::process::Command;

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    Works,
    Limited,
    Fails,
}

#[derive(serde::Serialize)]
pub(super) struct Check {
    pub(super) name: &'static str,
    pub(super) status: Verdict,
    /// What it gives, or else the cause and the cure.
    pub(super) detail: String,
}

impl Check {
    pub(super) fn doubt(&self) -> Option<Doubt> {
        let detail = format!("{}: {}", self.name, self.detail);
        (self.status != Verdict::Works).then(|| Doubt::new(Kind::RESTRICTED).detail(detail))
    }
}

type Finding = Result<(Verdict, String), Error>;

fn works(detail: &str) -> Finding {
    Ok((Verdict::Works, detail.into()))
}

fn opens(event: impl Into<Event>, target: Target, detail: &str) -> Finding {
    Counter::builder(event).target(target).open().and_then(|_| works(detail))
}

pub(super) fn all() -> Vec<Check> {
    let here = || Target::ThisThread;
    let checks = [
        ("software events", opens(Software::TaskClock, here(), "task-clock, page-faults, context-switches and more")),
        ("hardware events", hardware()),
        ("user-space reads", user_space_reads()),
        ("kernel mode", opens(Event::from(Software::PageFaults).all_modes(), here(), "counted and sampled")),
        ("sampling", sampling().or_else(sampling_by_stops)),
        ("whole system", opens(Software::CpuClock, Target::AllCpus, "-a and -C")),
        ("cgroups", opens(Software::CpuClock, Target::Cgroup("/".into()), "-G")),
        ("tracepoints", Tracepoint::find("sched", "sched_switch").and_then(|one| opens(one, here(), "SYSTEM:NAME"))),
        ("breakpoints", opens(Breakpoint::writes_to(&raw const WATCHED), here(), "mem:ADDRESS/LENGTH:w")),
        ("uprobes", uprobes()),
        ("kprobes", kprobes()),
        ("kernel symbols", kernel_symbols()),
        ("vendor events", vendor_events()),
    ];
    let check = |(name, finding): (_, Finding)| {
        let (status, detail) = finding.unwrap_or_else(|error| (Verdict::Fails, error.reason().into()));
        Check { name, status, detail }
    };
    checks.map(check).into()
}

static WATCHED: u32 = 0;

fn hardware() -> Finding {
    let counter = Counter::open(Hardware::Cycles)?;
    let (_, count) = counter.measure(|| (0..10_000).map(std::hint::black_box).max())?;
    if count.value().is_none() {
        let why = "cycles opens but never gets onto the PMU; stop other tools that use it";
        return Ok((Verdict::Fails, why.into()));
    }
    match Sampler::builder(Hardware::Cycles).period(1_000_000).enabled(false).open() {
        Ok(_) => works("cycles, instructions and more"),
        Err(error) => Ok((Verdict::Limited, format!("counted, but not sampled: {}", error.reason()))),
    }
}

fn user_space_reads() -> Finding {
    let group = LocalGroup::open([Hardware::Instructions])?;
    group.enable()?;
    if group.reads_in_user_space() {
        return works("sections read hardware counters with no system call");
    }
    let cure = match std::env::consts::ARCH {
        "x86_64" => "write 1 to /sys/bus/event_source/devices/cpu/rdpmc (CPUs with two types of core always need one)",
        "aarch64" => "run `sudo sysctl kernel.perf_user_access=1` (CPUs with two types of core always need one)",
        _ => "only x86-64 and AArch64 can do without",
    };
    Ok((Verdict::Limited, format!("each reading takes a system call; {cure}")))
}

fn sampling() -> Finding {
    /// What `record` asks for by default.
    const USUAL_RATE: u64 = 999;
    const USUAL_RING: usize = 4 << 20;
    let rate = system::max_sample_rate().unwrap_or(USUAL_RATE);
    let sampler = Sampler::builder(Software::CpuClock).frequency(rate.min(USUAL_RATE)).callchain().enabled(false);
    sampler.open()?;
    let cpus = system::online_cpus()?.len() as u64;
    let unlimited = system::has_capability(Capability::IpcLock) || system::paranoid() < Some(0);
    let room = system::locked_memory_limit().filter(|_| !unlimited);
    let room = room.map(|limit| system::ring_allowance().unwrap_or(0) + limit / cpus.max(1));
    let rings = room.map_or("rings of any size".into(), |bytes| format!("rings of {} for each CPU", text::size(bytes)));
    let detail = format!("up to {rate} Hz, with {rings}");
    Ok(if rate < USUAL_RATE {
        (Verdict::Limited, format!("{detail}; raise the sysctl kernel.perf_event_max_sample_rate"))
    } else if room.is_some_and(|bytes| bytes < USUAL_RING as u64) {
        (Verdict::Limited, format!("{detail}; if samples are lost, raise `ulimit -l` or kernel.perf_event_mlock_kb"))
    } else {
        (Verdict::Works, detail)
    })
}

/// The child is held, and never runs.
fn sampling_by_stops(refusal: Error) -> Finding {
    let child = HeldChild::spawn(Command::new("true")).map_err(|_| refusal.clone())?;
    let recorder = Config::new().stop_threads(true).enabled(false).start(&[(&child).into()])?;
    if !recorder.doubts().iter().any(|doubt| doubt.kind == Kind::STOPPED_THREADS) {
        return Err(refusal);
    }
    let how = "`profile` and `record` work by stopping threads through ptrace, without the kernel and other events";
    Ok((Verdict::Limited, format!("{how}: {}", refusal.reason())))
}

fn uprobes() -> Finding {
    let in_stripped =
        |error| own_function_offset().map_or(Err(error), |at| Probe::user_at("/proc/self/exe", at).event());
    let probe = Probe::user("/proc/self/exe", "main").event().or_else(in_stripped)?;
    Counter::open(&probe)?;
    match probe.inheritable() {
        Ok(_) => works("uprobe:PATH:SYMBOL and uretprobe:PATH:SYMBOL"),
        Err(error) => {
            Ok((Verdict::Limited, format!("on single threads and whole CPUs, but not on processes: {error}")))
        }
    }
}

/// Where some function starts in this program's file.
fn own_function_offset() -> Option<u64> {
    let address = (uprobes as fn() -> Finding) as usize as u64;
    std::fs::read_to_string("/proc/self/maps").ok()?.lines().find_map(|line| {
        let mut fields = line.split(' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let number = |text| u64::from_str_radix(text, 16).ok();
        let (start, end, offset) = (number(start)?, number(end)?, number(fields.nth(1)?)?);
        (start..end).contains(&address).then(|| address - start + offset)
    })
}

/// Trying one would rewrite the kernel's code, so this goes by what is needed.
fn kprobes() -> Finding {
    let why = if !Path::new("/sys/bus/event_source/devices/kprobe").exists() {
        "this kernel has none; use one built with CONFIG_KPROBE_EVENTS"
    } else if ![Capability::Perfmon, Capability::SysAdmin].into_iter().any(system::has_capability) {
        "a kprobe needs CAP_PERFMON at every paranoid level; run as root, or grant it"
    } else {
        return opens(Software::Dummy, Target::ThisThread, "kprobe:SYMBOL and kretprobe:SYMBOL");
    };
    Ok((Verdict::Fails, why.into()))
}

fn kernel_symbols() -> Finding {
    let why = match system::kernel_symbols() {
        Err(error) => format!("cannot read /proc/kallsyms ({error}); use a kernel built with CONFIG_KALLSYMS"),
        Ok(_) if system::kernel_text().is_some() => return works("kernel frames get their names"),
        Ok(_) => "their addresses are hidden; run as root, or set the sysctls kernel.kptr_restrict=0 and \
                  kernel.perf_event_paranoid=1"
            .into(),
    };
    Ok((Verdict::Fails, why))
}

fn vendor_events() -> Finding {
    match perfuse_events::catalog().list(perfuse::event::Category::Vendor)?.len() {
        0 => Ok((Verdict::Fails, "libpfm4 knows no events of this CPU; a newer release may".into())),
        names if system::has_pmu() => works(&format!("{names} names from libpfm4")),
        names => Ok((Verdict::Limited, format!("libpfm4 has {names} names, but there is no PMU to count them"))),
    }
}
