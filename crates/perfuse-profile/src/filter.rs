//! Choosing samples.

use crate::code::Code;
use crate::event::Event;
use crate::intern::NONE;
use crate::model::{Context, Entry, Moment, Profile};
use crate::own::ProgramFrames;
use crate::text::file_name;
use perfuse_recorder::model::WaitKind;
use perfuse_records::doubt::{Doubt, Kind};

/// Which samples to keep. Values of one kind are alternatives; a sample must pass every kind that is given.
///
/// ```
/// let workers = perfuse_profile::Filter::new().comm("worker-1").comm("worker-2").dso("libc.so.6");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Filter {
    events: Vec<String>,
    comms: Vec<String>,
    pub(crate) command_lines: Vec<String>,
    labels: Vec<String>,
    waits: Vec<WaitKind>,
    drops_idle: bool,
    pids: Vec<u32>,
    tids: Vec<u32>,
    pub(crate) cpus: Vec<u32>,
    dsos: Vec<String>,
    pub(crate) symbols: Vec<String>,
    pub(crate) lines: Vec<(String, Option<u32>)>,
    pub(crate) through: Vec<String>,
}

impl Filter {
    /// Keeps everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Samples of this event. Its modifiers (`:u`) may be left out.
    pub fn event(mut self, name: impl Into<String>) -> Self {
        self.events.push(name.into());
        self
    }

    /// Samples of threads with this name.
    pub fn comm(mut self, name: impl Into<String>) -> Self {
        self.comms.push(name.into());
        self
    }

    /// Samples of processes with this text in their command lines. [`Profile::filtered`] knows those only with
    /// [`Options::command_lines`](crate::Options::command_lines).
    pub fn command_line(mut self, text: impl Into<String>) -> Self {
        self.command_lines.push(text.into());
        self
    }

    /// Samples with this label, also as one of the nested labels in `outer > inner`.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.labels.push(label.into());
        self
    }

    /// Waits of this kind. It is for a profile, as a [`Walk`](crate::Walk) knows no kinds.
    pub fn wait(mut self, kind: WaitKind) -> Self {
        self.waits.push(kind);
        self
    }

    /// All samples but the waits of [idle](WaitKind::Idle) threads.
    pub fn without_idle(self) -> Self {
        Self { drops_idle: true, ..self }
    }

    /// Samples of this process.
    pub fn pid(mut self, pid: u32) -> Self {
        self.pids.push(pid);
        self
    }

    /// Samples of this thread.
    pub fn tid(mut self, tid: u32) -> Self {
        self.tids.push(tid);
        self
    }

    /// Samples taken on this CPU. [`Profile::filtered`] knows CPUs only with [`Options::cpus`](crate::Options::cpus).
    pub fn cpu(mut self, cpu: u32) -> Self {
        self.cpus.push(cpu);
        self
    }

    /// Samples whose innermost frame is in this program or library, by name or by path.
    pub fn dso(mut self, name: impl Into<String>) -> Self {
        self.dsos.push(name.into());
        self
    }

    /// Samples taken in this function itself. Its path (`app::`) and its parameters may be left out; the name as a
    /// table shows it picks one of several functions of that name.
    pub fn symbol(mut self, name: impl Into<String>) -> Self {
        self.symbols.push(name.into());
        self
    }

    /// Samples taken in this source file, given by the end of its path, and at this line if there is one.
    /// [`Profile::filtered`] knows lines only with [`Options::lines`](crate::Options::lines).
    pub fn source(mut self, file: impl Into<String>, line: Option<u32>) -> Self {
        self.lines.push((file.into(), line));
        self
    }

    /// Samples with this function anywhere in their stack.
    pub fn through(mut self, name: impl Into<String>) -> Self {
        self.through.push(name.into());
        self
    }

    pub(crate) fn keeps_context(&self, code: &Code, events: &[Event], context: &Context) -> bool {
        let strings = &code.strings;
        passes(&self.events, |name| means_event(name, &events[context.event as usize]))
            && passes(&self.comms, |name| *name == strings[context.comm])
            && passes(&self.command_lines, |text| {
                code.command_lines.get(context.command_line).is_some_and(|line| line.contains(text))
            })
            && passes(&self.labels, |label| {
                strings.get(code.label(context.labels)).is_some_and(|path| is_under(path, label))
            })
            && passes(&self.waits, |&kind| Some(kind) == context.wait())
            && !(self.drops_idle && context.wait() == Some(WaitKind::Idle))
            && passes(&self.pids, |&pid| pid == context.pid)
            && passes(&self.tids, |&tid| tid == context.tid)
            && passes(&self.cpus, |&cpu| cpu == context.cpu)
    }

    pub(crate) fn keeps_leaf(&self, code: &Code, location: u32) -> bool {
        self.keeps_place(code, location) && has_any(&self.symbols, code, &[location])
    }

    pub(crate) fn keeps_stack(&self, code: &Code, locations: &[u32]) -> bool {
        has_any(&self.through, code, locations)
    }

    /// Whether a location is in a wanted module and at a wanted line.
    fn keeps_place(&self, code: &Code, location: u32) -> bool {
        let strings = &code.strings;
        let module = code.module_at(location);
        let same_file = |path: &str, wanted: &str| {
            file_name(path) == file_name(wanted) && std::path::Path::new(path).ends_with(wanted)
        };
        passes(&self.dsos, |name| *name == strings[module.name] || *name == strings[module.path])
            && passes(&self.lines, |(file, line)| {
                code.frames_at(location).iter().any(|frame| {
                    line.is_none_or(|line| line == frame.line)
                        && strings.get(frame.file).is_some_and(|path| same_file(path, file))
                })
            })
    }
}

/// Whether a function of one of these names is at one of these locations.
fn has_any(names: &[String], code: &Code, locations: &[u32]) -> bool {
    let frames = || locations.iter().flat_map(|&location| code.frames_at(location));
    passes(names, |name| frames().any(|frame| code.functions[frame.function as usize].answers_to(name)))
}

/// Whether a user who typed `wanted` means this event: its modifiers and its core type may be left out.
fn means_event(wanted: &str, event: &Event) -> bool {
    let is_meant = |name: &str| name.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'));
    is_meant(event.name()) || is_meant(&event.name_on_any_core())
}

fn is_under(path: &str, label: &str) -> bool {
    path == label || path.split(" > ").any(|part| part == label)
}

fn passes<T>(alternatives: &[T], test: impl FnMut(&T) -> bool) -> bool {
    alternatives.is_empty() || alternatives.iter().any(test)
}

impl Profile {
    /// The part of the profile that passes a filter. Totals and shares are then those of the part.
    #[must_use]
    pub fn filtered(&self, filter: &Filter) -> Self {
        let mut part = self.clone();
        part.retain(filter);
        part.add_up();
        part
    }

    /// For each location, whether a function of one of these names or titles is there.
    fn locations_in(&self, names: &[String]) -> Vec<bool> {
        let is_wanted = |function| passes(names, |name| self.is_called(function, name));
        let wanted: Vec<bool> = (0..self.code.functions.len()).map(is_wanted).collect();
        let has_wanted = |location| self.code.frames_at(location).iter().any(|frame| wanted[frame.function as usize]);
        (0..self.code.locations.len() as u32).map(has_wanted).collect()
    }

    /// For each stack, whether it goes through a function of one of these names or titles.
    fn stacks_through(&self, names: &[String]) -> Vec<bool> {
        let locations = self.locations_in(names);
        let mut stacks = Vec::with_capacity(self.nodes.len());
        for node in self.nodes.iter() {
            stacks.push(locations[node.location as usize] || stacks.get(node.parent as usize) == Some(&true));
        }
        stacks
    }

    /// Drops the samples that do not pass. The totals have to be right before, and are stale afterwards.
    pub(crate) fn retain(&mut self, filter: &Filter) {
        let contexts: Vec<_> =
            self.contexts.iter().map(|context| filter.keeps_context(&self.code, &self.events, context)).collect();
        let mut leaves = self.locations_in(&filter.symbols);
        for (location, keep) in (0..).zip(&mut leaves) {
            *keep &= filter.keeps_place(&self.code, location);
        }
        let stacks = self.stacks_through(&filter.through);

        let frames = ProgramFrames::new(self);
        let is_kept = |entry: &Entry| {
            let shown = frames.of(entry).map(|shown| self.nodes[shown.stack as usize].location);
            let is_at_leaf = leaves[self.leaf(entry) as usize] || shown.is_some_and(|at| leaves[at as usize]);
            contexts[entry.context as usize] && is_at_leaf && stacks[entry.stack as usize]
        };
        self.retain_entries(&self.entries.iter().map(is_kept).collect::<Vec<_>>());
        if self.samples > 0 && self.entries.is_empty() {
            self.doubts.push(Doubt::new(Kind::FILTERED_OUT).amount(self.samples));
        }
    }

    pub(crate) fn retain_entries(&mut self, is_kept: &[bool]) {
        let mut renumbered = vec![NONE; is_kept.len()];
        let mut kept = Vec::new();
        for (index, entry) in self.entries.iter().enumerate().filter(|&(index, _)| is_kept[index]) {
            renumbered[index] = kept.len() as u32;
            kept.push(*entry);
        }
        self.entries = kept;
        self.timeline.retain_mut(|Moment { entry, .. }| {
            *entry = renumbered[*entry as usize];
            *entry != NONE
        });
    }
}
