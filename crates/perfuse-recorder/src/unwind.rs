//! From a sample as the kernel wrote it to a [`Stack`].

use crate::sample::Stack;
use crate::{Stacks, procfs};
use perfuse_records::{CpuMode, Sample};
use perfuse_stacks::{Status, Stop, Tracker, Unwinder};
use perfuse_sys::Arch;

/// The most entries in a call chain, which must fit a record of 64 KiB beside a tracepoint's fields.
const MAX_CHAIN: usize = 7000;

/// The registers that the unwinder needs, if there is one for this machine.
pub(crate) fn register_mask() -> Option<u64> {
    Unwinder::register_mask(Arch::HOST?)
}

#[derive(Debug)]
pub(crate) struct Walker {
    stacks: Stacks,
    unwinder: Option<Unwinder>,
    dump: Vec<u8>,
}

impl Walker {
    pub(crate) fn new(stacks: Stacks) -> Self {
        Self { stacks, unwinder: Arch::HOST.map(Unwinder::new), dump: Vec::new() }
    }

    pub(crate) fn clear(&mut self) {
        self.unwinder.iter_mut().for_each(Unwinder::clear);
    }

    /// Fills `stack`, with the user part only if `user`, and returns how many bytes of a dump that took.
    pub(crate) fn walk(&mut self, tracker: &Tracker, sample: &Sample, user: bool, stack: &mut Stack) -> Option<u32> {
        let frames = |wanted| {
            let all = sample.callchain().into_iter().flat_map(|chain| chain.frames());
            all.filter_map(move |(mode, address)| (mode == wanted).then_some(address))
        };
        stack.reset(sample.ip().unwrap_or(0), sample.cpu_mode(), frames(CpuMode::Kernel).take(MAX_CHAIN / 2));
        let mut needed = None;
        match (self.stacks, &mut self.unwinder) {
            (Stacks::None, _) => return None,
            _ if !user => return None,
            (Stacks::Unwind, Some(unwinder)) => {
                let unwound = stack.add_user(|chain| unwinder.unwind(tracker, sample, chain));
                (stack.status, stack.stop) = (Some(unwound.status()), unwound.stop());
                needed = Some(unwound.stack_needed());
            }
            (_, unwinder) => {
                stack.add_user(|chain| chain.extend(frames(CpuMode::User)));
                let pid = sample.pid().unwrap_or(0);
                stack.status = unwinder.as_mut().map(|unwinder| unwinder.judge(tracker, pid, stack.user()));
            }
        }
        fit(stack);
        needed
    }

    /// The stack of a thread that is blocked, read from outside, and the time by `now` at which it was so.
    pub(crate) fn look(
        &mut self,
        tracker: &Tracker,
        pid: u32,
        tid: u32,
        now: impl Fn() -> u64,
    ) -> Option<(u64, Stack)> {
        let (time, sp, pc) = procfs::blocked_stack(pid, tid, &mut self.dump, now)?;
        let mut stack = Stack { ip: pc, mode: CpuMode::User, ..Stack::default() };
        if let Some(unwinder) = self.unwinder.as_mut().filter(|_| self.stacks != Stacks::None) {
            let unwound = stack.add_user(|chain| unwinder.unwind_blocked(tracker, pid, pc, sp, &self.dump, chain));
            (stack.status, stack.stop) = (Some(unwound.status()), unwound.stop());
            fit(&mut stack);
        }
        Some((time, stack))
    }
}

fn fit(stack: &mut Stack) {
    if stack.chain.len() > MAX_CHAIN {
        stack.chain.truncate(MAX_CHAIN);
        (stack.status, stack.stop) = (Some(Status::Truncated), Some(Stop::TooDeep));
    }
}
