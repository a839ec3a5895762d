//! Whether a chain that the kernel has walked reaches the outermost frame of its thread.

use crate::model::{Context, Frame};
use perfuse_records::CpuMode;
use perfuse_stacks::{Status, Unwinder};

const CACHE_SLOTS: usize = 4096;

/// Remembers the verdicts, as few addresses are ever the outermost.
#[derive(Debug, Default)]
pub(super) struct RootCheck {
    /// Empty until it is first needed.
    verdicts: Vec<Option<Verdict>>,
}

#[derive(Clone, Copy, Debug)]
struct Verdict {
    generation: u64,
    frame: Frame,
    status: Status,
}

impl RootCheck {
    /// The outermost of the program's frames that is in a mapping decides.
    #[inline]
    pub(super) fn status(
        &mut self,
        context: &Context,
        unwinder: &mut Unwinder,
        pid: Option<u32>,
        frames: &[Frame],
    ) -> Status {
        let Some((pid, space)) = pid.zip(context.space(pid, CpuMode::User)) else { return Status::Truncated };
        self.verdicts.resize(CACHE_SLOTS, None);
        let generation = space.generation();
        for (depth, &frame) in frames.iter().enumerate().rev() {
            let Some(address) = frame.lookup_address().filter(|_| frame.mode() == Some(CpuMode::User)) else {
                continue;
            };
            let slot = &mut self.verdicts[(address ^ address >> 8) as usize % CACHE_SLOTS];
            if let Some(known) = slot.filter(|known| known.generation == generation && known.frame == frame) {
                return known.status;
            }
            if space.mapping(address).is_some() {
                let user = frames[..=depth].iter().filter(|frame| frame.mode() == Some(CpuMode::User));
                let chain: Vec<u64> = user.filter_map(|frame| frame.address()).collect();
                let status = unwinder.judge(context.processes(), pid, &chain);
                *slot = Some(Verdict { generation, frame, status });
                return status;
            }
        }
        Status::Truncated
    }
}
