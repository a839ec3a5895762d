//! A group that its own thread reads, without a system call where that is possible.

use super::builder::{Builder, Options};
use super::page::{self, Page};
use super::reading::{ENABLED, RUNNING};
use super::site::inherits;
use super::{Counts, Doubt, Group, Member};
use crate::open::{Descriptor, Request, Task, ring_error};
use crate::ring::Mapping;
use crate::{Error, ErrorKind, Result, Target, doubt, event::Event, system};
use perfuse_sys::{perf_event_header, perf_event_mmap_page};
use std::{cell::Cell, marker::PhantomData, mem::offset_of, os::fd::AsFd};

/// A [`Group`] on the calling thread, which reads the PMU's registers directly where the kernel allows, and otherwise
/// makes one `read`.
///
/// Direct reads need hardware events only, and x86-64 or AArch64; the latter also needs the sysctl
/// `kernel.perf_user_access=1` and cores of one type.
///
/// ```
/// use perfuse::{count::LocalGroup, event::Software};
///
/// let group = LocalGroup::open([Software::PageFaults, Software::ContextSwitches])?;
/// group.enable()?;
/// std::thread::sleep(std::time::Duration::from_millis(10));
/// println!("{}", group.read()?);
/// # Ok::<(), perfuse::Error>(())
/// ```
///
/// Another thread would read the registers of its own CPU, so the group can be neither sent there:
///
/// ```compile_fail,E0277
/// # let group = perfuse::count::LocalGroup::open([perfuse::event::Software::PageFaults]).unwrap();
/// std::thread::spawn(move || group.read());
/// ```
///
/// nor lent:
///
/// ```compile_fail,E0277
/// # let group = perfuse::count::LocalGroup::open([perfuse::event::Software::PageFaults]).unwrap();
/// std::thread::scope(|scope| drop(scope.spawn(|| group.read())));
/// ```
#[derive(Debug)]
pub struct LocalGroup {
    /// One for each event, or none if they cannot all be read directly.
    pages: Vec<Page>,
    switches: Option<OwnSwitches>,
    group: Group,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl LocalGroup {
    /// Opens these events on the calling thread, disabled. [`Builder::open_local`] has more options.
    pub fn open(events: impl IntoIterator<Item = impl Into<Event>>) -> Result<Self> {
        Builder::<Group>::new(events.into_iter().map(Into::into).collect()).open_local()
    }

    pub(super) fn from_options(options: Options) -> Result<Self> {
        if options.targets != [Target::ThisThread] || inherits(&options, &Target::ThisThread) || options.cpus.is_some()
        {
            let message = "a local group counts the calling thread alone, on any CPU; use `open` for other targets";
            return Err(Error::new(ErrorKind::InvalidOption, message));
        }
        let enabled = options.enabled;
        let group = Group::from_options(&Options { local: true, enabled: false, ..options })?;
        let pages = match &group.sites[0].bundles[..] {
            [bundle] if group.plan.members.iter().all(|member| !member.confined) => {
                let parts = &group.plan.lanes[bundle.lane].parts;
                let in_hardware = |&part| page::may_be_read_directly(group.plan.encoding(part));
                let map_all = || bundle.descriptors.iter().map(Page::map).collect::<Option<_>>();
                parts.iter().all(in_hardware).then(map_all).flatten().unwrap_or_default()
            }
            _ => Vec::new(),
        };
        let switches = group.plan.needs_switch_records().then(OwnSwitches::open).transpose()?;
        let local = Self { pages, switches, group, stays_on_its_thread: PhantomData };
        if enabled {
            local.enable()?;
        }
        Ok(local)
    }

    /// Starts or resumes counting.
    pub fn enable(&self) -> Result<()> {
        self.group.check_process()?;
        self.switches.iter().try_for_each(|switches| switches.descriptor.enable(false))?;
        self.group.enable()
    }

    /// Stops counting. The counts stay.
    pub fn disable(&self) -> Result<()> {
        self.group.check_process()?;
        self.group.disable()?;
        self.switches.iter().try_for_each(|switches| switches.descriptor.disable(false))
    }

    /// Sets the counts and their times to zero.
    pub fn reset(&mut self) -> Result<()> {
        let mut spare = std::mem::take(&mut self.group.spare);
        let result = self.read_raw(&mut spare).map(|()| std::mem::swap(&mut self.group.baseline, &mut spare));
        self.group.spare = spare;
        result
    }

    /// The counts since the group was opened or reset.
    ///
    /// # Errors
    /// [`ErrorKind::Forked`] in the child of a `fork`, as the events are still the parent's.
    pub fn read(&self) -> Result<Counts> {
        let mut counts = Counts::default();
        self.read_into(&mut counts).map(|()| counts)
    }

    /// Like [`read`](Self::read), but allocates nothing when `counts` has held a reading of this group before.
    #[inline]
    pub fn read_into(&self, counts: &mut Counts) -> Result<()> {
        counts.prepare(&self.group.roster, self.raw_len());
        self.read_raw(&mut counts.words)?;
        self.group.interpret(&self.group.baseline, counts);
        Ok(())
    }

    /// Whether a reading now would make no system call. It makes one while the group is disabled or off the PMU.
    pub fn reads_in_user_space(&self) -> bool {
        self.group.check_process().is_ok() && self.read_directly(&mut vec![0; self.raw_len()]).is_some()
    }

    /// See [`Group::members`].
    pub fn members(&self) -> impl ExactSizeIterator<Item = Member> + use<> {
        self.group.members()
    }

    /// See [`Group::error`].
    pub fn error(&self, member: Member) -> Option<&Error> {
        self.group.error(member)
    }

    /// See [`Group::explain`].
    pub fn explain(&self, member: Member, doubt: Doubt) -> doubt::Doubt {
        self.group.explain(member, doubt)
    }

    #[cfg(feature = "measure")]
    #[inline]
    pub(crate) fn group(&self) -> &Group {
        &self.group
    }

    /// The number of words in a raw reading.
    #[inline]
    pub(crate) fn raw_len(&self) -> usize {
        self.group.raw_len()
    }

    /// Takes a raw reading, with no allocation and no lock.
    #[inline]
    pub(crate) fn read_raw(&self, words: &mut [u64]) -> Result<()> {
        self.group.check_process()?;
        if self.read_directly(words).is_none() {
            self.group.read_raw(words)?;
        }
        if let Some(switches) = &self.switches {
            self.group.fill_in(&self.group.sites[0], words, switches.count(), 0);
        }
        Ok(())
    }

    #[inline]
    fn read_directly(&self, words: &mut [u64]) -> Option<()> {
        let leader = self.pages.first()?;
        let bundle = &self.group.sites[0].bundles[0];
        // The kernel changes the leader's lock whenever it schedules the group, so this makes the values one reading.
        loop {
            let lock = leader.lock();
            words[0] = self.pages.len() as u64;
            (words[ENABLED], words[RUNNING]) = leader.times()?;
            for (position, page) in self.pages.iter().enumerate() {
                words[bundle.value_at(position)] = page.value()?;
            }
            if leader.lock() == lock {
                return Some(());
            }
        }
    }
}

/// The calling thread's context switches, for a user who may not count in the kernel.
///
/// Whenever the thread looks, it has been switched in as often as out. So the head of a ring that overwrites itself
/// tells the count, and no record has to be read.
#[derive(Debug)]
struct OwnSwitches {
    ring: Mapping,
    descriptor: Descriptor,
    /// The head as it was last seen.
    head: Cell<usize>,
    /// The bytes up to there, which differ once a 32-bit head has wrapped.
    bytes: Cell<u64>,
}

impl OwnSwitches {
    fn open() -> Result<Self> {
        let mut request = Request { name: "switch records", ..Request::dummy(Task::Thread(0), None) };
        request.attr.set_context_switch(true);
        let (descriptor, page) = (request.open()?, system::page_size());
        let ring = Mapping::new(descriptor.as_fd(), 0, 2 * page, false);
        Ok(Self {
            ring: ring.map_err(|error| ring_error(&request.attr, None, page, error))?,
            descriptor,
            head: Cell::default(),
            bytes: Cell::default(),
        })
    }

    fn count(&self) -> u64 {
        let head = self.ring.load_low(offset_of!(perf_event_mmap_page, data_head));
        let bytes = self.bytes.get() + head.wrapping_sub(self.head.replace(head)) as u64;
        self.bytes.set(bytes);
        bytes / (2 * size_of::<perf_event_header>() as u64)
    }
}
