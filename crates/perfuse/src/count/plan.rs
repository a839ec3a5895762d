//! What to open for each event of a group, and how that changes when the kernel refuses.

use super::{Doubt, builder::Options};
use crate::event::{Encoding, Event, Software};
use crate::open::{Descriptor, Request, Task};
use crate::{Error, ErrorKind, Result, system};
use perfuse_sys::*;

/// Where an event's count comes from.
#[derive(Debug, PartialEq)]
pub(super) enum Source {
    Kernel,
    /// Switch records. A dummy event holds the place in the group, and keeps the times.
    Switches,
    Migrations,
    Unavailable(Error),
}

/// One event of a group, as it is really counted.
#[derive(Debug)]
pub(super) struct Planned {
    pub(super) event: Event,
    pub(super) source: Source,
    pub(super) doubts: u32,
    /// It does not cover all the CPUs on which a thread may run.
    pub(super) confined: bool,
    user_only: bool,
    /// It has been opened once, so it must stay as it is.
    settled: bool,
}

/// One group in the kernel's sense, which cannot span PMUs.
#[derive(Debug)]
pub(super) struct Lane {
    pub(super) cpus: Option<Vec<u32>>,
    /// In order of the members.
    pub(super) parts: Vec<Part>,
}

/// A member's place in a lane.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    pub(super) member: usize,
    /// Which of the member's encodings.
    encoding: usize,
}

/// A failure, and the member at fault if it is one member's.
pub(super) struct Refusal {
    pub(super) member: Option<usize>,
    pub(super) error: Error,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { member: None, error }
    }
}

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) members: Vec<Planned>,
    pub(super) lanes: Vec<Lane>,
    /// The CPUs to which threads are confined, unless that is all of them.
    pub(super) cpus: Option<Vec<u32>>,
    strict: bool,
    local: bool,
}

/// The same for all the events of one thread or CPU.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Flags {
    pub(super) inherit: bool,
    pub(super) enable_on_exec: bool,
}

impl Plan {
    pub(super) fn new(options: &Options, inherit: bool) -> Result<Self> {
        let cpus = match &options.cpus {
            Some(cpus) if *cpus != system::online_cpus()? => Some(cpus.clone()),
            _ => None,
        };
        let members = options.events.iter().map(|event| Planned::new(event, inherit)).collect();
        Ok(Self { members, lanes: Vec::new(), cpus, strict: options.strict, local: options.local })
    }

    /// Deals the members that are left into lanes.
    pub(super) fn arrange(&mut self) -> Result<()> {
        let encodings: Vec<&[Encoding]> = self.members.iter().map(Planned::encodings).collect();
        self.lanes = lanes(&encodings);
        let by_core_type = self.lanes.iter().any(|lane| lane.cpus.is_some());
        let online = if by_core_type { system::online_cpus()? } else { Vec::new() };
        for (index, member) in self.members.iter_mut().enumerate() {
            let covered = |cpu: &u32| {
                self.lanes
                    .iter()
                    .any(|lane| lane.covers(Some(*cpu)) && lane.parts.iter().any(|part| part.member == index))
            };
            member.confined = self.cpus.is_some() || !online.iter().all(covered);
        }
        Ok(())
    }

    pub(super) fn needs_switch_records(&self) -> bool {
        self.members.iter().any(Planned::is_derived)
    }

    pub(super) fn encoding(&self, part: Part) -> &Encoding {
        &self.members[part.member].event.encodings()[part.encoding]
    }

    /// The attributes of one part of a lane, which is the leader's if `position` is 0.
    pub(super) fn attr(&self, lane: usize, position: usize, flags: Flags) -> perf_event_attr {
        let parts = &self.lanes[lane].parts;
        let asked = |&part: &Part| self.encoding(part).attr();
        let member = &self.members[parts[position].member];
        let mut attr = asked(&parts[position]);
        if member.is_derived() {
            attr = Request::dummy(Task::Any, None).attr;
        } else if member.user_only {
            attr.set_exclude_kernel(true);
            attr.set_exclude_hv(true);
        }
        if attr.sample_period == 0 {
            attr.set_precise_ip(0);
        }
        attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        let leads = position == 0;
        // In the format of a group, a member that has been split off would answer with its old leader's count.
        if leads && parts.len() > 1 {
            attr.read_format |= PERF_FORMAT_GROUP;
        }
        attr.set_disabled(leads);
        attr.set_enable_on_exec(leads && flags.enable_on_exec);
        attr.set_pinned(leads && parts.iter().any(|part| asked(part).pinned()));
        attr.set_exclusive(leads && parts.iter().any(|part| asked(part).exclusive()));
        attr.set_inherit(flags.inherit);
        if self.local {
            super::page::ask_for_user_access(&mut attr, self.encoding(parts[position]));
        }
        attr
    }

    /// Opens the events of a lane, the leader first and disabled.
    pub(super) fn open_lane(
        &mut self,
        lane: usize,
        task: Task<'_>,
        cpu: Option<u32>,
        flags: Flags,
    ) -> Result<Vec<Descriptor>, Refusal> {
        let mut descriptors = Vec::new();
        for position in 0..self.lanes[lane].parts.len() {
            let index = self.lanes[lane].parts[position].member;
            let request =
                Request { name: "", attr: self.attr(lane, position, flags), task, cpu, group: descriptors.first() };
            let derivable = |source: &Source| {
                let sees_all_cpus = self.cpus.is_none() && !self.local;
                matches!(task, Task::Thread(_)) && (*source == Source::Switches || sees_all_cpus)
            };
            let opened = self.members[index].open(request, self.strict, &derivable);
            descriptors.push(opened.map_err(|error| Refusal { member: Some(index), error })?);
        }
        Ok(descriptors)
    }
}

impl Planned {
    fn new(asked: &Event, inherit: bool) -> Self {
        let (event, source) =
            match if inherit || asked.error().is_some() { asked.inheritable() } else { Ok(asked.clone()) } {
                Ok(event) => (event, Source::Kernel),
                Err(error) => (asked.clone(), Source::Unavailable(error)),
            };
        let one_mode = |encoding: &Encoding| encoding.attr().exclude_kernel() || encoding.attr().exclude_user();
        let doubts =
            if is_clock(&event) && event.encodings().iter().any(one_mode) { Doubt::BothModes.bit() } else { 0 };
        Self { event, source, doubts, confined: false, user_only: false, settled: false }
    }

    fn encodings(&self) -> &[Encoding] {
        if self.error().is_some() { &[] } else { self.event.encodings() }
    }

    pub(super) fn error(&self) -> Option<&Error> {
        if let Source::Unavailable(error) = &self.source { Some(error) } else { None }
    }

    pub(super) fn is_derived(&self) -> bool {
        matches!(self.source, Source::Switches | Source::Migrations)
    }

    /// Opens one descriptor. The first one decides how the event is counted where kernel mode is forbidden.
    fn open(&mut self, request: Request<'_>, strict: bool, derivable: &dyn Fn(&Source) -> bool) -> Result<Descriptor> {
        super::silence::check(&self.event)?;
        let mut request = Request { name: self.event.name(), ..request };
        let stand_in = [(Software::ContextSwitches, Source::Switches), (Software::CpuMigrations, Source::Migrations)]
            .into_iter()
            .find(|(software, source)| !self.settled && self.event.is_software(*software) && derivable(source));
        let descriptor = if let Some((_, source)) = stand_in {
            // These fire in the kernel, so with `exclude_kernel` they would open and read 0.
            match (!request.attr.exclude_kernel()).then(|| request.try_open()) {
                Some(Ok(descriptor)) => descriptor,
                _ => {
                    request.attr.config = PERF_COUNT_SW_DUMMY;
                    request.attr.set_exclude_kernel(true);
                    request.attr.set_exclude_hv(true);
                    let descriptor = request.open()?;
                    self.source = source;
                    descriptor
                }
            }
        } else if request.attr.exclude_kernel() && !self.is_derived() && self.event.fires_only_in_kernel() {
            let message = format!(
                "cannot count {}: it happens only in the kernel, so user mode alone would give a false 0; leave out :u",
                request.name.escape_debug()
            );
            return Err(Error::new(ErrorKind::InvalidOption, message));
        } else if self.settled || (strict && !is_clock(&self.event)) {
            request.open()?
        } else {
            let (descriptor, fallback) = request.open_for(&self.event)?;
            self.user_only = fallback.is_some();
            if self.user_only && !is_clock(&self.event) && !is_whole_in_user_mode(&self.event) {
                self.doubts |= Doubt::KernelModeLeftOut.bit();
            }
            descriptor
        };
        self.settled = true;
        if let Some(filter) = self.event.filter() {
            descriptor.set_filter(self.event.name(), &filter.to_string_lossy())?;
        }
        Ok(descriptor)
    }
}

/// Whether an event counts nanoseconds. Such counts ignore the exclusion of a mode.
#[doc(hidden)]
pub fn is_clock(event: &Event) -> bool {
    event.is_software(Software::TaskClock) || event.is_software(Software::CpuClock)
}

/// A tracepoint that fires at all in user mode does so every time, and a dummy never fires.
fn is_whole_in_user_mode(event: &Event) -> bool {
    event.tracepoint().is_some() || event.is_software(Software::Dummy)
}

impl Lane {
    pub(super) fn covers(&self, cpu: Option<u32>) -> bool {
        cpu.zip(self.cpus.as_ref()).is_none_or(|(cpu, cpus)| cpus.contains(&cpu))
    }
}

/// On a hybrid CPU there is a lane for each type of core, and other events join them all: only one lane runs at a time,
/// so the parts add up. Otherwise lane N has the Nth encoding of each member, such as that of the Nth memory controller.
fn lanes(members: &[&[Encoding]]) -> Vec<Lane> {
    let mut core_types = Vec::new();
    for encoding in members.iter().copied().flatten().filter(|encoding| encoding.is_core_type()) {
        if !core_types.contains(&encoding.pmu()) {
            core_types.push(encoding.pmu());
        }
    }
    let most = members.iter().map(|encodings| encodings.len()).max().unwrap_or(0);
    let mut lanes = Vec::new();
    for index in 0..if core_types.is_empty() { most } else { core_types.len() } {
        let mut lane = Lane { cpus: None, parts: Vec::new() };
        for (member, encodings) in members.iter().enumerate() {
            let part = match core_types.get(index) {
                Some(pmu) => encodings.iter().position(|encoding| !encoding.is_core_type() || encoding.pmu() == *pmu),
                None => (index < encodings.len()).then_some(index),
            };
            if let Some(part) = part {
                lane.cpus = lane.cpus.or_else(|| encodings[part].cpus().map(Vec::from));
                lane.parts.push(Part { member, encoding: part });
            }
        }
        lanes.push(lane);
    }
    lanes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Catalog;
    use std::fs;

    /// The CPUs and the members of each lane, on a machine with two types of core and two memory controllers.
    fn lanes_of(list: &str) -> Vec<(Vec<u32>, Vec<usize>)> {
        let root = std::env::temp_dir().join(format!("perfuse-lanes-{}", std::process::id()));
        for (pmu, type_, file, cpus) in [
            ("cpu_core", 4, "cpus", "0-1"),
            ("cpu_atom", 8, "cpus", "2"),
            ("imc_0", 20, "cpumask", "0"),
            ("imc_1", 21, "cpumask", "2"),
        ] {
            let folder = root.join(pmu.replace("imc", "uncore_imc"));
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join("type"), type_.to_string()).and(fs::write(folder.join(file), cpus)).unwrap();
        }
        let events = Catalog::new().with_pmus(&root).parse_list(list).unwrap().remove(0).into_events();
        fs::remove_dir_all(root).unwrap();
        let lanes = lanes(&events.iter().map(Event::encodings).collect::<Vec<_>>());
        let mut lanes: Vec<_> = lanes
            .into_iter()
            .map(|lane| (lane.cpus.unwrap(), lane.parts.iter().map(|part| part.member).collect()))
            .collect();
        lanes.sort();
        lanes
    }

    #[test]
    fn a_group_becomes_one_for_each_pmu() {
        let hybrid = lanes_of("{page-faults,cycles,cpu_atom/config=1/}");
        assert_eq!(hybrid, [(vec![0, 1], vec![0, 1]), (vec![2], vec![0, 1, 2])]);
        assert_eq!(lanes_of("{uncore_imc/config=1/,cpu-clock}"), [(vec![0], vec![0, 1]), (vec![2], vec![0])]);
    }
}
