//! The open groups of one run.

use super::table::{Row, Subject, Table};
use crate::count::{self, Count, Counts, Group, Member, watch::Watch};
use crate::doubt::Doubt;
use crate::event::{Event, EventGroup, Software};
use crate::{Error, ErrorKind, Result, Target, system};
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// When counting starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Start {
    /// As soon as the events are open.
    Now,
    /// At the `exec` of the target, or of each child that it goes on to make.
    AtExec,
    /// At each [`Counters::switch`].
    InRegions,
}

/// What to count, and how.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The events. A weak group is split if it does not fit on the PMU.
    pub groups: Vec<EventGroup>,
    /// When to start.
    pub start: Start,
    /// See [`Builder::cpus`](count::Builder::cpus).
    pub cpus: Option<Vec<u32>>,
    /// Whether to count the threads and processes that the targets start. By default all but [`Target::Thread`] do.
    pub inherit: bool,
    /// Whether each thread or CPU gets rows of its own. Each cgroup always does.
    pub split: bool,
}

impl Options {
    /// Counts on all CPUs, in one row for each event.
    pub fn new(groups: Vec<EventGroup>, start: Start) -> Self {
        Self { groups, start, cpus: None, inherit: true, split: false }
    }

    fn inherits(&self, target: &Target) -> bool {
        self.inherit
            && matches!(target, Target::ThisThread | Target::ThisProcess | Target::Process(_) | Target::Child(_))
    }
}

/// A group that was asked for, and what became of it.
#[derive(Debug)]
struct Opened {
    /// Before `events`, whose probes must outlive their descriptors.
    group: Result<Group>,
    events: Vec<Event>,
    /// The cgroup, if the group has one to itself.
    subject: Subject,
}

/// Any number of groups on the same targets. An event that cannot be opened spoils neither the others nor its group.
#[derive(Debug)]
pub struct Counters {
    opened: Vec<Opened>,
    /// One for all the groups.
    watches: Vec<Watch>,
    options: Options,
    targets: Vec<Target>,
    /// The CPUs that were online at the start, if all of them are meant.
    online: Option<Vec<u32>>,
    /// Kept, as a thread's name goes with it.
    names: HashMap<u32, String>,
    /// The time inside regions that have ended since the last reading.
    in_regions: Duration,
    region_start: Option<Instant>,
}

impl Counters {
    /// Opens what can be opened, which may be nothing: see [`check`](Self::check).
    pub fn open(mut options: Options, targets: &[Target]) -> Result<Self> {
        if targets.is_empty() {
            return Err(Error::new(ErrorKind::InvalidOption, "there is no target to count; give at least one"));
        }
        // So that a probe is defined once for all runs. One that cannot be fails again when it is opened.
        if targets.iter().any(|target| options.inherits(target)) {
            for event in options.groups.iter_mut().flat_map(EventGroup::events_mut) {
                *event = event.inheritable().unwrap_or_else(|_| event.clone());
            }
        }
        let mut opened = Vec::new();
        for Wanted { events, is_weak, subject } in wanted(&options.groups, targets) {
            let open = |events: &[Event]| Opened::new(&options, events.into(), subject.clone(), targets);
            let whole = open(&events);
            let does_not_fit =
                |error: &Error| matches!(error.kind(), ErrorKind::GroupTooLarge | ErrorKind::InvalidGroup);
            if is_weak && whole.errors().any(does_not_fit) {
                drop(whole);
                opened.extend(events.chunks(1).map(open));
            } else {
                opened.push(whole);
            }
        }
        let mut counters = Self {
            opened,
            watches: Vec::new(),
            options,
            targets: targets.into(),
            online: None,
            names: HashMap::new(),
            in_regions: Duration::ZERO,
            region_start: None,
        };
        counters.watch();
        counters.begin()?;
        Ok(counters)
    }

    /// Gets ready for another run, on the same targets or others of their kind. Whatever earlier runs have left running
    /// is not counted.
    pub fn reopen(&mut self, targets: &[Target]) -> Result<()> {
        for opened in self.opened.iter_mut().filter(|opened| opened.group.is_ok()) {
            let open = |old: &Opened| Opened::new(&self.options, old.events.clone(), old.subject.clone(), targets);
            // Closing the last user of a tracepoint takes the kernel a long time, so the old events go after the new have
            // come, unless there is no room for both.
            let errors_before = opened.errors().count();
            *opened = open(opened);
            if opened.errors().count() > errors_before {
                opened.group = Err(Error::new(ErrorKind::Busy, "it is closed"));
                *opened = open(opened);
            }
        }
        let has_same_parent = self.options.start == Start::AtExec && self.targets == targets;
        self.targets = targets.into();
        if !(has_same_parent && self.watches.iter().all(Watch::restart)) {
            self.watch();
        }
        self.begin()
    }

    fn watch(&mut self) {
        self.watches.clear();
        for inherit in [true, false] {
            let is_task = |target: &Target| !matches!(target, Target::Cpu(_) | Target::AllCpus | Target::Cgroup(_));
            let alike =
                self.targets.iter().filter(|target| is_task(target) && self.options.inherits(target) == inherit);
            let alike: Vec<Target> = alike.cloned().collect();
            if !alike.is_empty() && self.opened.iter().any(|opened| opened.group.is_ok()) {
                self.watches.push(Watch::open(&alike, inherit));
            }
        }
    }

    fn begin(&mut self) -> Result<()> {
        let on_all_cpus =
            self.options.cpus.is_none() && matches!(self.targets[..], [Target::AllCpus | Target::Cgroup(_), ..]);
        self.online = on_all_cpus.then(system::online_cpus).transpose()?;
        self.in_regions = Duration::ZERO;
        self.region_start = None;
        if self.options.start == Start::Now {
            // Gives all groups the same start, and learns the threads' names.
            self.take(Duration::ZERO)?;
        }
        Ok(())
    }

    /// Fails if a filter was refused or no event could be opened, with each different cause.
    pub fn check(&self) -> Result<()> {
        let errors = || self.opened.iter().flat_map(Opened::errors);
        if let Some(error) = errors().find(|error| error.kind() == ErrorKind::InvalidFilter) {
            return Err(error.clone());
        }
        let Some(first) = errors().next().filter(|_| self.opened.iter().all(|opened| opened.group.is_err())) else {
            return Ok(());
        };
        let mut kinds = Vec::new();
        let mut lines = Vec::new();
        for error in errors() {
            if !kinds.contains(&error.kind()) {
                kinds.push(error.kind());
                lines.push(error.to_string());
            }
        }
        Err(Error::new(first.kind(), lines.join("\n")))
    }

    /// Starts or stops counting, at the edge of a region.
    pub fn switch(&mut self, on: bool) -> Result<()> {
        self.in_regions += self.region_start.map_or(Duration::ZERO, |start| start.elapsed());
        self.region_start = on.then(Instant::now);
        self.opened.iter().flat_map(|opened| &opened.group).try_for_each(if on {
            Group::enable
        } else {
            Group::disable
        })
    }

    /// The counts of the time that has `elapsed` since the last call.
    pub fn take(&mut self, elapsed: Duration) -> Result<Table> {
        let mut table = Table { rows: Vec::new(), elapsed };
        if self.options.start == Start::InRegions {
            let under_way = self.region_start.map_or(Duration::ZERO, |start| start.elapsed());
            table.elapsed = std::mem::take(&mut self.in_regions) + under_way;
            self.region_start = self.region_start.map(|_| Instant::now());
        }
        let shared = self.shared_doubts();
        for opened in &mut self.opened {
            opened.take(self.options.split, &mut self.names, &mut table.rows)?;
        }
        for row in table.rows.iter_mut().filter(|row| !row.count.has(count::Doubt::Unavailable)) {
            for (flag, doubt) in &shared {
                row.count = row.count.with_doubt(*flag);
                row.doubts.insert(0, doubt.clone());
            }
            if self.options.start == Start::InRegions {
                for doubt in row.doubts.iter_mut().filter(|doubt| doubt.kind == count::Doubt::NeverEnabled.kind()) {
                    doubt.detail = "the program marked no region; it does so with perfuse::measure::region".into();
                }
            }
        }
        Ok(table)
    }

    /// The doubts that concern all events alike.
    fn shared_doubts(&self) -> Vec<(count::Doubt, Doubt)> {
        let mut shared = Vec::new();
        for watch in &self.watches {
            let flags = Count::default().with_doubts(watch.doubts()).doubts();
            shared.extend(flags.map(|flag| (flag, Doubt::from(flag).detail(watch.detail(flag)))));
        }
        if let Some(before) = &self.online
            && system::online_cpus().is_ok_and(|now| now.iter().any(|cpu| !before.contains(cpu)))
        {
            shared.push((count::Doubt::CpuCameOnline, count::Doubt::CpuCameOnline.into()));
        }
        shared
    }
}

impl Opened {
    fn new(options: &Options, events: Vec<Event>, subject: Subject, targets: &[Target]) -> Self {
        let targets = if let Subject::Cgroup(name) = &subject { &[Target::Cgroup(name.clone())] } else { targets };
        let mut builder = Group::builder()
            .targets(targets)
            .skip_unavailable(true)
            .watch_execs(false)
            .enabled(options.start == Start::Now)
            .enable_on_exec(options.start == Start::AtExec);
        for event in &events {
            builder.add(event);
        }
        if !options.inherit || targets.iter().all(|target| options.inherits(target)) {
            builder = builder.inherit(options.inherit);
        }
        if let Some(cpus) = &options.cpus {
            builder = builder.cpus(cpus);
        }
        Self { group: builder.open(), events, subject }
    }

    fn errors(&self) -> impl Iterator<Item = &Error> {
        let skipped = self.group.iter().flat_map(|group| group.members().filter_map(|member| group.error(member)));
        skipped.chain(self.group.as_ref().err())
    }

    fn take(&mut self, split: bool, names: &mut HashMap<u32, String>, rows: &mut Vec<Row>) -> Result<()> {
        let group = match &mut self.group {
            Ok(group) => group,
            Err(error) => {
                let flag = count::Doubt::Unavailable;
                rows.extend(self.events.iter().map(|event| {
                    let doubt = Doubt::from(flag).event(event.name()).detail(error.reason());
                    Row::new(self.subject.clone(), event, Count::default().with_doubt(flag), vec![doubt])
                }));
                return Ok(());
            }
        };
        let mut subject_of = |target| match target {
            Target::Thread(tid) => {
                let name = names.entry(tid).or_default();
                *name = system::thread_name(tid).unwrap_or_else(|| name.clone());
                Subject::Thread { tid, name: name.clone() }
            }
            Target::Cpu(cpu) => Subject::Cpu(cpu),
            _ => self.subject.clone(),
        };
        let parts: Vec<(Subject, Counts)> = if split {
            group.take_each()?.into_iter().map(|(target, counts)| (subject_of(target), counts)).collect()
        } else {
            vec![(self.subject.clone(), group.take()?)]
        };
        let explain = |member: Member, count: Count| count.doubts().map(|flag| group.explain(member, flag)).collect();
        for (member, event) in group.members().zip(&self.events) {
            for (subject, counts) in &parts {
                rows.push(Row::new(subject.clone(), event, counts[member], explain(member, counts[member])));
            }
        }
        Ok(())
    }
}

/// A group to open.
struct Wanted {
    events: Vec<Event>,
    is_weak: bool,
    subject: Subject,
}

fn wanted(groups: &[EventGroup], targets: &[Target]) -> Vec<Wanted> {
    let want =
        |group: &EventGroup, subject| Wanted { events: group.events().into(), is_weak: group.is_weak(), subject };
    let as_cgroup =
        |target: &Target| if let Target::Cgroup(name) = target { Some(Subject::Cgroup(name.clone())) } else { None };
    if let Some(cgroups) = targets.iter().map(as_cgroup).collect::<Option<Vec<_>>>() {
        // As in perf, equally many cgroups and events are matched up in order.
        return if groups.len() == cgroups.len() {
            groups.iter().zip(cgroups).map(|(group, cgroup)| want(group, cgroup)).collect()
        } else {
            cgroups.iter().flat_map(|cgroup| groups.iter().map(|group| want(group, cgroup.clone()))).collect()
        };
    }
    let mut all: Vec<Wanted> = groups.iter().map(|group| want(group, Subject::All)).collect();
    // Without privilege these two are counted from the same records, which one group shares.
    let is = |group: &Wanted, which| matches!(&group.events[..], [only] if only.is_software(which));
    let are_both = |two: &[Wanted]| is(&two[0], Software::ContextSwitches) && is(&two[1], Software::CpuMigrations);
    if let Some(first) = all.windows(2).position(are_both) {
        let mut second = all.remove(first + 1);
        all[first].events.append(&mut second.events);
    }
    all
}
