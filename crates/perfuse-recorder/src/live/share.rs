//! How much of the process's descriptors and locked memory a recorder may take, and which threads that covers.
//!
//! An event that new threads inherit takes a descriptor for each thread that runs already, on each CPU. One that stays with
//! its thread takes a single descriptor, but needs a ring of its own.

use super::Config;
use super::sizes::{self, MAX_ALL_RINGS};
use perfuse::system::{self, MOST_DESCRIPTORS};
use perfuse::{Error, ErrorKind, Result};
use perfuse_records::text;

/// The most events that only refine a recording: small dumps, and young tasks or the CPU time.
const REFINING: u64 = 2;
/// The descriptors that are kept for binaries, outputs and connections.
const RESERVE: u64 = 128;

/// What a recording asks for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Demand {
    /// Those that run already. A launched program, a cgroup or the whole machine is one.
    pub(super) threads: u64,
    /// The events that it cannot do without, apart from the side band.
    pub(super) events: u64,
    /// The CPUs that those are opened on.
    pub(super) sampled_cpus: u64,
    /// The CPUs of the side band and of the readers' switches.
    pub(super) all_cpus: u64,
    /// The targets are threads and processes that run already.
    pub(super) can_leave_threads_out: bool,
    /// No event is confined to some CPUs.
    pub(super) can_have_rings_by_thread: bool,
    /// The targets are CPUs or cgroups, for which each sampler has one more event on each CPU.
    pub(super) watches_cpus: bool,
}

impl Demand {
    /// The descriptors that a thread takes if its events are opened on each CPU.
    fn for_each_thread(&self) -> u64 {
        self.events * self.sampled_cpus + self.all_cpus
    }

    /// The same if it has rings of its own.
    fn with_own_rings(&self) -> u64 {
        self.events + 1
    }

    fn essential(&self) -> u64 {
        self.threads * self.for_each_thread() + u64::from(self.watches_cpus) * (self.sampled_cpus + self.all_cpus)
    }

    pub(super) fn with_readers(&self) -> u64 {
        self.essential() + (self.threads + u64::from(self.watches_cpus)) * self.all_cpus
    }

    fn with_refinements(&self) -> u64 {
        self.with_readers() + self.threads * REFINING * self.sampled_cpus
    }
}

/// What a recorder may take.
#[derive(Clone, Copy, Debug)]
pub(super) struct Share {
    /// The descriptors for what it cannot do without.
    pub(super) descriptors: u64,
    /// It adds other events only within this many.
    pub(super) comfortable: u64,
    /// For all rings together, if there is a limit.
    pub(super) ring_bytes: Option<u64>,
    /// The least that the rings of one thread take.
    thread_ring_bytes: u64,
}

/// What a share is enough for. Each is less than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Coverage {
    Whole,
    WithoutRefinements,
    /// Nor are there readers.
    Essentials,
    /// Only so many threads have the essentials.
    Part(Part),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Part {
    pub(super) threads: u64,
    pub(super) rings: Rings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rings {
    /// What a sampled thread starts is sampled too.
    ByCpu,
    /// Nothing is inherited.
    ByThread,
}

impl Share {
    /// A recorder that shares its process takes at most half of the free descriptors, and more than a quarter only for what
    /// it cannot do without. Its rings take at most three fifths of the locked memory that is left, which under the usual
    /// limits makes them half as large as they could be.
    pub(super) fn of_process(config: &Config) -> Self {
        let free = system::free_descriptors();
        let limit = system::ring_memory_limit();
        let page = system::page_size() as u64;
        let chosen_ring = config.ring_pages.map(|pages| (pages as u64).saturating_mul(page));
        let thread_ring_bytes = sizes::least_for_thread(page, chosen_ring, config.dump_bytes);
        if !config.shares_limits {
            return Self::alone(free, limit, thread_ring_bytes);
        }
        Self {
            descriptors: MOST_DESCRIPTORS.min(free / 2),
            comfortable: MOST_DESCRIPTORS.min(free / 4),
            ring_bytes: limit.map(|limit| limit.saturating_sub(system::ring_memory_in_use()) / 5 * 3),
            thread_ring_bytes,
        }
    }

    fn alone(free: u64, ring_bytes: Option<u64>, thread_ring_bytes: u64) -> Self {
        Self {
            descriptors: MOST_DESCRIPTORS.min(free - RESERVE.min(free / 4)),
            comfortable: MOST_DESCRIPTORS.min(free - free / 4),
            ring_bytes,
            thread_ring_bytes,
        }
    }

    /// For rings by thread, all together. It also keeps their number to a third of the usual `vm.max_map_count`.
    pub(super) fn bytes_for_threads(&self) -> u64 {
        self.ring_bytes.unwrap_or(u64::MAX).min(MAX_ALL_RINGS)
    }

    /// The most that fits.
    pub(super) fn cover(&self, demand: &Demand) -> Result<Coverage> {
        if demand.with_refinements() <= self.comfortable {
            return Ok(Coverage::Whole);
        }
        if demand.with_readers() <= self.comfortable {
            return Ok(Coverage::WithoutRefinements);
        }
        if demand.essential() <= self.descriptors {
            return Ok(Coverage::Essentials);
        }
        let part = self.largest_part(demand);
        if demand.can_leave_threads_out && part.threads > 0 {
            return Ok(Coverage::Part(part));
        }
        let shortage = system::descriptor_shortage(demand.essential(), self.descriptors);
        let cpus = text::counted(demand.sampled_cpus, "CPU");
        Err(Error::new(ErrorKind::FileLimit, format!("sampling on {cpus} takes {shortage}")))
    }

    /// What keeps the rest of the threads from having what a `part` of them has, or else from being inherited.
    pub(super) fn shortage(&self, demand: &Demand, part: Part) -> String {
        if part.rings == Rings::ByCpu || part.threads == demand.threads {
            return system::descriptor_shortage(demand.essential(), self.descriptors);
        }
        if part.threads == self.descriptors / demand.with_own_rings() {
            return system::descriptor_shortage(demand.threads * demand.with_own_rings(), self.descriptors);
        }
        let needed = demand.threads * self.thread_ring_bytes;
        let cure = if needed <= MAX_ALL_RINGS { "raise `ulimit -l`" } else { "start the program under perfuse" };
        format!(
            "{} of locked memory, and {} can be had; {cure}",
            text::size(needed),
            text::size(self.bytes_for_threads())
        )
    }

    fn largest_part(&self, demand: &Demand) -> Part {
        let by_cpu = self.descriptors / demand.for_each_thread();
        let with_descriptors = self.descriptors / demand.with_own_rings();
        let with_rings = self.bytes_for_threads() / self.thread_ring_bytes;
        let by_thread = demand.threads.min(with_descriptors).min(with_rings);
        if demand.can_have_rings_by_thread && by_thread > by_cpu {
            Part { threads: by_thread, rings: Rings::ByThread }
        } else {
            Part { threads: by_cpu, rings: Rings::ByCpu }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Coverage::*;
    use super::*;

    /// What an ordinary user's command covers, with ten descriptors open and `ulimit -l` at 64 KiB.
    fn cover(cpus: u64, threads: u64, file_limit: u64) -> Option<Coverage> {
        let ring_bytes = (516 * cpus + 64) << 10;
        let share = Share::alone(file_limit - 10, Some(ring_bytes), sizes::least_for_thread(4096, None, None));
        let demand = Demand {
            threads,
            events: 1,
            sampled_cpus: cpus,
            all_cpus: cpus,
            can_leave_threads_out: threads > 1,
            can_have_rings_by_thread: true,
            watches_cpus: false,
        };
        share.cover(&demand).ok()
    }

    fn part(threads: u64, rings: Rings) -> Option<Coverage> {
        Some(Part(super::Part { threads, rings }))
    }

    #[test]
    fn a_launched_program_loses_refinements_first() {
        assert_eq!(cover(192, 1, 4096), Some(Whole));
        assert_eq!(cover(192, 1, 1024), Some(WithoutRefinements));
        assert_eq!(cover(384, 1, 1024), Some(Essentials));
        assert_eq!(cover(512, 1, 1024), None);
    }

    #[test]
    fn many_threads_get_the_rings_that_cover_most() {
        assert_eq!(cover(192, 455, 524_288), Some(WithoutRefinements));
        assert_eq!(cover(192, 682, 524_288), Some(Essentials));
        assert_eq!(cover(192, 2000, 524_288), part(2000, Rings::ByThread));
        assert_eq!(cover(192, 2000, 4096), part(1979, Rings::ByThread));
        assert_eq!(cover(192, 2000, 1024), part(443, Rings::ByThread));
        assert_eq!(cover(192, 5000, 524_288), part(2065, Rings::ByThread));
        assert_eq!(cover(2, 2000, 1024), part(221, Rings::ByCpu));
    }
}
