//! The open groups of one run.

use super::Args;
use super::results::{Row, Subject, Table};
use crate::{failure::Failure, launch::Ending, target::Selection};
use perfuse::count::{Counts, Doubt};
use perfuse::event::{self, EventGroup};
use perfuse::sys::{PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE, PERF_TYPE_RAW, PERF_TYPE_SOFTWARE};
use perfuse::{Count, Error, ErrorKind, Event, Group, Hardware, Software, Target, system};
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// The events that were asked for, or else the default ones.
pub(super) fn events(args: &Args, selection: &Selection) -> Result<Vec<EventGroup>, Failure> {
    let mut groups = args.events.groups_or_stand_ins()?;
    if groups.is_empty() {
        use {Hardware::*, Software::*};
        let clock = if selection.targets == [Target::AllCpus] { CpuClock } else { TaskClock };
        groups.extend([clock, ContextSwitches, CpuMigrations, PageFaults].map(Event::from).map(EventGroup::from));
        groups.extend([Cycles, Instructions, Branches, BranchMisses].map(Event::from).map(EventGroup::from));
    }
    if args.detailed {
        groups.extend(event::parse_list("L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses")?);
    }
    Ok(groups)
}

/// Whether the program can inherit its events from us, with ours staying disabled. Regions would enable ours too, and a
/// probe or breakpoint is tied to the address space that it was opened on.
pub(super) fn can_be_handed_down(args: &Args, groups: &[EventGroup]) -> bool {
    let is_plain = |event: &Event| {
        let type_ = event.encodings()[0].attr().type_;
        matches!(type_, PERF_TYPE_HARDWARE | PERF_TYPE_SOFTWARE | PERF_TYPE_HW_CACHE | PERF_TYPE_RAW)
    };
    !args.regions && !args.no_inherit && groups.iter().flat_map(EventGroup::events).all(is_plain)
}

/// A group that was asked for, and what became of it.
struct Opened {
    events: Vec<Event>,
    /// The cgroup, if the group has one to itself.
    subject: Subject,
    group: Result<Group, Error>,
}

pub(super) struct Counters<'a> {
    args: &'a Args,
    opened: Vec<Opened>,
    /// The counts are those of the program that we start.
    of_program: bool,
    /// The CPUs that were online at the start, if all of them are meant.
    online: Option<Vec<u32>>,
    /// Kept, as a thread's name goes with it.
    names: HashMap<u32, String>,
    /// The time inside regions since the last reading, and the start of the one under way.
    in_regions: (Duration, Option<Instant>),
}

impl<'a> Counters<'a> {
    pub(super) fn open(
        args: &'a Args,
        groups: &[EventGroup],
        targets: &[Target],
        cpus: Option<&[u32]>,
    ) -> Result<Self, Failure> {
        let of_program = matches!(targets[0], Target::Child(_) | Target::ThisThread);
        let open = |events: &[Event], targets: &[Target]| {
            let mut builder = Group::builder()
                .target(targets[0].clone())
                .skip_unavailable(true)
                .enabled(!of_program && !args.regions)
                .enable_on_exec(of_program && !args.regions);
            builder = targets[1..].iter().cloned().fold(builder, perfuse::count::Builder::also);
            events.iter().for_each(|event| _ = builder.add(event));
            if args.no_inherit || of_program {
                builder = builder.inherit(!args.no_inherit);
            }
            if let Some(cpus) = cpus {
                builder = builder.cpus(cpus);
            }
            let subject =
                if let [Target::Cgroup(name)] = targets { Subject::Cgroup(name.clone()) } else { Subject::All };
            Opened { events: events.into(), subject, group: builder.open() }
        };

        let mut opened = Vec::new();
        for (events, weak, targets) in pair_up(groups, targets) {
            let whole = open(&events, targets);
            if weak
                && whole
                    .errors()
                    .any(|error| matches!(error.kind(), ErrorKind::GroupTooLarge | ErrorKind::InvalidGroup))
            {
                drop(whole);
                opened.extend(events.chunks(1).map(|event| open(event, targets)));
            } else {
                opened.push(whole);
            }
        }
        if let Some(error) =
            opened.iter().flat_map(Opened::errors).find(|error| error.kind() == ErrorKind::InvalidFilter)
        {
            return Err(Failure::usage(error));
        }
        if opened.iter().all(|one| one.group.is_err()) {
            return Err(nothing_opened(&opened));
        }

        let on_all_cpus = cpus.is_none() && matches!(targets[0], Target::AllCpus | Target::Cgroup(_));
        let online = on_all_cpus.then(system::online_cpus).transpose()?;
        let mut counters =
            Self { args, opened, of_program, online, names: HashMap::new(), in_regions: Default::default() };
        if !of_program {
            // Gives all groups the same start, and learns the threads' names.
            counters.take(Duration::ZERO)?;
        }
        Ok(counters)
    }

    /// Starts or stops counting, at the edge of a region.
    pub(super) fn switch(&mut self, on: bool) -> perfuse::Result<()> {
        self.in_regions = (self.time_in_regions(), on.then(Instant::now));
        self.opened.iter().flat_map(|one| &one.group).try_for_each(if on { Group::enable } else { Group::disable })
    }

    fn time_in_regions(&self) -> Duration {
        self.in_regions.0 + self.in_regions.1.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// The counts of the time that has `elapsed` since the last call.
    pub(super) fn take(&mut self, elapsed: Duration) -> Result<Table, Failure> {
        let mut table = Table { rows: Vec::new(), elapsed };
        if self.args.regions {
            table.elapsed = self.time_in_regions();
            self.in_regions = (Duration::ZERO, self.in_regions.1.map(|_| Instant::now()));
        }
        let split = self.args.per_thread || self.args.no_aggr;
        for Opened { events, subject, group } in &mut self.opened {
            let group = match group {
                Ok(group) => group,
                Err(error) => {
                    let count = Count::default().with_doubt(Doubt::Unavailable);
                    let row = |event| Row::new(subject.clone(), event, count, Some(cause(error)));
                    table.rows.extend(events.iter().map(row));
                    continue;
                }
            };
            let mut subject_of = |target| match target {
                Target::Thread(tid) => {
                    let name = self.names.entry(tid).or_default();
                    *name = system::thread_name(tid).unwrap_or_else(|| name.clone());
                    Subject::Thread(tid, name.clone())
                }
                Target::Cpu(cpu) => Subject::Cpu(cpu),
                _ => subject.clone(),
            };
            let parts: Vec<(Subject, Counts)> = if split {
                group.take_each()?.into_iter().map(|(target, counts)| (subject_of(target), counts)).collect()
            } else {
                vec![(subject.clone(), group.take()?)]
            };
            for (member, event) in group.members().zip(&*events) {
                let note = group.error(member).map(cause).or_else(|| group.note(member).map(String::from));
                let row = |(subject, counts): &(Subject, Counts)| {
                    Row::new(subject.clone(), event, counts[member], note.clone())
                };
                table.rows.extend(parts.iter().map(row));
            }
        }
        Ok(table)
    }

    /// Adds what is known only at the end of a run.
    pub(super) fn add_notes(&self, table: &mut Table, ending: &Ending) {
        let came_online = self
            .online
            .as_ref()
            .is_some_and(|before| system::online_cpus().is_ok_and(|now| now.iter().any(|cpu| !before.contains(cpu))));
        let whole_program = self.of_program && !self.args.regions && !self.args.no_inherit;
        for row in &mut table.rows {
            if row.count.has(Doubt::NeverEnabled) && self.args.regions {
                row.add_note("the program marked no region; it does so with perfuse::measure::region".into());
            } else if row.count.has(Doubt::NeverEnabled) && self.of_program {
                row.add_note(
                    "the kernel takes the events off a program that gains privileges, such as by setuid".into(),
                );
            }
            if came_online && row.count.value().is_some() {
                row.count = row.count.with_doubt(Doubt::OtherCpus);
                row.add_note("a CPU came online after the start".into());
            }
            let Some(exit) = ending.exit.filter(|_| whole_program) else { continue };
            // A little is always missing: the launch, and the last steps of each exit.
            let (used, counted) = (exit.user + exit.system, row.count.time_enabled());
            if row.count.value().is_some() && used > 2 * counted + Duration::from_millis(250) {
                row.add_note(format!(
                    "the program used {used:.2?} of CPU time, of which {counted:.2?} was counted; the kernel takes the \
                     events off a process that gains privileges or exits"
                ));
            }
            if row.count.has(Doubt::KernelModeLeftOut) && row.event.is_software(Software::PageFaults) {
                row.add_note(format!(
                    "by the kernel's own accounts there were {} in both modes, launch included",
                    exit.faults
                ));
            }
        }
    }
}

impl Opened {
    fn errors(&self) -> impl Iterator<Item = &Error> {
        let skipped = self.group.iter().flat_map(|group| group.members().filter_map(|member| group.error(member)));
        skipped.chain(self.group.as_ref().err())
    }
}

/// The groups to open, each with whether it may be split and with its targets.
fn pair_up<'a>(groups: &[EventGroup], targets: &'a [Target]) -> Vec<(Vec<Event>, bool, &'a [Target])> {
    let pair = |group: &EventGroup, targets| (group.events().to_vec(), group.is_weak(), targets);
    if matches!(targets[0], Target::Cgroup(_)) {
        // As in perf, equally many cgroups and events are matched up in order.
        return if groups.len() == targets.len() {
            groups.iter().zip(targets.chunks(1)).map(|(group, cgroup)| pair(group, cgroup)).collect()
        } else {
            targets.chunks(1).flat_map(|cgroup| groups.iter().map(move |group| pair(group, cgroup))).collect()
        };
    }
    let mut pairs: Vec<_> = groups.iter().map(|group| pair(group, targets)).collect();
    // Without privilege these two are counted from the same records, which one group shares.
    let is = |events: &[Event], which| matches!(events, [only] if only.is_software(which));
    let adjacent = pairs
        .windows(2)
        .position(|two| is(&two[0].0, Software::ContextSwitches) && is(&two[1].0, Software::CpuMigrations));
    if let Some(first) = adjacent {
        let mut second = pairs.remove(first + 1);
        pairs[first].0.append(&mut second.0);
    }
    pairs
}

/// An error without the name of its event, so that events which failed alike share one note.
pub(crate) fn cause(error: &Error) -> String {
    let text = error.to_string();
    text.strip_prefix("cannot open ").and_then(|rest| rest.split_once(": ")).map_or(&*text, |(_, why)| why).into()
}

fn nothing_opened(opened: &[Opened]) -> Failure {
    let mut errors: Vec<&Error> = Vec::new();
    for error in opened.iter().flat_map(Opened::errors) {
        if errors.iter().all(|other| other.kind() != error.kind()) {
            errors.push(error);
        }
    }
    Failure::new(errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
}
