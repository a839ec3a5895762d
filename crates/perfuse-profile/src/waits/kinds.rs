//! The kernel cannot tell a lock from a condition, or either from a pool's wait for work. The program's frames can.

use crate::intern::Interner;
use crate::model::{Activity, Context, Entry, Profile};
use crate::own::ProgramFrames;
use crate::text::means_function;
use perfuse_recorder::model::{Unit, WaitKind};
use rustc_hash::FxHashMap;

/// Functions that wait on a futex or in a poll, and what for. In a stack with several, the outermost decides.
const SIGNS: &[(WaitKind, &str)] = &[
    (WaitKind::Condition, "Condvar::wait Condvar::wait_timeout Condvar::wait_until_internal Parker::park"),
    (WaitKind::Condition, "Parker::park_timeout thread::park thread::park_timeout Receiver::recv Context::wait_until"),
    (
        WaitKind::Condition,
        "_M_futex_wait_until _M_futex_wait_until_steady Condition.wait Object.wait Object.wait0 Unsafe.park",
    ),
    (
        WaitKind::Lock,
        "AbstractQueuedSynchronizer.acquire AbstractQueuedLongSynchronizer.acquire StampedLock.acquireWrite",
    ),
    (WaitKind::Condition, "CountDownLatch.await"),
    (WaitKind::Child, "pthread_join __pthread_clockjoin_ex __pthread_timedjoin_np thrd_join Thread.join Thread::join"),
    (WaitKind::Sleep, "Thread.sleep Thread.sleep0 Thread.sleepNanos0"),
    (WaitKind::Network, "SocketIO.readinto SSLSocket.read NioSocketImpl.read NioSocketImpl.connect pqSocketCheck"),
    (WaitKind::Pipe, "Popen._communicate"),
    // PostgreSQL
    (WaitKind::Lock, "ProcSleep LWLockAcquire LWLockAcquireOrWait"),
    (WaitKind::Network, "secure_read secure_write"),
];

/// Runtimes build their locks from these, so they are signs only where no interpreted function is nearer.
const C_CONDITIONS: [&str; 4] = ["pthread_cond_wait", "pthread_cond_timedwait", "pthread_cond_clockwait", "cnd_wait"];

/// So many threads that each spend this part of their time at one function are a pool.
const POOL_THREADS: usize = 3;
const POOL_SHARE: f64 = 0.5;
/// A thread that spends this part of its time at one condition has nothing to do.
const LONE_SHARE: f64 = 0.95;

#[derive(Clone, Copy, Debug)]
enum Sign {
    Kind(WaitKind),
    CCondition,
}

/// A function at which threads wait, and what for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Site {
    function: u32,
    kind: WaitKind,
}

impl Profile {
    /// Gives each wait the kind that its stack shows.
    pub(crate) fn name_waits(&mut self, finds_idle: bool) {
        if self.contexts.iter().all(|context| context.wait().is_none()) {
            return;
        }
        let frames = ProgramFrames::new(self);
        let signs = self.signs();
        let kind_of = |entry: &Entry| {
            let kind = self.context(entry).wait()?;
            let is_interpreted = self.code.functions[frames.function(entry) as usize].is_interpreted();
            Some(match signs[entry.stack as usize].filter(|_| matches!(kind, WaitKind::Lock | WaitKind::Poll)) {
                Some(Sign::Kind(shown)) => shown,
                Some(Sign::CCondition) if !is_interpreted => WaitKind::Condition,
                _ => kind,
            })
        };
        let mut kinds: Vec<_> = self.entries.iter().map(kind_of).collect();
        if finds_idle {
            self.find_idle(&frames, &mut kinds);
        }

        let mut contexts = Interner::default();
        let renamed = self.entries.iter().zip(kinds).map(|(entry, kind)| {
            let context = *self.context(entry);
            let activity = kind.map_or(context.activity, |kind| Activity::Waiting(Some(kind)));
            Entry::new(contexts.intern(Context { activity, ..context }), entry.stack)
        });
        let mut renamed = renamed.collect::<Vec<_>>().into_iter();
        self.contexts = contexts.values;
        self.move_entries(|entry| renamed.next().unwrap_or(*entry));
    }

    /// One for each stack.
    fn signs(&self) -> Vec<Option<Sign>> {
        let of_function: Vec<_> = self.code.functions.iter().map(|function| sign_of(&function.name)).collect();
        let mut signs = Vec::with_capacity(self.nodes.len());
        for node in self.nodes.iter() {
            let mut frames = self.code.frames_at(node.location).iter().rev();
            let of_callers = signs.get(node.parent as usize).copied().flatten();
            signs.push(of_callers.or_else(|| frames.find_map(|frame| of_function[frame.function as usize])));
        }
        signs
    }

    /// Changes the kinds of the entries in which threads wait for work.
    fn find_idle(&self, frames: &ProgramFrames, kinds: &mut [Option<WaitKind>]) {
        let site_of = |entry: &Entry, kind: Option<WaitKind>| {
            let kind = kind.filter(|kind| matches!(kind, WaitKind::Condition | WaitKind::Poll))?;
            Some(Site { function: frames.function(entry), kind })
        };
        let mut lives = FxHashMap::<u32, f64>::default();
        let mut stays = FxHashMap::<(Site, u32), f64>::default();
        for (entry, &kind) in self.entries.iter().zip(&*kinds) {
            let context = self.context(entry);
            if matches!(self.events[context.event as usize].unit, Unit::CpuTime | Unit::OffCpuTime) {
                *lives.entry(context.tid).or_default() += entry.period as f64;
            }
            if let Some(site) = site_of(entry, kind) {
                *stays.entry((site, context.tid)).or_default() += entry.period as f64;
            }
        }
        let share = |site, tid| stays[&(site, tid)] / lives.get(&tid).unwrap_or(&f64::INFINITY);
        let mut crowds = FxHashMap::<Site, usize>::default();
        for &(site, tid) in stays.keys() {
            *crowds.entry(site).or_default() += usize::from(share(site, tid) >= POOL_SHARE);
        }

        for (entry, kind) in self.entries.iter().zip(kinds) {
            let context = self.context(entry);
            let is_main_thread = context.pid == context.tid;
            let is_in_pool = |site| crowds[&site] >= POOL_THREADS;
            let is_unused = |site: Site| site.kind == WaitKind::Condition && share(site, context.tid) >= LONE_SHARE;
            let waits_for_work =
                site_of(entry, *kind).is_some_and(|site| is_in_pool(site) || (is_unused(site) && !is_main_thread));
            // A runtime's own threads, such as those that compile or collect garbage.
            let may_rest =
                matches!(kind, Some(WaitKind::Lock | WaitKind::Condition | WaitKind::Poll | WaitKind::Sleep));
            if waits_for_work || (may_rest && !is_main_thread && !frames.has_any(entry) && self.is_in_runtime(entry)) {
                *kind = Some(WaitKind::Idle);
            }
        }
    }

    fn is_in_runtime(&self, entry: &Entry) -> bool {
        let kinds = self.kinds();
        self.locations(entry.stack).any(|at| kinds[self.code.function_at(at) as usize] == crate::CodeKind::Runtime)
    }
}

fn sign_of(name: &str) -> Option<Sign> {
    if C_CONDITIONS.contains(&name.trim_start_matches('_')) {
        return Some(Sign::CCondition);
    }
    let is_named = |sign: &str| {
        let last_word = sign.rsplit([':', '.']).next().unwrap_or(sign);
        name.contains(last_word) && means_function(sign, name)
    };
    SIGNS.iter().find(|(_, names)| names.split(' ').any(is_named)).map(|&(kind, _)| Sign::Kind(kind))
}
