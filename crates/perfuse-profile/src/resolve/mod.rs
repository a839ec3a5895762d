//! From records to stacks of addresses: what a profile and a walk have in common.

mod events;
mod places;

pub(crate) use events::Events;
pub(crate) use places::{Place, Places};

use crate::intern::NONE;
use crate::model::Reach;
use crate::options::{Options, Window};
use crate::text::{counted, percent};
use perfuse_records::{CpuMode, Record, Sample};
use perfuse_stacks::{Search, Status, Symbolizer, Tracker, Unwinder};
use perfuse_sys::Arch;

/// The kernel's default limit on the length of a call chain.
const KERNEL_CHAIN_LIMIT: usize = 127;
/// A process that no record can describe.
const NO_PROCESS: u32 = u32::MAX - 1;
/// The sizes of the resolver's small caches.
const COMMS: usize = 64;
const VERDICTS: usize = 256;

/// An outermost frame, as the generation of its maps, its address and whether that follows a call; and what it means.
type Verdict = ((u64, u64, bool), Reach);

/// Our recorder states what it knows of a stack in three bits of the sample's `misc` field. Other tools leave them zero.
const STATUS_SHIFT: u16 = 9;
const COMPLETE: u16 = 1;
const JOINED: u16 = 2;
const TRUNCATED: u16 = 3;
const NO_STACK: u16 = 4;
const ESTIMATED: u16 = 5;

/// One frame of a sample, as it was recorded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub(crate) address: u64,
    pub(crate) mode: CpuMode,
    /// Whether the address is the one after a call, which may already belong to another function.
    pub(crate) returns: bool,
}

/// Follows the processes of a recording, and gives each sample its stack.
pub(crate) struct Resolver {
    pub(crate) tracker: Tracker,
    pub(crate) places: Places,
    pub(crate) events: Events,
    /// The stack of the sample at hand, leaf first. It is never empty.
    pub(crate) steps: Vec<Step>,
    /// Whether that sample stands for tasks that ended unseen.
    short_lived: bool,
    pub(crate) lost: u64,
    /// The doubts that came with the recording.
    pub(crate) given_notes: Vec<String>,
    /// In a file, the kernel's generation before any record has described it. Its addresses mean nothing until then.
    pub(crate) no_kernel: Option<u64>,
    unwinder: Option<Unwinder>,
    user: Vec<u64>,
    window: Option<Window>,
    throttles: u64,
    /// A few threads with their names, forgotten at any record that may change one.
    comms: [(u32, u32); COMMS],
    verdicts: Box<[Option<Verdict>; VERDICTS]>,
}

impl Resolver {
    pub(crate) fn new(search: Search, arch: Option<Arch>, options: &Options) -> Self {
        let mut search = options.symfs.iter().fold(search, |search, folder| search.symfs(folder));
        if options.debuginfod {
            search = search.debuginfod_from_env();
        }
        Self {
            tracker: Tracker::new(search.map_debug_info(options.map_debug_info)),
            places: Places::new(Symbolizer::new().inlines(options.inlines).lines(options.needs_lines())),
            events: Events::default(),
            steps: Vec::new(),
            short_lived: false,
            lost: 0,
            given_notes: Vec::new(),
            no_kernel: None,
            unwinder: arch.map(Unwinder::new),
            user: Vec::new(),
            window: options.window.clone(),
            throttles: 0,
            comms: [(0, NONE); COMMS],
            verdicts: Box::new([None; VERDICTS]),
        }
    }

    /// Takes any record but a sample.
    pub(crate) fn observe(&mut self, record: &Record) {
        match record {
            Record::Lost(lost) => self.lost = self.lost.saturating_add(lost.count),
            Record::LostSamples(count) => self.lost = self.lost.saturating_add(*count),
            Record::Throttle(_) => self.throttles += 1,
            Record::Comm(_) | Record::Fork(_) | Record::Exit(_) => {
                self.comms.fill((0, NONE));
                self.tracker.observe(record);
            }
            _ => self.tracker.observe(record),
        }
    }

    /// Whether a sample is inside the range of times that was asked for.
    #[inline]
    pub(crate) fn admits(&mut self, event: usize, sample: &Sample) -> bool {
        let Some(time) = sample.time() else { return self.window.is_none() };
        if self.events.is_monotonic(event) {
            self.tracker.advance(time);
        }
        self.window.as_mut().is_none_or(|window| window.admits(time))
    }

    /// Fills [`steps`](Self::steps). Returns how far they reach.
    #[inline]
    pub(crate) fn trace(&mut self, event: usize, sample: &Sample) -> Reach {
        let (chain, status) = (sample.callchain(), sample.record().misc() >> STATUS_SHIFT & 7);
        let mode = match (sample.cpu_mode(), sample.ip()) {
            (CpuMode::Unknown, Some(ip)) if self.tracker.kernel().mapping(ip).is_some() => CpuMode::Kernel,
            (CpuMode::Unknown, _) => CpuMode::User,
            (mode, _) => mode,
        };
        self.steps.clear();
        self.steps.extend(sample.ip().map(|address| Step { address, mode, returns: false }));
        let mut previous = None;
        for (context, address) in chain.iter().flat_map(|chain| chain.frames()) {
            let context = if context == CpuMode::Unknown { mode } else { context };
            // The chain starts with the sampled address, or with a less precise one.
            if previous.is_some() || context != mode || self.steps.is_empty() {
                self.steps.push(Step { address, mode: context, returns: previous == Some(context) });
            }
            previous = Some(context);
        }
        self.short_lived = status == ESTIMATED;
        let reach = match status {
            COMPLETE => Some(Reach::Complete),
            JOINED => Some(Reach::Joined),
            TRUNCATED => Some(Reach::Truncated),
            NO_STACK | ESTIMATED => Some(Reach::None),
            _ if sample.user_stack().is_some() && sample.user_registers().is_some() => Some(self.unwind(sample)),
            _ if self.events.has_branch_calls(event) && self.follow_branches(sample) => None,
            _ => previous.is_none().then_some(Reach::None),
        };
        if self.steps.is_empty() {
            self.steps.push(Step { address: 0, mode, returns: false });
        }
        reach.unwrap_or_else(|| self.judge(sample.pid().unwrap_or(NO_PROCESS)))
    }

    fn unwind(&mut self, sample: &Sample) -> Reach {
        let Some(unwinder) = &mut self.unwinder else { return Reach::Truncated };
        self.user.clear();
        let status = unwinder.unwind(&self.tracker, sample, &mut self.user).status();
        if self.user.is_empty() {
            return self.judge(sample.pid().unwrap_or(NO_PROCESS));
        }
        self.replace_user_callers();
        reach_of(status)
    }

    /// Takes the user's stack from the hardware's record of calls (`--call-graph lbr`).
    fn follow_branches(&mut self, sample: &Sample) -> bool {
        let Some((calls, last)) = sample.branches().and_then(|calls| Some((calls, calls.iter().next()?))) else {
            return false;
        };
        self.user.clear();
        self.user.push(last.to());
        self.user.extend(calls.iter().map(|call| call.from().wrapping_add(1)));
        self.replace_user_callers();
        true
    }

    /// Puts `user` in place of the user's frames, but keeps the innermost if there is one.
    fn replace_user_callers(&mut self) {
        let innermost = self.steps.iter().position(|step| step.mode == CpuMode::User);
        self.steps.truncate(innermost.map_or(usize::MAX, |at| at + 1));
        let frames = self.user.iter().enumerate().skip(usize::from(innermost.is_some()));
        self.steps.extend(frames.map(|(depth, &address)| Step { address, mode: CpuMode::User, returns: depth > 0 }));
    }

    /// How far [`steps`](Self::steps) reach, if nothing but the addresses tells.
    #[inline]
    fn judge(&mut self, pid: u32) -> Reach {
        let space = self.tracker.space(pid);
        let in_user = |step: &&Step| step.mode == CpuMode::User;
        let Some(last) = self.steps.iter().rfind(in_user) else {
            let kernel_thread = space.generation() == self.tracker.space(NO_PROCESS).generation();
            let whole = kernel_thread && (2..KERNEL_CHAIN_LIMIT).contains(&self.steps.len());
            return if whole { Reach::Complete } else { Reach::Truncated };
        };
        // The outermost address decides, provided that it is in a mapping, and few addresses are ever outermost.
        let key = (space.generation(), last.address, last.returns);
        let verdict = &mut self.verdicts[(last.address ^ last.address >> 8) as usize % VERDICTS];
        if let Some((_, reach)) = verdict.filter(|&(known, _)| known == key) {
            return reach;
        }
        self.user.clear();
        self.user.extend(self.steps.iter().filter(in_user).map(|step| step.address));
        let status = self.unwinder.as_mut().map(|unwinder| unwinder.judge(&self.tracker, pid, &self.user));
        let reach = status.map_or(Reach::Truncated, reach_of);
        if space.mapping(last.address.wrapping_sub(last.returns.into())).is_some() {
            *verdict = Some((key, reach));
        }
        reach
    }

    /// Appends the locations of [`steps`](Self::steps).
    #[inline]
    pub(crate) fn locate(&mut self, pid: u32, locations: &mut Vec<u32>) {
        let Self { tracker, places, .. } = self;
        if self.short_lived {
            self.steps.truncate(1);
            return locations.push(places.number(tracker, Place::ShortLived));
        }
        let (user, kernel) = (tracker.space(pid), tracker.kernel());
        let kernel_is_known = Some(kernel.generation()) != self.no_kernel;
        locations.extend(self.steps.iter().map(|step| {
            let address = step.address.wrapping_sub(step.returns.into());
            match step.mode {
                CpuMode::User => places.locate(tracker, user, address),
                CpuMode::Kernel if kernel_is_known => places.locate(tracker, kernel, address),
                _ => places.number(tracker, Place::Foreign(address)),
            }
        }));
    }

    /// The present name of a thread, as a number in the code's strings.
    #[inline]
    pub(crate) fn comm(&mut self, tid: u32) -> u32 {
        let (known, strings) = (&mut self.comms[tid as usize % COMMS], &mut self.places.code.strings);
        if known.0 != tid || known.1 == NONE {
            let name = match self.tracker.comm(tid) {
                Some(name) => strings.intern(name),
                None if tid == 0 => strings.intern("swapper"),
                None => strings.intern(&format!(":{}", tid as i32)),
            };
            *known = (tid, name);
        }
        known.1
    }

    /// All doubts so far, given the number of samples and of truncated stacks.
    pub(crate) fn notes(&self, samples: u64, truncated: u64) -> Vec<String> {
        let mut notes = self.given_notes.clone();
        // Our own recordings come with these doubts already worded, and with their causes.
        let mut add = |applies: bool, keyword: &str, note: String| {
            if applies && !self.given_notes.iter().any(|given| given.contains(keyword)) {
                notes.push(note);
            }
        };
        let nothing = match self.window {
            Some(_) => "there are no samples in that range of time",
            None => {
                "there are no samples: the program was too short or too idle for the rate, or the event never fired"
            }
        };
        add(samples == 0, "no samples", nothing.into());
        let lost = counted(self.lost, "record");
        add(self.lost > 0, "lost", format!("{lost} lost while recording; use a larger ring (-m) or a lower rate (-F)"));
        let throttled = format!(
            "the kernel throttled sampling {}, and the gaps are not counted as lost; use a lower rate (-F)",
            counted(self.throttles, "time")
        );
        add(self.throttles > 0, "throttl", throttled);
        let share = percent(truncated, samples);
        let cut = format!("{share:.0}% of the stacks are truncated, so the totals of outer functions may be too low");
        add(share >= 2.0, "truncated", cut);
        for note in self.places.notes(&self.tracker) {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
        notes
    }
}

fn reach_of(status: Status) -> Reach {
    match status {
        Status::Complete => Reach::Complete,
        Status::Joined => Reach::Joined,
        Status::None => Reach::None,
        _ => Reach::Truncated,
    }
}
