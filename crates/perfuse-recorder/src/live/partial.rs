//! A recording of only some of the targets' threads: which they are, and how much CPU time goes to the others.

use super::share::{Part, Rings};
use perfuse::system::{self, TaskStat};
use perfuse::{Target, sample};
use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::text;
use rustc_hash::FxHashSet;
use std::cmp::Reverse;
use std::thread;
use std::time::{Duration, Instant};

/// How long threads are watched to find the busiest.
const TRIAL: Duration = Duration::from_millis(100);
/// How often the CPU times are read, which is the most that is missed when a target ends.
const LOOK_PERIOD: Duration = Duration::from_millis(250);
/// Reading them takes at most one part in so many of the time.
const TIME_SHARE: u32 = 50;

/// The process that a target is, if it runs already.
fn process_of(target: &Target) -> Option<u32> {
    match *target {
        Target::Process(pid) => Some(pid),
        Target::ThisProcess => Some(std::process::id()),
        _ => None,
    }
}

/// Whether a target is a thread or a process that runs already.
pub(super) fn is_running_task(target: &Target) -> bool {
    matches!(target, Target::Thread(_) | Target::ThisThread) || process_of(target).is_some()
}

/// The threads of such targets, each once, without the excepted ones.
pub(super) fn running_threads(targets: &[Target], excepted: &[u32]) -> Vec<u32> {
    let threads_of = |target: &Target| match *target {
        Target::Thread(tid) => vec![tid],
        Target::ThisThread => vec![system::thread_id()],
        _ => process_of(target).and_then(|pid| system::threads(pid).ok()).unwrap_or_default(),
    };
    let mut seen: FxHashSet<u32> = excepted.iter().copied().collect();
    targets.iter().flat_map(threads_of).filter(|&tid| seen.insert(tid)).collect()
}

/// The threads that get events.
#[derive(Debug)]
pub(super) struct Choice {
    /// In order of their ids.
    pub(super) threads: Vec<u32>,
    pub(super) rings: Rings,
    /// What was chosen and why, in words.
    description: String,
}

impl Choice {
    /// `shortage` says what it would take to do better.
    pub(super) fn new(targets: &[Target], mut threads: Vec<u32>, part: Part, shortage: &str) -> Self {
        let all = text::grouped(threads.len() as u64);
        let chosen = if part.threads < threads.len() as u64 {
            // The recording ends with the last of its threads, and a main thread is likely to last.
            let first = targets.iter().find_map(process_of);
            let before: Vec<u64> = threads.iter().map(|&tid| system::run_time(tid)).collect();
            thread::sleep(TRIAL);
            let mut ranked: Vec<_> =
                threads.iter().zip(before).map(|(&tid, before)| Rank::new(tid, before, first)).collect();
            ranked.sort_unstable_by_key(|&rank| Reverse(rank));
            threads = ranked.iter().take(part.threads as usize).map(|rank| rank.tid).collect();
            format!("the busiest {} of {all} threads", text::grouped(part.threads))
        } else {
            format!("the {all} threads that ran at the start")
        };
        threads.sort_unstable();
        let heirs = if part.rings == Rings::ByCpu { "with" } else { "without" };
        let description =
            format!("only {chosen} are sampled, {heirs} those that they start, as more would take {shortage}");
        Self { threads, rings: part.rings, description }
    }
}

/// A thread's claim to be sampled. The fields are compared in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_first_target: bool,
    time_in_trial: u64,
    time_ever: u64,
    tid: u32,
}

impl Rank {
    fn new(tid: u32, time_before: u64, first_target: Option<u32>) -> Self {
        let time_ever = system::run_time(tid);
        let time_in_trial = time_ever.saturating_sub(time_before);
        Self { is_first_target: first_target == Some(tid), time_in_trial, time_ever, tid }
    }
}

/// The accounts of a recording that has a [`Choice`].
#[derive(Debug)]
pub(super) struct Partial {
    choice: Choice,
    targets: Vec<Target>,
    /// The threads that nobody wants sampled.
    excepted: Vec<u32>,
    /// Its events run whenever a sampled thread does, also while sampling is off.
    side_band: sample::Control,
    last: Times,
    next_look: Instant,
    /// Nanoseconds since the start: of the targets, and of their sampled threads.
    used: u64,
    covered: u64,
}

/// CPU times in nanoseconds, each from an origin of its own.
#[derive(Clone, Copy, Debug, Default)]
struct Times {
    /// How many targets and excepted threads there are.
    living: usize,
    /// Of the targets and their descendants.
    used: u64,
    covered: u64,
}

impl Partial {
    pub(super) fn new(choice: Choice, targets: &[Target], excepted: &[u32], side_band: sample::Control) -> Self {
        let own = |target: &Target| match target {
            Target::ThisThread => Target::Thread(system::thread_id()),
            other => other.clone(),
        };
        let mut partial = Self {
            choice,
            targets: targets.iter().map(own).collect(),
            excepted: excepted.into(),
            side_band,
            last: Times::default(),
            next_look: Instant::now() + LOOK_PERIOD,
            used: 0,
            covered: 0,
        };
        partial.last = partial.read();
        partial
    }

    pub(super) fn includes(&self, tid: u32) -> bool {
        self.choice.threads.binary_search(&tid).is_ok()
    }

    /// Whether the threads and processes that a sampled thread starts are sampled too.
    pub(super) fn inherits(&self) -> bool {
        self.choice.rings == Rings::ByCpu
    }

    pub(super) fn look_if_due(&mut self) {
        if Instant::now() >= self.next_look {
            self.look();
        }
    }

    pub(super) fn look(&mut self) {
        let began = Instant::now();
        let now = self.read();
        let before = std::mem::replace(&mut self.last, now);
        // One that ends takes its time with it.
        if now.living == before.living {
            self.used += now.used.saturating_sub(before.used);
            self.covered += now.covered.saturating_sub(before.covered);
        }
        self.next_look = Instant::now() + LOOK_PERIOD.max(began.elapsed() * TIME_SHARE);
    }

    fn read(&self) -> Times {
        let of_thread = |tid: u32| TaskStat::read(tid).map(|stat| stat.cpu_time);
        let of_process = |pid: u32| TaskStat::of_process(pid).map(|stat| stat.cpu_time + stat.children_cpu_time);
        let of_target = |target: &Target| match *target {
            Target::Thread(tid) => of_thread(tid),
            _ => process_of(target).and_then(of_process),
        };
        let pids: Vec<u32> = self.targets.iter().filter_map(process_of).collect();
        let descendants = system::descendants(&pids).into_iter().filter(|&pid| pid != std::process::id());
        let of_descendants: u64 = descendants.filter_map(of_process).sum();
        let of_excepted: Vec<u64> = self.excepted.iter().copied().filter_map(of_thread).collect();
        let of_targets: Vec<u64> = self.targets.iter().filter_map(of_target).collect();
        let tallies = self.side_band.tallies().unwrap_or_default();
        Times {
            living: of_targets.len() + of_excepted.len(),
            used: (of_targets.iter().sum::<u64>() + of_descendants).saturating_sub(of_excepted.iter().sum()),
            covered: tallies.iter().map(|tally| tally.time_running().as_nanos() as u64).sum(),
        }
    }

    /// As of the last look.
    pub(super) fn doubt(&self) -> Doubt {
        let doubt = Doubt::new(Kind::THREADS_LEFT_OUT).detail(&self.choice.description);
        if self.used == 0 { doubt } else { doubt.part(self.used.saturating_sub(self.covered), self.used) }
    }
}
