//! How samples are read.

use crate::filter::Filter;
use crate::own::OwnCode;
use perfuse_data::Header;
use perfuse_recorder::model::{EventInfo, Unit};
use perfuse_recorder::{ReplayOptions, Window};
use perfuse_stacks::StableFiles;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

/// What to keep of the samples, and where to look for symbols. More detail costs time and memory.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) inlines: bool,
    pub(crate) packaged_debug_info: bool,
    pub(crate) runtime_frames: bool,
    callers: bool,
    lines: bool,
    focus: Option<String>,
    cpus: bool,
    command_lines: bool,
    pub(crate) branch_ends: bool,
    pub(crate) timeline: bool,
    pub(crate) wakers: bool,
    pub(crate) branches: bool,
    pub(crate) debuginfod: bool,
    map_files: Option<StableFiles>,
    pub(crate) symfs: Option<PathBuf>,
    pub(crate) filter: Filter,
    pub(crate) own_code: OwnCode,
    pub(crate) charge_own_code: bool,
    pub(crate) window: Option<Window>,
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl Options {
    /// All samples, with inlined functions, and nothing else.
    pub fn new() -> Self {
        Self {
            inlines: true,
            packaged_debug_info: true,
            runtime_frames: false,
            callers: true,
            lines: false,
            focus: None,
            cpus: false,
            command_lines: false,
            branch_ends: false,
            timeline: false,
            wakers: false,
            branches: false,
            debuginfod: false,
            map_files: None,
            symfs: None,
            filter: Filter::new(),
            own_code: OwnCode::new(),
            charge_own_code: false,
            window: None,
        }
    }

    /// Whether inlined functions become frames, where there is debug info.
    pub fn inlines(self, inlines: bool) -> Self {
        Self { inlines, ..self }
    }

    /// Whether lines and inlined functions are also read from the debug files that the system's packages have installed.
    #[doc(hidden)]
    pub fn packaged_debug_info(self, packaged_debug_info: bool) -> Self {
        Self { packaged_debug_info, ..self }
    }

    /// Whether a stack with interpreted frames keeps the runtime's own, such as the interpreter's loop.
    pub fn runtime_frames(self, runtime_frames: bool) -> Self {
        Self { runtime_frames, ..self }
    }

    /// Whether to read call stacks. Without them a sample is only its own address, as if no stack had been recorded,
    /// and a text table shows self cost alone.
    pub fn callers(self, callers: bool) -> Self {
        Self { callers, ..self }
    }

    /// Whether to look up source lines, and keep all addresses in a function apart.
    pub fn lines(self, lines: bool) -> Self {
        Self { lines, ..self }
    }

    /// Says that the profile of a file is read only to [annotate](crate::Annotator::named) this function. The binaries that
    /// do not have it may then get no lines and no inlined functions, which is faster.
    #[doc(hidden)]
    pub fn focus(self, function: impl Into<String>) -> Self {
        Self { focus: Some(function.into()), lines: true, ..self }
    }

    /// Whether to keep the CPUs apart.
    pub fn cpus(self, cpus: bool) -> Self {
        Self { cpus, ..self }
    }

    /// Whether to keep processes apart by their command lines, which only a recording of perfuse's has.
    pub fn command_lines(self, command_lines: bool) -> Self {
        Self { command_lines, ..self }
    }

    /// Whether a walk names the [ends of branches](crate::ResolvedSample::branch_ends).
    #[doc(hidden)]
    pub fn branch_ends(self, branch_ends: bool) -> Self {
        Self { branch_ends, ..self }
    }

    /// Whether to keep the time of every sample, for the viewers. Memory then grows by 24 bytes a sample.
    pub fn timeline(self, timeline: bool) -> Self {
        Self { timeline, ..self }
    }

    /// Whether to keep waits apart by the stack that ended them, for [`Profile::wakeups`](crate::Profile::wakeups) and
    /// the page.
    pub fn wakers(self, wakers: bool) -> Self {
        Self { wakers, ..self }
    }

    /// Whether a profile counts recorded branches in place of samples. Each is a stack of its source and its target,
    /// with the label `predicted` or `mispredicted` if the CPU says which.
    pub fn branches(self, branches: bool) -> Self {
        Self { branches, ..self }
    }

    /// Looks for binaries and debug files under this folder.
    pub fn symfs(self, folder: impl Into<PathBuf>) -> Self {
        Self { symfs: Some(folder.into()), ..self }
    }

    /// Whether to ask the servers in `DEBUGINFOD_URLS` for missing files. It takes the feature `debuginfod` of
    /// `perfuse-stacks`.
    pub fn debuginfod(self, debuginfod: bool) -> Self {
        Self { debuginfod, ..self }
    }

    /// Maps large debug info in place of reading it, which is faster.
    pub fn map_files(self, promise: StableFiles) -> Self {
        Self { map_files: Some(promise), ..self }
    }

    /// Keeps only the samples that pass.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Sets where the user's own code ends, which decides each function's [`CodeKind`](crate::CodeKind).
    pub fn own_code(self, own_code: OwnCode) -> Self {
        Self { own_code, ..self }
    }

    /// Whether a profile is [charged to the user's own code](crate::Profile::charged_to_own_code). Filters see the stacks
    /// as they were recorded. Without [`inlines`](Self::inlines), code that was inlined counts as its caller's.
    pub fn charge_own_code(self, charge_own_code: bool) -> Self {
        Self { charge_own_code, ..self }
    }

    /// Keeps only the samples at these times of the recording's clock.
    pub fn between(self, times: Range<Duration>) -> Self {
        Self { window: Some(Window::Clock(nanos(times))), ..self }
    }

    /// Keeps only the samples at these times after the first one.
    pub fn since_first(self, times: Range<Duration>) -> Self {
        Self { window: Some(Window::SinceFirst(nanos(times))), ..self }
    }

    /// What the options mean for the reading of a file.
    pub(crate) fn replay(&self, header: &Header) -> ReplayOptions {
        // A wait and an allocation are shown at a caller.
        let mut units = header.events.iter().map(|event| EventInfo::new(&event.name, event.attr).unit());
        let needs_callers = self.needs_callers() || units.any(|unit| matches!(unit, Unit::OffCpuTime | Unit::Bytes));
        let mut replay = ReplayOptions::default();
        replay.leaves_only = self.branches || !needs_callers;
        replay.window = self.window.clone();
        replay.symfs = self.symfs.clone();
        replay.debuginfod = self.debuginfod;
        replay.map_files = self.map_files;
        replay
    }

    /// None if the samples are chosen or charged by what debug info says.
    pub(crate) fn focused_function(&self) -> Option<String> {
        let Filter { lines, symbols, through, .. } = &self.filter;
        let is_free = lines.is_empty() && symbols.is_empty() && through.is_empty() && !self.charge_own_code;
        self.focus.clone().filter(|_| is_free)
    }

    pub(crate) fn needs_lines(&self) -> bool {
        self.lines || self.charge_own_code || !self.filter.lines.is_empty()
    }

    pub(crate) fn needs_callers(&self) -> bool {
        self.has_totals() || self.charge_own_code
    }

    pub(crate) fn has_totals(&self) -> bool {
        self.callers || self.branches || !self.filter.through.is_empty()
    }

    pub(crate) fn needs_command_lines(&self) -> bool {
        self.command_lines || !self.filter.command_lines.is_empty()
    }

    pub(crate) fn needs_cpus(&self) -> bool {
        self.cpus || !self.filter.cpus.is_empty()
    }
}

fn nanos(times: Range<Duration>) -> Range<u64> {
    let [start, end] = [times.start, times.end].map(|time| time.as_nanos().try_into().unwrap_or(u64::MAX));
    start..end
}
