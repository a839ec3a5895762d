//! Watching for what makes the counts of a process fall short with no sign in the counts themselves: a program at whose
//! start the kernel stops counting, and children that outlive the target.

use super::family::Family;
use super::plan::Flags;
use super::reader::Reader;
use super::tap::{Name, Rings, Tap, Topic};
use super::{Doubt, attach};
use crate::open::{Descriptor, Request, Scope, Task};
use crate::{Error, ErrorKind, Result, Target, system};
use perfuse_sys::PERF_FORMAT_TOTAL_TIME_ENABLED;

/// Records take an event for each thread and CPU. More than this would make an attachment slow.
const MOST_EVENTS: u64 = 8192;

#[derive(Debug)]
pub(crate) struct Watch(Means);

#[derive(Debug)]
enum Means {
    Records {
        reader: Reader<Family>,
        _taps: Vec<Tap>,
    },
    /// One event for each thread, which any `exec` enables. Until one does, no program can have been stopped.
    Tripwires {
        events: Vec<Descriptor>,
        why: Error,
    },
    None {
        why: Error,
    },
}

impl Watch {
    /// Watches targets that are threads or processes. It is on at once, and stays on: a process loses its events also
    /// while they are disabled.
    pub(crate) fn open(targets: &[Target], inherit: bool) -> Self {
        let mut watch = Self::without_thread(targets, inherit);
        watch.start_thread();
        watch
    }

    /// The same, for no more than some milliseconds unless [`start_thread`](Self::start_thread) follows. A thread costs
    /// more than a short program does.
    pub(crate) fn without_thread(targets: &[Target], inherit: bool) -> Self {
        Self(records(targets, inherit).unwrap_or_else(|why| match tripwires(targets, inherit) {
            Ok(events) => Means::Tripwires { events, why },
            Err(_) => Means::None { why },
        }))
    }

    /// Keeps the rings from filling. If no thread can be had, a ring that does fill is a doubt.
    pub(crate) fn start_thread(&mut self) {
        if let Means::Records { reader, .. } = &mut self.0 {
            _ = reader.start_thread();
        }
    }

    /// The bits of the doubts that hold by now. Ask before reading the counts, since a child may end in between.
    pub(crate) fn doubts(&self) -> u32 {
        let bit_if = |holds: bool, doubt: Doubt| if holds { doubt.bit() } else { 0 };
        match &self.0 {
            Means::Records { reader, .. } => match reader.current() {
                Ok(state) if state.rings.overflows == 0 => {
                    bit_if(state.tally.stopped().next().is_some(), Doubt::PrivilegedExec)
                        | bit_if(state.tally.survivors().next().is_some(), Doubt::ChildrenRunning)
                }
                _ => Doubt::ExecsUnwatched.bit(),
            },
            Means::Tripwires { events, .. } => bit_if(events.iter().any(has_tripped), Doubt::ExecsUnwatched),
            Means::None { .. } => Doubt::ExecsUnwatched.bit(),
        }
    }

    /// The names or the cause behind one of its doubts.
    pub(crate) fn detail(&self, doubt: Doubt) -> String {
        match &self.0 {
            Means::Tripwires { why, .. } | Means::None { why } => why.reason().into(),
            Means::Records { reader, .. } => match (reader.current(), doubt) {
                (Ok(state), Doubt::PrivilegedExec) => listed(state.tally.stopped()),
                (Ok(state), Doubt::ChildrenRunning) => listed(state.tally.survivors()),
                (Ok(_), _) => "records of the processes came faster than they could be read".into(),
                (Err(error), _) => error.to_string(),
            },
        }
    }

    /// Forgets all that has been started so far, and tells whether it could.
    #[cfg(feature = "stat")]
    pub(crate) fn restart(&self) -> bool {
        let Means::Records { reader, .. } = &self.0 else { return false };
        let Ok(mut state) = reader.current() else { return false };
        state.tally.disown();
        state.rings.overflows = 0;
        true
    }
}

/// The targets that are processes and run already.
fn running(targets: &[Target]) -> impl Iterator<Item = u32> {
    targets.iter().filter_map(|target| if let Target::Process(pid) = *target { Some(pid) } else { None })
}

fn thread_count(targets: &[Target]) -> u64 {
    let of = |target: &Target| if let Target::Process(pid) = *target { system::thread_count(pid) } else { 1 };
    targets.iter().map(of).sum()
}

fn records(targets: &[Target], inherit: bool) -> Result<Means> {
    let cpus = system::present_cpus()?;
    let events = thread_count(targets) * cpus.len() as u64;
    // The rest of the program needs descriptors too.
    let most = MOST_EVENTS.min(system::free_descriptors() / 2);
    if events > most {
        let cure = if most < MOST_EVENTS { "raise `ulimit -n`" } else { "measure the process's cgroup" };
        return Err(Error::new(ErrorKind::FileLimit, format!("watching for them takes {events} descriptors; {cure}")));
    }
    let reader = Reader::without_thread(
        Rings::open(Topic::Programs, None, Some(&cpus))?,
        Family::new(running(targets), inherit),
    );
    let flags = Flags { inherit, enable_on_exec: false };
    let taps = on_each_thread(targets, inherit, &mut |tid| reader.tap(tid, flags, true))?;
    Ok(Means::Records { reader, _taps: taps })
}

fn tripwires(targets: &[Target], inherit: bool) -> Result<Vec<Descriptor>> {
    let events = on_each_thread(targets, inherit, &mut |tid| {
        let mut request = Request::dummy(Task::Thread(tid), None);
        request.attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
        request.attr.set_inherit(inherit);
        request.attr.set_enable_on_exec(true);
        request.open()
    })?;
    if system::free_descriptors() < system::reserved_descriptors() {
        return Err(Error::new(ErrorKind::FileLimit, "too few descriptors are left"));
    }
    Ok(events)
}

fn has_tripped(tripwire: &Descriptor) -> bool {
    let mut answer = [0; 2];
    let is_read = tripwire.read(&mut answer).is_ok();
    let [_, time_enabled] = answer;
    !is_read || time_enabled > 0
}

fn on_each_thread<T>(targets: &[Target], inherit: bool, open: &mut dyn FnMut(u32) -> Result<T>) -> Result<Vec<T>> {
    let mut opened = Vec::new();
    for target in targets {
        match Scope::of(target, None)? {
            Scope::Thread(tid) | Scope::Child(tid) => opened.push(open(tid)?),
            Scope::Process(pid) => opened.extend(attach::process(pid, inherit, open)?.sites),
            Scope::Cpus(_) | Scope::Cgroup(..) => {}
        }
    }
    Ok(opened)
}

/// `"su", "mount"`, without names that are unknown.
fn listed<'a>(names: impl Iterator<Item = &'a Name>) -> String {
    let names = names.map(|name| String::from_utf8_lossy(name).trim_end_matches('\0').to_owned());
    let mut quoted: Vec<String> = names.filter(|name| !name.is_empty()).map(|name| format!("{name:?}")).collect();
    quoted.dedup();
    quoted.join(", ")
}
