//! From records to stacks of addresses: what a profile and a walk have in common.

mod events;
mod locator;
mod places;
mod trace;

pub(crate) use events::Events;
pub(crate) use places::{Place, Places};

use crate::intern::NONE;
use crate::model::Reach;
use crate::options::{Options, Window};
use crate::text::{counted, percent};
use perfuse_records::{CpuMode, Record, Sample};
use perfuse_stacks::{Search, Status, Symbolizer, Tracker, Unwinder};
use perfuse_sys::Arch;
use trace::Trace;

/// The kernel's default limit on the length of a call chain.
const KERNEL_CHAIN_LIMIT: usize = 127;
/// A process that no record can describe.
const NO_PROCESS: u32 = u32::MAX - 1;
/// The sizes of the resolver's small caches.
const COMMS: usize = 64;
const VERDICTS: usize = 4096;

/// An outermost frame, as the generation of its maps, its address and whether that follows a call; and what it means.
type Verdict = ((u64, u64, bool), Reach);

/// Our recorder states what it knows of a stack in three bits of the sample's `misc` field. Other tools leave them zero.
const STATUS_SHIFT: u16 = 9;
const COMPLETE: u16 = 1;
const JOINED: u16 = 2;
const TRUNCATED: u16 = 3;
const NO_STACK: u16 = 4;
const ESTIMATED: u16 = 5;

/// Follows the processes of a recording, and gives each sample its stack.
pub(crate) struct Resolver {
    pub(crate) tracker: Tracker,
    pub(crate) places: Places,
    pub(crate) locator: locator::Locator,
    pub(crate) events: Events,
    /// The stack of the sample at hand. It is never empty.
    pub(crate) trace: Trace,
    /// What to show for that sample, if it has no address.
    placeholder: Option<Place>,
    pub(crate) lost: u64,
    /// The doubts that came with the recording.
    pub(crate) given_notes: Vec<String>,
    /// In a file, the kernel's generation before any record has described it. Its addresses mean nothing until then.
    pub(crate) no_kernel: Option<u64>,
    pub(crate) callers: bool,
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
            locator: locator::Locator::new(),
            events: Events::default(),
            trace: Trace::default(),
            placeholder: None,
            lost: 0,
            given_notes: Vec::new(),
            no_kernel: None,
            callers: options.needs_callers(),
            unwinder: arch.map(Unwinder::new),
            user: Vec::new(),
            window: options.window.clone(),
            throttles: 0,
            comms: [(0, NONE); COMMS],
            verdicts: vec![None; VERDICTS].try_into().expect("the length is that of the array"),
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

    /// Makes the trace of a sample, and returns how far it reaches.
    #[inline]
    pub(crate) fn trace(&mut self, event: usize, sample: &Sample) -> Reach {
        let status = sample.record().misc() >> STATUS_SHIFT & 7;
        let chain = if self.callers || sample.ip().unwrap_or(0) == 0 { sample.callchain() } else { None };
        let mode = match (sample.cpu_mode(), sample.ip()) {
            (CpuMode::Unknown, Some(ip)) if self.tracker.kernel().mapping(ip).is_some() => CpuMode::Kernel,
            (CpuMode::Unknown, _) => CpuMode::User,
            (mode, _) => mode,
        };
        self.trace.clear();
        chain.iter().for_each(|chain| self.trace.set(chain, mode));
        let has_chain = !self.trace.is_empty();
        if let Some(ip) = sample.ip().or((!has_chain).then_some(0)) {
            self.trace.set_leaf(mode, ip);
        }
        self.placeholder = match status {
            ESTIMATED => Some(Place::ShortLived),
            _ => {
                (!has_chain && sample.ip().unwrap_or(0) == 0 && sample.user_stack().is_none()).then_some(Place::Nowhere)
            }
        };
        let reach = match status {
            _ if !self.callers => Some(Reach::None),
            COMPLETE => Some(Reach::Complete),
            JOINED => Some(Reach::Joined),
            TRUNCATED => Some(Reach::Truncated),
            NO_STACK | ESTIMATED => Some(Reach::None),
            _ if sample.user_stack().is_some() && sample.user_registers().is_some() => Some(self.unwind(sample)),
            _ if self.events.has_branch_calls(event) && self.follow_branches(sample) => None,
            _ => (!has_chain).then_some(Reach::None),
        };
        reach.unwrap_or_else(|| self.judge(sample.pid().unwrap_or(NO_PROCESS)))
    }

    fn unwind(&mut self, sample: &Sample) -> Reach {
        let Some(unwinder) = &mut self.unwinder else { return Reach::Truncated };
        self.user.clear();
        let status = unwinder.unwind(&self.tracker, sample, &mut self.user).status();
        if self.user.is_empty() {
            return self.judge(sample.pid().unwrap_or(NO_PROCESS));
        }
        self.trace.replace_user_callers(&self.user);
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
        self.trace.replace_user_callers(&self.user);
        true
    }

    /// How far the trace reaches, if nothing but its addresses tells.
    #[inline]
    fn judge(&mut self, pid: u32) -> Reach {
        let space = self.tracker.space(pid);
        let Some((_, user @ [_, ..])) = self.trace.runs().rfind(|(mode, _)| *mode == CpuMode::User) else {
            let kernel_thread = space.generation() == self.tracker.space(NO_PROCESS).generation();
            let whole = kernel_thread && (2..KERNEL_CHAIN_LIMIT).contains(&self.trace.addresses().count());
            return if whole { Reach::Complete } else { Reach::Truncated };
        };
        // The outermost address that is in a mapping decides, and few addresses are ever that.
        for (depth, &address) in user.iter().enumerate().rev() {
            let key = (space.generation(), address, depth > 0);
            let verdict = &mut self.verdicts[(address ^ address >> 8) as usize % VERDICTS];
            if let Some((_, reach)) = verdict.filter(|&(known, _)| known == key) {
                return reach;
            }
            if space.mapping(address.wrapping_sub(u64::from(depth > 0))).is_some() {
                let status = self.unwinder.as_mut().map(|unwinder| unwinder.judge(&self.tracker, pid, &user[..=depth]));
                return verdict.insert((key, status.map_or(Reach::Truncated, reach_of))).1;
            }
        }
        Reach::Truncated
    }

    /// Appends the locations of the trace.
    #[inline]
    pub(crate) fn locate(&mut self, pid: u32, locations: &mut Vec<u32>) {
        let Self { tracker, places, .. } = self;
        if let Some(place) = self.placeholder {
            return locations.push(places.number(tracker, place));
        }
        for (mode, addresses) in self.trace.runs() {
            let space = match mode {
                CpuMode::User => tracker.space(pid),
                CpuMode::Kernel if Some(tracker.kernel().generation()) != self.no_kernel => tracker.kernel(),
                _ => {
                    locations.extend(addresses.iter().map(|&address| places.number(tracker, Place::Foreign(address))));
                    continue;
                }
            };
            self.locator.locate(places, tracker, space, addresses, locations);
        }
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
