//! Which machine frame runs each call of the loop that the probe found.

use crate::runtimes::Thread;
use perfuse_stacks::ModuleId;

pub(super) struct Machine<'a> {
    pub(super) thread: &'a Thread<'a>,
    /// The places of the frames that are in the loop.
    pub(super) loops: &'a [usize],
    /// The module that has the loop.
    pub(super) module: ModuleId,
    /// Whether that has none of the user's code.
    pub(super) is_module_owned: bool,
}

impl Machine<'_> {
    /// A place for each call, or `None` if the two stacks do not fit together. An innermost frame in the loop may have
    /// no call, as it is being entered or left.
    pub(super) fn places(&self, anchors: &[Option<u64>]) -> Option<Vec<usize>> {
        match anchors.iter().copied().collect::<Option<Vec<u64>>>() {
            Some(anchors) => self.by_anchors(&anchors),
            None => self.by_counting(anchors.len()),
        }
    }

    /// The place beyond the end of a stack that is not whole.
    fn beyond(&self) -> Option<usize> {
        (!self.thread.is_whole).then_some(self.thread.frames.len())
    }

    fn by_anchors(&self, anchors: &[u64]) -> Option<Vec<usize>> {
        let frames = self.thread.frames;
        // The frames from this one on have no known extent.
        let last = frames.iter().rposition(|frame| frame.sp.is_some())?;
        let mut places = Vec::with_capacity(anchors.len());
        let mut next = 0;
        for &anchor in anchors {
            let holds = |&index: &usize| (frames[index].sp..frames[index + 1].sp).contains(&Some(anchor));
            let place = match (next..last).find(holds) {
                Some(index) if self.thread.module_of(&frames[index]) == self.module => index,
                None if Some(anchor) >= frames[last].sp => {
                    self.loops.iter().copied().find(|&index| index >= next.max(last)).or(self.beyond())?
                }
                _ => return None,
            };
            places.push(place);
            next = place + 1;
        }
        // Further out there may be others: a greenlet's stack goes on into that of the one that started it.
        let mut inner = self.loops.iter().filter(|&&index| index > 0 && places.last().is_none_or(|&end| index < end));
        inner.all(|index| places.binary_search(index).is_ok()).then_some(places)
    }

    fn by_counting(&self, calls: usize) -> Option<Vec<usize>> {
        let loops = match self.loops {
            [0, outer @ ..] if outer.len() == calls => outer,
            // Whether the innermost has a call cannot be told. That matters if the user's code lies between them.
            [0, ..] if !self.thread.is_whole && !self.is_all_runtime() => return None,
            all if all.len() <= calls => all,
            _ => return None,
        };
        (0..calls).map(|call| loops.get(call).copied().or(self.beyond())).collect()
    }

    fn is_all_runtime(&self) -> bool {
        self.is_module_owned && self.thread.frames.iter().all(|frame| self.thread.module_of(frame) == self.module)
    }
}
