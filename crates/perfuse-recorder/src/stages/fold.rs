//! Folding a runtime's own frames away, so that self time goes to the user's function and not to the interpreter's loop.

use crate::model::{Context, Frame, Stack};
use perfuse_records::CpuMode;

/// Makes `folded` the stack without the frames that run its interpreted ones, and without those in a runtime's own
/// modules. Returns false if it has no interpreted frame: then the runtime's frames are all that there is to see.
pub(super) fn fold(context: &Context, pid: Option<u32>, stack: &Stack, folded: &mut Stack) -> bool {
    let is_interpreted = |frame: &Frame| matches!(frame, Frame::Interpreted(_));
    if !stack.frames.iter().any(is_interpreted) {
        return false;
    }
    let is_runtimes = |frame: Frame| {
        let location = context.locate(pid, frame).filter(|_| frame.mode() == Some(CpuMode::User));
        location.is_some_and(|at| context.languages.runtime_paths.contains(context.tracker.module(at.module()).path()))
    };
    folded.clone_from(stack);
    let mut follows_interpreted = false;
    folded.frames.retain(|frame| {
        let runs_interpreted = std::mem::replace(&mut follows_interpreted, is_interpreted(frame));
        is_interpreted(frame) || !(runs_interpreted || is_runtimes(*frame))
    });
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{InterpretedFrame, Status};
    use perfuse_records::{Mmap, Record};
    use perfuse_stacks::{Search, Tracker};

    #[test]
    fn only_the_runtimes_own_frames_go() {
        let mut context = Context::new(Tracker::new(Search::nowhere()), Vec::new());
        context.observe(&Record::Mmap(Mmap::new(1, 0x1000, 0x1000, b"/libpython.so")));
        context.observe(&Record::Mmap(Mmap::new(1, 0x2000, 0x1000, b"/app")));
        context.languages.runtime_paths.insert(b"/libpython.so".to_vec());
        let (runtime, function) = ("python".into(), "work".into());
        let work =
            context.intern(InterpretedFrame { runtime, function, file: None, first_line: None, line: None }).unwrap();
        let at = |address| Frame::Return { mode: CpuMode::User, address };
        let kernel = Frame::Instruction { mode: CpuMode::Kernel, address: 0x1010 };

        let mut folded = Stack::default();
        let frames = vec![kernel, at(0x2010), at(0x1010), work, at(0x2020), at(0x1020), at(0x2030)];
        assert!(fold(&context, Some(1), &Stack::new(frames, Status::Complete), &mut folded));
        assert_eq!(folded, Stack::new(vec![kernel, at(0x2010), work, at(0x2030)], Status::Complete));
        assert!(!fold(&context, Some(1), &Stack::new(vec![at(0x1010)], Status::Complete), &mut folded));
    }
}
