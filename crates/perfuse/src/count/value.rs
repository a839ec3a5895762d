//! A number and how far it can be trusted.

use crate::doubt::{self, Kind};
use std::{fmt, iter::Sum, ops, time::Duration};

/// How a [`Count`] relates to the truth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// All that was asked was counted, all the time.
    Exact,
    /// The event took turns with others on the PMU, so the value is an estimate.
    Scaled,
    /// A part of what was asked was left out. The rest may be an estimate too.
    Partial,
    /// The event is open, but has never counted. There is no value.
    NotCounted,
    /// The event could not be opened. There is no value.
    Unavailable,
}

impl Status {
    /// The name in `perfuse stat`'s JSON, such as `not_counted`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Scaled => "scaled",
            Self::Partial => "partial",
            Self::NotCounted => "not_counted",
            Self::Unavailable => "unavailable",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::NotCounted { "not counted" } else { self.as_str() })
    }
}

/// A reason why a [`Count`] may not be what it seems. It displays as a sentence, and converts into the
/// [`Doubt`](doubt::Doubt) that all of perfuse shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Doubt {
    /// The event could not be opened.
    Unavailable,
    /// The event was never enabled.
    NeverEnabled,
    /// The event was enabled, but never got onto the PMU.
    NeverScheduled,
    /// A pinned event found no place on the PMU, and the kernel switched it off.
    PinnedFailed,
    /// A set-user-ID, set-group-ID or unreadable program started, and the kernel does not count it or its children.
    PrivilegedExec,
    /// The target has ended, and processes that it started still run.
    ChildrenRunning,
    /// Programs were started, and there was no room to watch for the last two cases.
    ExecsUnwatched,
    /// The event counted for a part of the time, and the value is scaled up from that.
    Multiplexed,
    /// Kernel mode was asked for, and is forbidden.
    KernelModeLeftOut,
    /// The event is bound to some CPUs or one type of core, and the thread also ran elsewhere.
    OtherCpus,
    /// A CPU went offline, which ends its events for good.
    CpuWentOffline,
    /// A CPU came online, and has no events.
    CpuCameOnline,
    /// Threads were started so fast during the attachment that some may not be covered.
    ThreadsMissed,
    /// Threads that the measured code started are not covered.
    NewThreadsLeftOut,
    /// The thread could not watch whether the measured code starts others, which would not be covered.
    NewThreadsUnwatched,
    /// The count is made from records, of which some were lost.
    RecordsLost,
    /// One mode was asked for, but the clocks count both.
    BothModes,
    /// The count is from the kernel's accounts of the process, which lack a child that is not waited for.
    FromAccounts,
    /// The work ran on another thread than the one that opened the events, and that may not have inherited them.
    OtherThread,
    /// The guard of a scope seems to have been held across an `await`, where other tasks run.
    HeldAcrossAwait,
}

const DOUBTS: [(Doubt, Kind); 20] = [
    (Doubt::Unavailable, Kind::UNAVAILABLE),
    (Doubt::NeverEnabled, Kind::NEVER_ENABLED),
    (Doubt::NeverScheduled, Kind::NEVER_SCHEDULED),
    (Doubt::PinnedFailed, Kind::PINNED_FAILED),
    (Doubt::PrivilegedExec, Kind::PRIVILEGED_EXEC),
    (Doubt::ChildrenRunning, Kind::CHILDREN_RUNNING),
    (Doubt::ExecsUnwatched, Kind::EXECS_UNWATCHED),
    (Doubt::Multiplexed, Kind::MULTIPLEXED),
    (Doubt::KernelModeLeftOut, Kind::KERNEL_MODE_LEFT_OUT),
    (Doubt::OtherCpus, Kind::OTHER_CPUS),
    (Doubt::CpuWentOffline, Kind::CPU_WENT_OFFLINE),
    (Doubt::CpuCameOnline, Kind::CPU_CAME_ONLINE),
    (Doubt::ThreadsMissed, Kind::THREADS_MISSED),
    (Doubt::NewThreadsLeftOut, Kind::NEW_THREADS_LEFT_OUT),
    (Doubt::NewThreadsUnwatched, Kind::NEW_THREADS_UNWATCHED),
    (Doubt::RecordsLost, Kind::RECORDS_LOST),
    (Doubt::BothModes, Kind::BOTH_MODES),
    (Doubt::FromAccounts, Kind::FROM_ACCOUNTS),
    (Doubt::OtherThread, Kind::OTHER_THREAD),
    (Doubt::HeldAcrossAwait, Kind::HELD_ACROSS_AWAIT),
];

impl Doubt {
    pub(super) const fn bit(self) -> u32 {
        1 << self as u32
    }

    /// The kind that it has as a shared doubt.
    pub fn kind(self) -> Kind {
        let (_, kind) = DOUBTS[self as usize];
        kind
    }
}

impl From<Doubt> for doubt::Doubt {
    fn from(doubt: Doubt) -> Self {
        Self::new(doubt.kind())
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&doubt::Doubt::from(*self).message())
    }
}

/// The doubts that stand for no counting at all.
const FAILURES: u32 =
    Doubt::Unavailable.bit() | Doubt::NeverEnabled.bit() | Doubt::NeverScheduled.bit() | Doubt::PinnedFailed.bit();

/// What an event counted, with its [`Status`] and the [`Doubt`]s behind that.
///
/// Counts add up, and the sum keeps the doubts of its parts. The default is an exact zero.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Count {
    raw: u64,
    value: u64,
    enabled: u64,
    running: u64,
    doubts: u32,
}

impl Count {
    /// The count of an event that the kernel had enabled for `enabled`, and on the PMU for `running` of that.
    pub fn new(raw: u64, enabled: Duration, running: Duration) -> Self {
        let nanos = |time: Duration| time.as_nanos().try_into().unwrap_or(u64::MAX);
        Self::from_nanos(raw, nanos(enabled), nanos(running))
    }

    #[inline]
    pub(crate) fn from_nanos(raw: u64, enabled_ns: u64, running_ns: u64) -> Self {
        let count = Self { raw, value: raw, enabled: enabled_ns, running: running_ns, doubts: 0 };
        if running_ns >= enabled_ns { count } else { count.scaled() }
    }

    #[cold]
    fn scaled(self) -> Self {
        match (u128::from(self.raw) * u128::from(self.enabled)).checked_div(self.running.into()) {
            Some(value) => Self { value: value.try_into().unwrap_or(u64::MAX), ..self }.with_doubt(Doubt::Multiplexed),
            None => self.with_doubt(Doubt::NeverScheduled),
        }
    }

    /// The count of an event that does not cover all the CPUs where its thread may run. The time that it missed cannot
    /// be told from multiplexing, so nothing is scaled.
    pub(super) fn confined(raw: u64, enabled: u64, running: u64) -> Self {
        let count = Self::from_nanos(raw, enabled, running);
        if count.has(Doubt::Multiplexed) { Self { value: raw, doubts: Doubt::OtherCpus.bit(), ..count } } else { count }
    }

    /// The same count with one more doubt.
    #[must_use]
    #[doc(hidden)]
    pub fn with_doubt(self, doubt: Doubt) -> Self {
        self.with_doubts(doubt.bit())
    }

    #[inline]
    pub(crate) fn with_doubts(self, bits: u32) -> Self {
        Self { doubts: self.doubts | bits, ..self }
    }

    /// The same count less a known overhead, and at least zero.
    #[must_use]
    #[doc(hidden)]
    pub fn less(self, overhead: u64) -> Self {
        Self { raw: self.raw.saturating_sub(overhead), value: self.value.saturating_sub(overhead), ..self }
    }

    /// The best figure that there is: scaled if the event was multiplexed, and `None` if it never counted.
    #[inline]
    pub fn value(&self) -> Option<u64> {
        (self.doubts & FAILURES == 0 || self.running > 0 || self.raw > 0).then_some(self.value)
    }

    /// The figure, only if it is [`Status::Exact`].
    #[inline]
    pub fn exact(&self) -> Option<u64> {
        (self.doubts & !Doubt::BothModes.bit() == 0).then_some(self.value)
    }

    /// The events that were really seen, with no scaling.
    #[inline]
    pub fn raw(&self) -> u64 {
        self.raw
    }

    /// How long the event was enabled, summed over threads or CPUs. A thread's time passes only while it runs.
    pub fn time_enabled(&self) -> Duration {
        Duration::from_nanos(self.enabled)
    }

    /// How much of that time it was counting. Kernels have been seen to report more than all of it.
    pub fn time_running(&self) -> Duration {
        Duration::from_nanos(self.running)
    }

    /// The share of the enabled time in which it was counting, from 0 to 1.
    pub fn coverage(&self) -> f64 {
        match self.value() {
            None => 0.0,
            Some(_) if self.running >= self.enabled => 1.0,
            Some(_) => self.running as f64 / self.enabled as f64,
        }
    }

    /// The verdict in one word.
    pub fn status(&self) -> Status {
        match self.value() {
            None if self.has(Doubt::Unavailable) => Status::Unavailable,
            None => Status::NotCounted,
            Some(_) if self.exact().is_some() => Status::Exact,
            Some(_) if self.doubts & !Doubt::BothModes.bit() == Doubt::Multiplexed.bit() => Status::Scaled,
            Some(_) => Status::Partial,
        }
    }

    /// Whether it has this doubt.
    pub fn has(&self, doubt: Doubt) -> bool {
        self.doubts & doubt.bit() != 0
    }

    /// Its doubts, the gravest first.
    pub fn doubts(&self) -> impl Iterator<Item = Doubt> + use<> {
        let count = *self;
        DOUBTS.iter().map(|&(doubt, _)| doubt).filter(move |&doubt| count.has(doubt))
    }

    /// Writes the doubts in brackets, if there are any.
    pub(super) fn write_doubts(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, doubt) in self.doubts().enumerate() {
            write!(f, "{}{doubt}", if index == 0 { " (" } else { "; " })?;
        }
        f.write_str(if self.doubts == 0 { "" } else { ")" })
    }
}

impl ops::Add for Count {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            raw: self.raw.saturating_add(other.raw),
            value: self.value.saturating_add(other.value),
            enabled: self.enabled.saturating_add(other.enabled),
            running: self.running.saturating_add(other.running),
            ..self.with_doubts(other.doubts)
        }
    }
}

impl ops::AddAssign for Count {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Count {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), ops::Add::add)
    }
}

/// The value or the status, padded as asked, then the doubts in brackets.
impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.value() {
            Some(value) => value.fmt(f)?,
            None => self.status().fmt(f)?,
        }
        self.write_doubts(f)
    }
}

impl fmt::Debug for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} [{} in {} of {} ns]", self.raw, self.running, self.enabled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scaling_neither_overflows_nor_divides_by_zero() {
        let verdict = |count: Count| (count.value(), count.status(), count.coverage());
        assert_eq!(verdict(Count::from_nanos(10, 400, 100)), (Some(40), Status::Scaled, 0.25));
        assert_eq!(verdict(Count::from_nanos(1 << 60, 1 << 62, 1 << 61)), (Some(1 << 61), Status::Scaled, 0.5));
        assert_eq!(Count::from_nanos(u64::MAX, u64::MAX, 1).value(), Some(u64::MAX));
        assert_eq!(verdict(Count::from_nanos(0, 5, 0)), (None, Status::NotCounted, 0.0));
        assert_eq!(verdict(Count::from_nanos(0, 0, 0)), (Some(0), Status::Exact, 1.0));
        assert_eq!(verdict(Count::from_nanos(7, 100, 101)), (Some(7), Status::Exact, 1.0));
        assert_eq!(verdict(Count::confined(10, 400, 100)), (Some(10), Status::Partial, 0.25));
    }

    #[test]
    fn a_sum_keeps_the_doubts_of_its_parts() {
        let (never, idle) = (Count::from_nanos(0, 5, 0), Count::default());
        assert_eq!((idle + never).value(), None);
        let sum = Count::from_nanos(3, 5, 5) + never;
        assert_eq!((sum.value(), sum.exact(), sum.status()), (Some(3), None, Status::Partial));
        let sum: Count = [Count::from_nanos(10, 20, 10), Count::from_nanos(1, 1000, 1000)].into_iter().sum();
        assert_eq!((sum.value(), sum.raw(), sum.status()), (Some(21), 11, Status::Scaled));
    }

    #[test]
    fn the_text_never_hides_a_doubt() {
        assert!(DOUBTS.iter().enumerate().all(|(index, (doubt, _))| *doubt as usize == index));
        assert_eq!(format!("{:>4}", Count::from_nanos(12, 1, 1)), "  12");
        assert_eq!(
            Count::from_nanos(12, 1, 1).with_doubt(Doubt::KernelModeLeftOut).to_string(),
            "12 (kernel mode is left out)"
        );
        assert_eq!(Count::default().with_doubt(Doubt::NeverEnabled).to_string(), "not counted (it was never enabled)");
    }
}
