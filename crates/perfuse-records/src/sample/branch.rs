//! Branch stacks: the last branches that the CPU took before a sample.

use std::fmt;

use perfuse_sys::perf_branch_entry;

use crate::bytes::Cursor;
use crate::encode::Encoder;
use crate::{ByteOrder, Layout, Words};

codes! {
    /// What kind of instruction or event caused a branch.
    BranchKind(u8) {
        /// The PMU does not say.
        Unknown = 0,
        /// A conditional jump.
        Conditional = 1,
        /// An unconditional jump.
        Unconditional = 2,
        /// An indirect jump.
        Indirect = 3,
        /// A call.
        Call = 4,
        /// An indirect call.
        IndirectCall = 5,
        /// A return.
        Return = 6,
        /// A system call.
        Syscall = 7,
        /// A return from a system call.
        SyscallReturn = 8,
        /// A conditional call.
        ConditionalCall = 9,
        /// A conditional return.
        ConditionalReturn = 10,
        /// A return from an exception.
        ExceptionReturn = 11,
        /// An interrupt.
        Interrupt = 12,
        /// A system error.
        SystemError = 13,
        /// A branch outside a transaction.
        NoTransaction = 14,
        /// An alignment fault.
        AlignmentFault = 15,
        /// A data fault.
        DataFault = 16,
        /// An instruction fault.
        InstructionFault = 17,
        /// The architecture's first own kind: on AArch64, a fast interrupt.
        Arch1 = 18,
        /// On AArch64, a debug halt.
        Arch2 = 19,
        /// On AArch64, the exit from debug state.
        Arch3 = 20,
        /// On AArch64, an instruction debug exception.
        Arch4 = 21,
        /// On AArch64, a data debug exception.
        Arch5 = 22,
    }
}

codes! {
    /// Whether a branch was taken speculatively.
    Speculation(u8) {
        /// The PMU does not say.
        Unknown = 0,
        /// Speculatively, on a path that was thrown away.
        WrongPath = 1,
        /// Not speculatively.
        NotSpeculative = 2,
        /// Speculatively, on the right path.
        CorrectPath = 3,
    }
}

codes! {
    /// The privilege level at a branch's target.
    BranchPrivilege(u8) {
        /// The PMU does not say.
        Unknown = 0,
        /// A user program.
        User = 1,
        /// The kernel.
        Kernel = 2,
        /// The hypervisor.
        Hypervisor = 3,
    }
}

/// Moves each bit field from where a C compiler for `from` puts it to where one for `to` does.
fn rearrange(flags: u64, from: ByteOrder, to: ByteOrder) -> u64 {
    perf_branch_entry::from_words([0, 0, flags], from).to_words(to)[2]
}

/// One taken branch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Branch {
    from: u64,
    to: u64,
    /// Arranged as on a little-endian machine.
    flags: u64,
    counters: Option<u64>,
}

impl Branch {
    /// A branch to encode. `flags` has the bit fields of `perf_branch_entry` from the lowest bit up.
    pub fn new(from: u64, to: u64, flags: u64) -> Self {
        Self { from, to, flags, counters: None }
    }

    /// The address that was left.
    pub fn from(&self) -> u64 {
        self.from
    }

    /// The address that was reached.
    pub fn to(&self) -> u64 {
        self.to
    }

    /// Whether the target was mispredicted. Some PMUs set neither this nor [`is_predicted`](Self::is_predicted).
    pub fn is_mispredicted(&self) -> bool {
        self.flags & 1 != 0
    }

    /// Whether the target was predicted.
    pub fn is_predicted(&self) -> bool {
        self.flags & 2 != 0
    }

    /// Whether the branch was inside a hardware transaction.
    pub fn is_in_transaction(&self) -> bool {
        self.flags & 4 != 0
    }

    /// Whether the branch aborted a hardware transaction.
    pub fn is_abort(&self) -> bool {
        self.flags & 8 != 0
    }

    /// The cycles since the branch before, if the PMU counts them.
    pub fn cycles(&self) -> Option<u16> {
        Some((self.flags >> 4) as u16).filter(|&cycles| cycles != 0)
    }

    /// What caused the branch.
    pub fn kind(&self) -> BranchKind {
        // The last code of the first field says that the second one counts on from there.
        let first = (self.flags >> 20 & 15) as u8;
        (if first == 15 { first + (self.flags >> 26 & 15) as u8 } else { first }).into()
    }

    /// Whether the branch was speculative.
    pub fn speculation(&self) -> Speculation {
        ((self.flags >> 24 & 3) as u8).into()
    }

    /// The privilege level at the target.
    pub fn privilege(&self) -> BranchPrivilege {
        ((self.flags >> 30 & 7) as u8).into()
    }

    /// How often the group's events occurred since the branch before, packed as the PMU's `branch_counter_nr` and
    /// `branch_counter_width` in sysfs say.
    pub fn counters(&self) -> Option<u64> {
        self.counters
    }
}

impl fmt::Debug for Branch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Branch({:#x} -> {:#x}, flags {:#x})", self.from, self.to, self.flags)
    }
}

/// The last branches before a sample, newest first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Branches<'a> {
    index: Option<u64>,
    entries: Words<'a>,
    counters: Words<'a>,
    order: ByteOrder,
}

impl<'a> Branches<'a> {
    pub(crate) fn take(at: &mut Cursor<'a>, index: bool, counters: bool) -> Option<Self> {
        let count = at.u64()?;
        Some(Self {
            index: at.u64_if(index)?,
            entries: at.words(count.checked_mul(3)?)?,
            counters: at.words(if counters { count } else { 0 })?,
            order: at.order,
        })
    }

    /// The number of branches.
    pub fn len(&self) -> usize {
        self.entries.len() / 3
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The place of the newest branch in the PMU's own buffer, if it was asked for and the PMU knows it.
    pub fn hardware_index(&self) -> Option<u64> {
        self.index.filter(|&index| index != u64::MAX)
    }

    /// The branches, newest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Branch> + ExactSizeIterator + Clone + use<'a> {
        let Self { entries, counters, order, .. } = *self;
        (0..self.len()).map(move |index| {
            let word = |field| entries.get(index * 3 + field).unwrap_or(0);
            let flags = rearrange(word(2), order, ByteOrder::Little);
            Branch { from: word(0), to: word(1), flags, counters: counters.get(index) }
        })
    }
}

impl fmt::Debug for Branches<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

pub(crate) fn encode(branches: &[Branch], index: Option<u64>, layout: &Layout, to: &mut Encoder<'_>) {
    to.u64(branches.len() as u64);
    to.u64_if(layout.branch_index, index.unwrap_or(u64::MAX));
    for branch in branches {
        to.u64(branch.from);
        to.u64(branch.to);
        to.u64(rearrange(branch.flags, ByteOrder::Little, layout.order));
    }
    for branch in branches {
        to.u64_if(layout.branch_counters, branch.counters.unwrap_or(0));
    }
}
