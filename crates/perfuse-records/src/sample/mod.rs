//! Samples: checked once, then read field by field as the caller asks.

pub(crate) mod branch;
pub(crate) mod builder;
pub(crate) mod callchain;
pub(crate) mod counts;
pub mod memory;
pub(crate) mod registers;

use std::fmt;

use perfuse_sys::*;

use crate::bytes::{Cursor, Numbers};
use crate::memory::{DataSource, Transaction, Weight};
use crate::*;

/// The one-word fields after the user stack, in the kernel's order. Either kind of weight takes the same word.
const MIDDLE: [u64; 3] = [WEIGHTS, PERF_SAMPLE_DATA_SRC, PERF_SAMPLE_TRANSACTION];
/// The one-word fields after the interrupt registers.
const LATE: [u64; 4] =
    [PERF_SAMPLE_PHYS_ADDR, PERF_SAMPLE_CGROUP, PERF_SAMPLE_DATA_PAGE_SIZE, PERF_SAMPLE_CODE_PAGE_SIZE];
const WEIGHTS: u64 = PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT;

/// Where the fields start whose place depends on the size of those before them. A plain layout needs none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(align(8))]
struct Offsets {
    callchain: u16,
    raw: u16,
    branches: u16,
    user_registers: u16,
    user_stack: u16,
    middle: u16,
    interrupt_registers: u16,
    late: u16,
}

impl Offsets {
    /// Walks the fields after the leading ones. Also gives the number of bytes left over.
    fn walk(raw: RawRecord<'_>, branch_index: bool) -> Option<(Self, usize)> {
        let (bytes, layout) = (raw.bytes(), raw.layout());
        let mut at = Cursor { rest: bytes.get(usize::from(layout.leading_end)..)?, order: layout.order };
        let here = |at: &Cursor<'_>| (bytes.len() - at.rest.len()) as u16;
        let present = |fields: &[u64]| fields.iter().filter(|&&field| layout.has(field)).count() as u64;
        let mut offsets = Self::default();
        if layout.has(PERF_SAMPLE_READ) {
            Counts::take(&mut at, layout.read_format)?;
        }
        offsets.callchain = here(&at);
        if layout.has(PERF_SAMPLE_CALLCHAIN) {
            at.counted_words()?;
        }
        offsets.raw = here(&at);
        if layout.has(PERF_SAMPLE_RAW) {
            take_raw(&mut at)?;
        }
        offsets.branches = here(&at);
        if layout.has(PERF_SAMPLE_BRANCH_STACK) {
            Branches::take(&mut at, branch_index, layout.branch_counters)?;
        }
        offsets.user_registers = here(&at);
        if layout.has(PERF_SAMPLE_REGS_USER) {
            Registers::take(&mut at, layout.user_registers)?;
        }
        offsets.user_stack = here(&at);
        if layout.has(PERF_SAMPLE_STACK_USER) {
            take_stack(&mut at)?;
        }
        offsets.middle = here(&at);
        at.words(present(&MIDDLE))?;
        offsets.interrupt_registers = here(&at);
        if layout.has(PERF_SAMPLE_REGS_INTR) {
            Registers::take(&mut at, layout.interrupt_registers)?;
        }
        offsets.late = here(&at);
        at.words(present(&LATE))?;
        if layout.has(PERF_SAMPLE_AUX) {
            take_aux(&mut at)?;
        }
        Some((offsets, at.rest.len()))
    }

    fn find(raw: RawRecord<'_>) -> Option<Self> {
        let layout = raw.layout();
        let usual = Self::walk(raw, layout.branch_index);
        // When the PMU gave no branch stack the kernel writes a count of 0 and leaves the index out, but an empty stack
        // has both. Only the record's size tells which of the two this is.
        if layout.branch_index
            && !matches!(usual, Some((_, 0)))
            && let Some((offsets, 0)) = Self::walk(raw, false)
            && offsets.user_registers - offsets.branches == 8
        {
            return Some(offsets);
        }
        Some(usual?.0)
    }
}

fn take_raw<'a>(at: &mut Cursor<'a>) -> Option<&'a [u8]> {
    let size = at.u32()?;
    at.bytes(size.into())
}

fn take_aux<'a>(at: &mut Cursor<'a>) -> Option<&'a [u8]> {
    let size = at.u64()?;
    at.bytes(size)
}

/// The valid part of a stack dump, and the room that it had.
fn take_stack<'a>(at: &mut Cursor<'a>) -> Option<(&'a [u8], usize)> {
    let room = take_aux(at)?;
    let used = if room.is_empty() { 0 } else { at.u64()? };
    Some((room.get(..usize::try_from(used).ok()?)?, room.len()))
}

/// What the kernel noted when an event overflowed.
///
/// An accessor gives `None` if the event does not ask for its field. None of them allocates or copies a list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Sample<'a> {
    record: RawRecord<'a>,
    offsets: Offsets,
}

impl<'a> Sample<'a> {
    #[inline]
    pub(crate) fn new(record: RawRecord<'a>) -> Option<Self> {
        let layout = record.layout();
        if !layout.plain {
            return Some(Self { record, offsets: Offsets::find(record)? });
        }
        let rest = record.bytes().get(usize::from(layout.leading_end)..)?;
        if layout.has(PERF_SAMPLE_CALLCHAIN) {
            Cursor { rest, order: layout.order }.counted_words()?;
        }
        Some(Self { record, offsets: Offsets::default() })
    }

    /// The record that the sample was decoded from.
    #[inline]
    pub fn record(&self) -> RawRecord<'a> {
        self.record
    }

    #[inline]
    fn layout(&self) -> &'a Layout {
        self.record.layout()
    }

    #[inline]
    fn word(&self, at: u8) -> Option<u64> {
        if at == 0 { None } else { self.layout().order.u64_at(self.record.bytes(), at.into()) }
    }

    #[inline]
    fn half(&self, at: u8, skip: usize) -> Option<u32> {
        if at == 0 { None } else { self.layout().order.u32_at(self.record.bytes(), usize::from(at) + skip) }
    }

    #[inline]
    fn cursor(&self, field: u64, at: u16) -> Option<Cursor<'a>> {
        let layout = self.layout();
        if !layout.has(field) {
            return None;
        }
        Some(Cursor { rest: self.record.bytes().get(usize::from(at)..)?, order: layout.order })
    }

    /// A cursor at `field`, which is in or directly after the run of one-word fields that starts at `at`.
    fn in_run(&self, run: &[u64], at: u16, field: u64) -> Option<Cursor<'a>> {
        let mut cursor = self.cursor(field, at)?;
        let before = run.iter().take_while(|&&next| next != field).filter(|&&next| self.layout().has(next));
        cursor.words(before.count() as u64)?;
        Some(cursor)
    }

    /// The privilege level of [`ip`](Self::ip).
    #[inline]
    pub fn cpu_mode(&self) -> CpuMode {
        self.record.cpu_mode()
    }

    /// Whether [`ip`](Self::ip) is the very instruction that caused the event, with no skid.
    pub fn is_exact_ip(&self) -> bool {
        self.record.misc() & PERF_RECORD_MISC_EXACT_IP != 0
    }

    /// The instruction pointer.
    #[inline]
    pub fn ip(&self) -> Option<u64> {
        self.word(self.layout().ip)
    }

    /// The process.
    #[inline]
    pub fn pid(&self) -> Option<u32> {
        self.half(self.layout().in_sample.thread, 0)
    }

    /// The thread.
    #[inline]
    pub fn tid(&self) -> Option<u32> {
        self.half(self.layout().in_sample.thread, 4)
    }

    /// Nanoseconds on the event's clock.
    #[inline]
    pub fn time(&self) -> Option<u64> {
        self.word(self.layout().in_sample.time)
    }

    /// The data address of a fault, a breakpoint or a memory access.
    #[inline]
    pub fn address(&self) -> Option<u64> {
        self.word(self.layout().address)
    }

    /// The id of the event, or of the one that it was inherited from.
    #[doc(alias = "identifier")]
    #[inline]
    pub fn id(&self) -> Option<u64> {
        self.word(self.layout().in_sample.id)
    }

    /// The id of the event itself, also if it was inherited.
    #[inline]
    pub fn stream_id(&self) -> Option<u64> {
        self.word(self.layout().in_sample.stream_id)
    }

    /// The CPU.
    #[inline]
    pub fn cpu(&self) -> Option<u32> {
        self.half(self.layout().in_sample.cpu, 0)
    }

    /// How many events the sample stands for.
    #[inline]
    pub fn period(&self) -> Option<u64> {
        self.word(self.layout().period)
    }

    /// The counts of the event, or of its whole group.
    #[doc(alias = "PERF_SAMPLE_READ")]
    #[inline]
    pub fn counts(&self) -> Option<Counts<'a>> {
        Counts::take(&mut self.cursor(PERF_SAMPLE_READ, self.layout().leading_end.into())?, self.layout().read_format)
    }

    /// The call chain.
    #[inline]
    pub fn callchain(&self) -> Option<Callchain<'a>> {
        let layout = self.layout();
        let at = if layout.plain { layout.leading_end.into() } else { self.offsets.callchain };
        let words = self.cursor(PERF_SAMPLE_CALLCHAIN, at)?.counted_words()?;
        Some(Callchain::new(words, self.cpu_mode()))
    }

    /// The data of a tracepoint or a BPF program, with up to 7 bytes of padding. See [`tracepoint::Format`].
    pub fn raw(&self) -> Option<&'a [u8]> {
        take_raw(&mut self.cursor(PERF_SAMPLE_RAW, self.offsets.raw)?)
    }

    /// The last branches taken.
    pub fn branches(&self) -> Option<Branches<'a>> {
        let layout = self.layout();
        let mut at = self.cursor(PERF_SAMPLE_BRANCH_STACK, self.offsets.branches)?;
        let index = layout.branch_index && self.offsets.user_registers - self.offsets.branches > 8;
        Branches::take(&mut at, index, layout.branch_counters)
    }

    /// The registers of the user program. Also `None` for a kernel thread, which has none.
    pub fn user_registers(&self) -> Option<Registers<'a>> {
        let mut at = self.cursor(PERF_SAMPLE_REGS_USER, self.offsets.user_registers)?;
        Registers::take(&mut at, self.layout().user_registers)?
    }

    /// The bytes from the user stack pointer up, as far as the kernel could copy them.
    pub fn user_stack(&self) -> Option<&'a [u8]> {
        Some(take_stack(&mut self.cursor(PERF_SAMPLE_STACK_USER, self.offsets.user_stack)?)?.0)
    }

    /// The room that the record had for [`user_stack`](Self::user_stack). A dump that fills it may have been cut.
    #[doc(hidden)]
    pub fn user_stack_capacity(&self) -> Option<usize> {
        Some(take_stack(&mut self.cursor(PERF_SAMPLE_STACK_USER, self.offsets.user_stack)?)?.1)
    }

    /// The cost of the sampled operation.
    pub fn weight(&self) -> Option<Weight> {
        let word = self.in_run(&MIDDLE, self.offsets.middle, WEIGHTS)?.u64()?;
        Some(Weight { word, split: self.layout().has(PERF_SAMPLE_WEIGHT_STRUCT) })
    }

    /// Where the data of a memory access came from.
    pub fn data_source(&self) -> Option<DataSource> {
        self.in_run(&MIDDLE, self.offsets.middle, PERF_SAMPLE_DATA_SRC)?.u64().map(DataSource::from_bits)
    }

    /// Why a hardware memory transaction was aborted.
    pub fn transaction(&self) -> Option<Transaction> {
        self.in_run(&MIDDLE, self.offsets.middle, PERF_SAMPLE_TRANSACTION)?.u64().map(Transaction)
    }

    /// The registers at the interrupt, or for a precise event at the sampled instruction.
    pub fn interrupt_registers(&self) -> Option<Registers<'a>> {
        let mut at = self.cursor(PERF_SAMPLE_REGS_INTR, self.offsets.interrupt_registers)?;
        Registers::take(&mut at, self.layout().interrupt_registers)?
    }

    /// The physical address behind [`address`](Self::address); 0 if it had none.
    pub fn physical_address(&self) -> Option<u64> {
        self.in_run(&LATE, self.offsets.late, PERF_SAMPLE_PHYS_ADDR)?.u64()
    }

    /// The id of the thread's cgroup.
    pub fn cgroup(&self) -> Option<u64> {
        self.in_run(&LATE, self.offsets.late, PERF_SAMPLE_CGROUP)?.u64()
    }

    /// The size of the page at [`address`](Self::address); 0 if there was none.
    pub fn data_page_size(&self) -> Option<u64> {
        self.in_run(&LATE, self.offsets.late, PERF_SAMPLE_DATA_PAGE_SIZE)?.u64()
    }

    /// The size of the page at [`ip`](Self::ip); 0 if there was none.
    pub fn code_page_size(&self) -> Option<u64> {
        self.in_run(&LATE, self.offsets.late, PERF_SAMPLE_CODE_PAGE_SIZE)?.u64()
    }

    /// The newest data in the AUX area of the group's leader.
    pub fn aux(&self) -> Option<&'a [u8]> {
        take_aux(&mut self.in_run(&LATE, self.offsets.late, PERF_SAMPLE_AUX)?)
    }
}

impl fmt::Debug for Sample<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Sample");
        out.field("cpu_mode", &self.cpu_mode());
        macro_rules! present {
            ($($field:ident)*) => {$(
                if let Some(value) = self.$field() {
                    out.field(stringify!($field), &value);
                }
            )*};
        }
        present!(ip pid tid time address id stream_id cpu period counts callchain raw branches user_registers);
        present!(user_stack weight data_source transaction interrupt_registers physical_address cgroup);
        present!(data_page_size code_page_size aux);
        out.finish()
    }
}
