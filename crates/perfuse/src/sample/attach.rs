//! Opens the events of a plan on each thread and CPU.

use super::{calls, plan::Plan};
use crate::{
    Error, ErrorKind, Result, count,
    open::{self, Descriptor, Request, Scope, Task},
    system,
};
use perfuse_records::doubt::{Doubt, Kind};
use std::{collections::BTreeSet, os::fd::AsFd};

/// The ring that a descriptor writes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Home {
    Cpu(u32),
    Thread(u32),
}

impl Home {
    pub(super) fn cpu(self) -> Option<u32> {
        if let Self::Cpu(cpu) = self { Some(cpu) } else { None }
    }
}

/// One part of a plan, open for one thread or CPU.
#[derive(Debug)]
pub(super) struct Opened {
    pub(super) descriptor: Descriptor,
    pub(super) id: u64,
    pub(super) part: usize,
    pub(super) source: usize,
    pub(super) home: Home,
    pub(super) leads: bool,
    pub(super) inherits: bool,
    /// Whether the kernel starts it at its target's `exec`.
    pub(super) awaits_exec: bool,
}

/// Opens events for the scopes, which are kept apart from the plan because it learns from each fallback.
pub(super) struct Attacher<'a> {
    pub(super) plan: &'a mut Plan,
    pub(super) opened: Vec<Opened>,
    /// The first failure that was passed over, which is the error if nothing opens.
    passed_over: Option<Error>,
}

impl<'a> Attacher<'a> {
    pub(super) fn new(plan: &'a mut Plan) -> Self {
        Self { plan, opened: Vec::new(), passed_over: None }
    }

    /// Opens everything, switched off.
    pub(super) fn all(&mut self, scopes: &[Scope]) -> Result<()> {
        let has_cpus = |source: &super::builder::Source| source.event.encodings().iter().any(|e| e.cpus().is_some());
        // One ring can follow a thread over all CPUs, but not its children.
        let per_thread = self.plan.options.cpus.is_none()
            && !self.plan.options.rings_by_cpu
            && !self.plan.options.sources.iter().any(has_cpus)
            && scopes
                .iter()
                .all(|scope| matches!(scope, Scope::Thread(_) | Scope::Child(_)) && !self.plan.inherits(scope));
        let cpus = match &self.plan.options.cpus {
            _ if per_thread => vec![None],
            Some(cpus) => cpus.iter().copied().map(Some).collect(),
            // Offline ones too, as a task's events could not be given to its children later.
            None => system::present_cpus()?.into_iter().map(Some).collect(),
        };
        // Processes go first, so that a thread which is also a target by itself is not sampled twice.
        let mut seen = BTreeSet::new();
        let (processes, others): (Vec<_>, Vec<_>) = scopes.iter().partition(|scope| matches!(scope, Scope::Process(_)));
        for scope in processes.into_iter().chain(others) {
            let before = self.opened.len();
            match *scope {
                Scope::Thread(tid) if self.plan.options.skip_ended_threads && seen.insert(tid) => {
                    self.thread_unless_ended(scope, tid, &cpus)?;
                    continue;
                }
                Scope::Thread(tid) | Scope::Child(tid) if seen.insert(tid) => self.thread(scope, tid, &cpus)?,
                Scope::Thread(_) | Scope::Child(_) => continue,
                Scope::Process(pid) if seen.contains(&pid) => continue,
                Scope::Process(pid) => seen.extend(self.process(scope, pid, &cpus)?),
                Scope::Cpus(ref cpus) | Scope::Cgroup(_, ref cpus) => {
                    cpus.iter().try_for_each(|&cpu| self.cpu(scope, cpu))?;
                }
            }
            if self.opened.len() == before {
                return Err(self.nothing_left());
            }
        }
        if self.opened.is_empty() { Err(self.nothing_left()) } else { Ok(()) }
    }

    fn nothing_left(&mut self) -> Error {
        let message = "nothing is left to sample; choose CPUs that the events' PMUs cover, and leave a thread in";
        self.passed_over.take().unwrap_or_else(|| Error::new(ErrorKind::NoSuchCpu, message))
    }

    fn thread_unless_ended(&mut self, scope: &Scope, tid: u32, cpus: &[Option<u32>]) -> Result<()> {
        let Err(error) = self.thread(scope, tid, cpus) else { return Ok(()) };
        self.passed_over.get_or_insert(error.clone());
        count::attach::unless_ended(tid, error)
    }

    /// Covers each thread of a running process once, and returns the threads.
    fn process(&mut self, scope: &Scope, pid: u32, cpus: &[Option<u32>]) -> Result<Vec<u32>> {
        let before = self.opened.len();
        let inherit = self.plan.inherits(scope);
        let attached = count::attach::process(pid, inherit, &mut |tid| {
            let outcome = if self.plan.options.spared.contains(&tid) { Ok(()) } else { self.thread(scope, tid, cpus) };
            let opened = self.opened.split_off(before);
            outcome.map(|()| opened)
        })?;
        self.opened.extend(attached.sites.into_iter().flatten());
        if !attached.complete {
            self.plan.doubt(Doubt::new(Kind::THREADS_MISSED));
        }
        Ok(system::threads(pid).unwrap_or_default())
    }

    fn thread(&mut self, scope: &Scope, tid: u32, cpus: &[Option<u32>]) -> Result<()> {
        for &cpu in cpus {
            let outcome = self.place(scope, Task::Thread(tid), cpu.map_or(Home::Thread(tid), Home::Cpu));
            // Some PMUs take no event for a CPU that is offline.
            let unasked =
                |cpu| self.plan.options.cpus.is_none() && !system::online_cpus().is_ok_and(|all| all.contains(&cpu));
            match outcome {
                Err(error) if error.kind() == ErrorKind::NoSuchProcess => return Err(error),
                Err(error) if cpu.is_some_and(unasked) => _ = self.passed_over.get_or_insert(error),
                Err(error) => self.skip_cpu(cpu, error)?,
                Ok(()) => {}
            }
        }
        Ok(())
    }

    /// Opens the events of a scope that is made of CPUs, on one of them.
    pub(super) fn cpu(&mut self, scope: &Scope, cpu: u32) -> Result<()> {
        let task = if let Scope::Cgroup(folder, _) = scope { Task::Cgroup(folder.as_fd()) } else { Task::Any };
        self.place(scope, task, Home::Cpu(cpu)).or_else(|error| self.skip_cpu(Some(cpu), error))
    }

    fn skip_cpu(&mut self, cpu: Option<u32>, error: Error) -> Result<()> {
        let Some(cpu) = cpu.filter(|_| self.plan.options.skip_failed_cpus) else { return Err(error) };
        self.plan.doubt(Doubt::new(Kind::CPU_UNSAMPLED).amount(cpu.into()).detail(&error));
        self.passed_over.get_or_insert(error);
        Ok(())
    }

    /// Opens all parts that belong on a CPU, or none.
    fn place(&mut self, scope: &Scope, task: Task<'_>, home: Home) -> Result<()> {
        let before = self.opened.len();
        let mut group = before;
        let mut last_source = None;
        for part in 0..self.plan.parts.len() {
            let source = self.plan.parts[part].source;
            if Some(source) != last_source && !self.plan.options.sources[source].member {
                group = self.opened.len();
            }
            last_source = Some(source);
            self.part(part, group, scope, task, home).inspect_err(|_| self.opened.truncate(before))?;
        }
        Ok(())
    }

    /// `group` is where the descriptors of the part's group begin.
    fn part(&mut self, index: usize, group: usize, scope: &Scope, task: Task<'_>, home: Home) -> Result<()> {
        let plan = &*self.plan;
        let encoding_of = |part: usize| {
            let part = &plan.parts[part];
            &plan.options.sources[part.source].event.encodings()[part.encoding]
        };
        let part = &plan.parts[index];
        let encoding = encoding_of(index);
        let source = &plan.options.sources[part.source];
        let leaders = self.opened[group..].iter().filter(|opened| source.member && opened.leads);
        let leader = leaders.min_by_key(|leader| encoding_of(leader.part).pmu() != encoding.pmu());
        let elsewhere = encoding.cpus().zip(home.cpu()).is_some_and(|(cpus, cpu)| !cpus.contains(&cpu));
        if elsewhere || source.member && leader.is_none() {
            return Ok(());
        }

        let awaits_exec = matches!(scope, Scope::Child(_)) && !plan.options.disabled && !source.standby;
        let mut attr = part.attr;
        attr.set_disabled(!source.member || source.standby);
        attr.set_enable_on_exec(awaits_exec && !source.member);
        attr.set_inherit(plan.inherits(scope));
        if !attr.inherit() {
            attr.set_inherit_thread(false);
        }
        let name = source.event.name();
        let group = leader.map(|leader| &leader.descriptor);
        let mut request = Request { name, attr, task, cpu: home.cpu(), group };
        let (descriptor, _) = request.open_for(&source.event)?;
        let lost_kernel_mode = request.attr.exclude_kernel() && !attr.exclude_kernel();
        if let Some(filter) = source.event.filter() {
            descriptor.set_filter(name, &filter.to_string_lossy())?;
        }
        if let Some(signal) = source.signal {
            let own = |&tid: &u32| system::process_of(tid) == Some(std::process::id());
            let thread = if let Scope::Thread(tid) = *scope { Some(tid).filter(own) } else { None };
            calls::signal_on_overflow(descriptor.as_fd(), signal, thread)
                .map_err(|error| Error::os("cannot ask for a signal at each sample", error))?;
        }

        let is_dummy = source.event.is_software(crate::event::Software::Dummy);
        let doubt = (lost_kernel_mode && !is_dummy)
            .then(|| Doubt::new(Kind::KERNEL_MODE_LEFT_OUT).event(name).detail(open::kernel_mode_cure()));
        let attr = request.attr;
        self.opened.push(Opened {
            id: descriptor.id()?,
            descriptor,
            part: index,
            source: part.source,
            home,
            leads: !source.member,
            inherits: attr.inherit(),
            awaits_exec,
        });
        self.plan.parts[index].attr = attr;
        if let Some(doubt) = doubt {
            self.plan.doubt(doubt);
        }
        Ok(())
    }
}
