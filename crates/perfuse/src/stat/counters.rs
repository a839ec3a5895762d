//! The open groups of one run.

use super::accounts::{self, Accounts};
use super::options::{Options, Planned, Start};
use super::table::{Row, Subject, Table};
use super::usage::Usage;
use crate::count::{self, Count, Counts, Group, Member, watch::Watch};
use crate::doubt::{Doubt, Kind};
use crate::event::{Event, EventGroup, Software, Timer};
use crate::open::{Request, Task};
use crate::{Error, ErrorKind, Result, Target, system};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long the watch does without its thread. No CPU starts enough programs in this time to fill its ring.
const SHORT_RUN: Duration = Duration::from_millis(4);
/// How often the accounts of running processes are read, which is the most that is lost when one ends.
const POLL: Duration = Duration::from_millis(50);

/// A group that was asked for, and what became of it.
#[derive(Debug)]
struct Opened {
    /// Before `events`, whose probes must outlive their descriptors.
    group: Result<Group>,
    events: Vec<Event>,
    /// The cgroup, if the group has one to itself.
    subject: Subject,
    /// Which of the options' groups it is, or is a part of.
    index: usize,
}

/// Any number of groups on the same targets. An event that cannot be opened spoils neither the others nor its group.
///
/// Where perf events are forbidden altogether, the clock, faults and switches of processes and threads come from the
/// kernel's own accounts, as `user_time` and `system_time` always do. For a program that takes
/// [`program_ended`](Self::program_ended), and for a process that may end, [`tend`](Self::tend).
#[derive(Debug)]
pub struct Counters {
    opened: Vec<Opened>,
    /// One for all the groups.
    watches: Vec<Watch>,
    accounts: Option<Accounts>,
    /// Why the accounts stand in for perf events, if they do.
    refusal: Option<Error>,
    /// When [`tend`](Self::tend) is due.
    due: Option<Instant>,
    options: Options,
    metrics: Arc<[Planned]>,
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
        for Wanted { events, is_weak, subject, index } in wanted(&options, targets) {
            let open = |events: &[Event]| Opened::new(&options, events.into(), subject.clone(), index, targets);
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
            refusal: refusal(&options, &opened),
            accounts: None,
            due: None,
            metrics: options.metrics.as_slice().into(),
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
    #[doc(hidden)]
    pub fn reopen(&mut self, targets: &[Target]) -> Result<()> {
        for opened in self.opened.iter_mut().filter(|opened| opened.group.is_ok()) {
            let open =
                |old: &Opened| Opened::new(&self.options, old.events.clone(), old.subject.clone(), old.index, targets);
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
                let open = if self.options.tended { Watch::without_thread } else { Watch::open };
                self.watches.push(open(&alike, inherit));
            }
        }
    }

    fn begin(&mut self) -> Result<()> {
        let on_all_cpus =
            self.options.cpus.is_none() && matches!(self.targets[..], [Target::AllCpus | Target::Cgroup(_), ..]);
        self.online = on_all_cpus.then(system::online_cpus).transpose()?;
        self.in_regions = Duration::ZERO;
        self.region_start = None;
        self.accounts = self.open_accounts()?;
        self.refusal = self.refusal.take().filter(|_| self.accounts.is_some());
        let needs_tending = !self.watches.is_empty() || self.accounts.as_ref().is_some_and(Accounts::needs_polling);
        self.due = needs_tending.then(|| Instant::now() + SHORT_RUN);
        if self.options.start == Start::Now {
            // Gives all groups the same start, and learns the threads' names.
            self.take(Duration::ZERO)?;
        }
        Ok(())
    }

    fn open_accounts(&self) -> Result<Option<Accounts>> {
        let Options { start, split, .. } = self.options;
        let is_cpu_timer = |event: &Event| matches!(Timer::of(event), Some(Timer::User | Timer::System));
        let is_wanted =
            self.refusal.is_some() || self.events().any(|event| is_cpu_timer(event) || self.is_stood_in_for(event));
        if !is_wanted || start == Start::InRegions || self.options.cpus.is_some() {
            return Ok(None);
        }
        let mut accounts = Accounts::open(&self.targets, start == Start::AtExec, split)?;
        if let Some(accounts) = &mut accounts {
            accounts.switch(start != Start::Later);
        }
        Ok(accounts)
    }

    fn events(&self) -> impl Iterator<Item = &Event> {
        self.opened.iter().flat_map(|opened| &opened.events)
    }

    /// How long it is until [`tend`](Self::tend) has something to do, if it ever will.
    pub fn tend_in(&self) -> Option<Duration> {
        self.due.map(|due| due.saturating_duration_since(Instant::now()))
    }

    /// Does what a run needs that is not over at once. It may be called at any time.
    pub fn tend(&mut self) {
        self.watches.iter_mut().for_each(Watch::start_thread);
        self.due = None;
        if let Some(accounts) = self.accounts.as_mut().filter(|accounts| accounts.needs_polling()) {
            let started = Instant::now();
            accounts.poll();
            // With many processes a reading is slow, and must not take more than a tenth of a CPU.
            self.due = Some(Instant::now() + POLL.max(started.elapsed() * 10));
        }
    }

    /// Gives the last figures of a program, which only its parent learns. It comes before the last [`take`](Self::take).
    pub fn program_ended(&mut self, usage: Usage) {
        if let Some(accounts) = &mut self.accounts {
            accounts.program_ended(usage);
        }
    }

    /// Fails if a filter was refused or no event could be opened, with each different cause.
    pub fn check(&self) -> Result<()> {
        let errors = || self.opened.iter().flat_map(Opened::errors);
        if let Some(error) = errors().find(|error| error.kind() == ErrorKind::InvalidFilter) {
            return Err(error.clone());
        }
        let has_count = self.opened.iter().any(|opened| opened.group.is_ok())
            || self.events().any(|event| Timer::of(event).is_some() || self.column(event).is_some());
        let Some(first) = errors().next().filter(|_| !has_count) else { return Ok(()) };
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

    /// Starts or stops counting, after a delay or at the edge of a region.
    pub fn switch(&mut self, on: bool) -> Result<()> {
        self.in_regions += self.region_start.map_or(Duration::ZERO, |start| start.elapsed());
        self.region_start = on.then(Instant::now);
        if let Some(accounts) = &mut self.accounts {
            accounts.poll();
            accounts.switch(on);
        }
        self.opened.iter().flat_map(|opened| &opened.group).try_for_each(if on {
            Group::enable
        } else {
            Group::disable
        })
    }

    /// The counts of the time that has `elapsed` since the last call.
    pub fn take(&mut self, elapsed: Duration) -> Result<Table> {
        let mut table = Table { rows: Vec::new(), elapsed, metrics: self.metrics.clone() };
        if matches!(self.options.start, Start::Later | Start::InRegions) {
            let under_way = self.region_start.map_or(Duration::ZERO, |start| start.elapsed());
            table.elapsed = std::mem::take(&mut self.in_regions) + under_way;
            self.region_start = self.region_start.map(|_| Instant::now());
        }
        let shared = self.shared_doubts();
        for opened in &mut self.opened {
            let first = table.rows.len();
            opened.take(self.options.split, &mut self.names, &mut table.rows)?;
            table.rows[first..].iter_mut().for_each(|row| row.group = opened.index);
        }
        for row in table.rows.iter_mut().filter(|row| !row.count.has(count::Doubt::Unavailable)) {
            for (flag, doubt) in &shared {
                row.count = row.count.with_doubt(*flag);
                row.doubts.insert(0, doubt.clone());
            }
        }
        self.supply(&mut table);
        let why_never = match self.options.start {
            Start::InRegions => "the program marked no region; it does so with perfuse::measure::region",
            Start::Later => "the delay had not passed",
            _ => "",
        };
        for doubt in table.rows.iter_mut().flat_map(|row| &mut row.doubts) {
            if doubt.kind == Kind::NEVER_ENABLED {
                doubt.detail = why_never.into();
            }
        }
        Ok(table)
    }

    /// Where in the accounts an event is, if it is taken from them.
    fn column(&self, event: &Event) -> Option<accounts::Column> {
        let is_accounted = self.refusal.is_some() || Timer::of(event).is_some() || self.is_stood_in_for(event);
        accounts::column(event).filter(|_| self.accounts.is_some() && is_accounted)
    }

    /// Whether the accounts have an event for which there were too few descriptors.
    fn is_stood_in_for(&self, event: &Event) -> bool {
        self.options.inherit && accounts::column(event).is_some() && self.shortage(event).is_some()
    }

    /// The failure to open an event, if that was for lack of descriptors.
    fn shortage(&self, event: &Event) -> Option<&Error> {
        let mut errors = self.opened.iter().filter_map(|opened| opened.error_of(event));
        errors.find(|error| error.kind() == ErrorKind::FileLimit)
    }

    /// Fills in the rows that perf events do not give.
    fn supply(&mut self, table: &mut Table) {
        if let Some(accounts) = &mut self.accounts {
            accounts.poll();
        }
        let rows = std::mem::take(&mut table.rows);
        table.rows = rows.into_iter().flat_map(|row| self.supplied(row, table.elapsed)).collect();
        if let Some(accounts) = &mut self.accounts {
            accounts.clear();
        }
    }

    fn supplied(&self, mut row: Row, elapsed: Duration) -> Vec<Row> {
        let from_accounts = || Doubt::new(Kind::FROM_ACCOUNTS).detail(self.refusal.as_ref().map_or("", Error::reason));
        if let Some((accounts, column)) = self.accounts.as_ref().zip(self.column(&row.event)) {
            // A program's own times are just what the accounts hold.
            let is_exact = Timer::of(&row.event).is_some() && !accounts.needs_polling();
            let counts = accounts.counts(column).into_iter();
            let counts = counts.filter(|(subject, _)| row.subject == Subject::All || row.subject == *subject);
            let supplied = |(subject, count): (Subject, Count)| {
                let mut doubts: Vec<Doubt> =
                    count.doubts().map(|flag| Doubt::from(flag).event(row.event.name())).collect();
                if is_exact {
                    return Row { subject, count, doubts, ..row.clone() };
                }
                doubts.push(if self.refusal.is_some() {
                    from_accounts()
                } else {
                    from_accounts().event(row.event.name())
                });
                let explain =
                    |error: &Error| Doubt::new(Kind::FEW_DESCRIPTORS).event(row.event.name()).detail(error.reason());
                doubts.extend(self.shortage(&row.event).map(explain));
                Row { subject, count: count.with_doubt(count::Doubt::FromAccounts), doubts, ..row.clone() }
            };
            return counts.map(supplied).collect();
        }
        match Timer::of(&row.event) {
            Some(Timer::Duration) => {
                row.count = Count::new(elapsed.as_nanos() as u64, elapsed, elapsed);
                row.doubts.clear();
            }
            Some(_) => {
                let why = "the kernel keeps this for whole processes and threads, not for CPUs, cgroups or regions";
                row.doubts = vec![Doubt::new(Kind::UNAVAILABLE).event(row.event.name()).detail(why)];
            }
            None if self.refusal.is_some() => row.doubts = vec![from_accounts()],
            None => {}
        }
        vec![row]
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
    fn new(options: &Options, events: Vec<Event>, subject: Subject, index: usize, targets: &[Target]) -> Self {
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
        Self { group: builder.open(), events, subject, index }
    }

    fn errors(&self) -> impl Iterator<Item = &Error> {
        let skipped = self.group.iter().flat_map(|group| group.members().filter_map(|member| group.error(member)));
        skipped.chain(self.group.as_ref().err())
    }

    fn error_of(&self, event: &Event) -> Option<&Error> {
        let place = self.events.iter().position(|own| own.name() == event.name())?;
        match &self.group {
            Ok(group) => group.error(group.members().nth(place)?),
            Err(error) => Some(error),
        }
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
    index: usize,
}

/// Why no perf event at all can be opened, if that is so and the accounts may stand in.
fn refusal(options: &Options, opened: &[Opened]) -> Option<Error> {
    use ErrorKind::{KernelTooOld, Paranoid, Seccomp, SecurityPolicy};
    if !options.inherit || opened.is_empty() || opened.iter().any(|opened| opened.group.is_ok()) {
        return None;
    }
    let error = Request::dummy(Task::Thread(0), None).open().err()?;
    matches!(error.kind(), Paranoid | Seccomp | SecurityPolicy | KernelTooOld).then_some(error)
}

fn wanted(options: &Options, targets: &[Target]) -> Vec<Wanted> {
    let groups = &options.groups;
    let want = |index: usize, subject| {
        let group = &groups[index];
        Wanted { events: group.events().into(), is_weak: group.is_weak(), subject, index }
    };
    let as_cgroup =
        |target: &Target| if let Target::Cgroup(name) = target { Some(Subject::Cgroup(name.clone())) } else { None };
    if let Some(cgroups) = targets.iter().map(as_cgroup).collect::<Option<Vec<_>>>() {
        // As in perf, equally many cgroups and events are matched up in order.
        return if groups.len() == cgroups.len() && options.metrics.is_empty() {
            cgroups.into_iter().enumerate().map(|(index, cgroup)| want(index, cgroup)).collect()
        } else {
            cgroups.iter().flat_map(|cgroup| (0..groups.len()).map(|index| want(index, cgroup.clone()))).collect()
        };
    }
    let mut all: Vec<Wanted> = (0..groups.len()).map(|index| want(index, Subject::All)).collect();
    // Without privilege these two are counted from the same records, which one group shares.
    let is = |group: &Wanted, which| {
        options.metrics.iter().all(|metric| metric.group != group.index)
            && matches!(&group.events[..], [only] if only.is_software(which))
    };
    let are_both = |two: &[Wanted]| is(&two[0], Software::ContextSwitches) && is(&two[1], Software::CpuMigrations);
    if let Some(first) = all.windows(2).position(are_both) {
        let mut second = all.remove(first + 1);
        all[first].events.append(&mut second.events);
    }
    all
}
