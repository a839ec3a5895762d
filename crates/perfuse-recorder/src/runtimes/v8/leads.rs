//! From a frame to the `SharedFunctionInfo` of its function.

use super::heap::{Heap, field, is_pointer};

/// In a `FeedbackVector`.
const FEEDBACK_SHARED: u64 = 24;

/// The words of a frame that point to objects which named its function when the sample was taken. Those may be anything
/// by now, so what they say counts only if something else in the frame agrees.
#[derive(Clone, Copy, Debug)]
pub(super) struct Leads {
    /// Most closures die young.
    pub(super) closure: Option<u64>,
    /// The slots in which one tier or release or another keeps the function's feedback, which lives long.
    pub(super) feedback: [Option<u64>; 2],
}

impl Leads {
    pub(super) fn shared_infos(self, heap: &Heap) -> impl Iterator<Item = u64> {
        let closure = self.closure.map(|closure| field(closure, heap.layout.function_shared));
        let vectors = self.feedback.into_iter().flatten().filter(|&word| is_pointer(word));
        let fields = closure.into_iter().chain(vectors.map(|vector| field(vector, FEEDBACK_SHARED)));
        fields.filter_map(|address| heap.memory.u64(address))
    }

    pub(super) fn lead_to(self, heap: &Heap, shared: u64) -> bool {
        self.shared_infos(heap).any(|found| found == shared)
    }
}
