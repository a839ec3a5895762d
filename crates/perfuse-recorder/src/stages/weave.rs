//! Putting a runtime's frames among the machine's.

use crate::model::{Context, Frame, Stack};
use crate::runtimes::{Coverage, LanguageFrames, Placed, Runtime, Thread};
use crate::scripts::Launch;
use perfuse_records::CpuMode;
use perfuse_stacks::{ModuleId, StackMemory, Status, Walked};
use std::sync::Arc;

/// A sample that the unwinder has just walked.
pub(super) struct MachineStack<'a> {
    pub(super) pid: u32,
    pub(super) walked: &'a Walked,
    pub(super) memory: StackMemory<'a>,
    pub(super) probed: Option<&'a [u64]>,
}

#[derive(Debug, Default)]
pub(super) struct Weave {
    placed: Vec<Placed>,
}

impl Weave {
    /// Adds the language's frames to a stack that ends in the unwinder's frames.
    pub(super) fn weave(
        &mut self,
        runtime: &mut dyn Runtime,
        machine: &MachineStack,
        context: &mut Context,
        stack: &mut Stack,
    ) -> Coverage {
        let frames = &machine.walked.frames[..];
        let first_user = stack.frames.iter().position(|frame| frame.mode() == Some(CpuMode::User));
        let Some((registers, first_user)) = machine.walked.registers.as_ref().zip(first_user) else {
            return Coverage::Whole;
        };
        let Context { tracker, languages, .. } = context;
        let thread = Thread {
            frames,
            is_whole: stack.status != Status::Truncated,
            registers,
            stack: machine.memory,
            probed: machine.probed,
            processes: tracker,
            space: tracker.space(machine.pid),
        };
        self.placed.clear();
        let coverage = runtime.frames(&thread, &mut LanguageFrames { known: languages, placed: &mut self.placed });
        if self.placed.is_empty() {
            return coverage;
        }

        let mut last = ModuleId::UNKNOWN;
        let mut new_paths = Vec::new();
        for id in frames.iter().map(|frame| thread.module_of(frame)) {
            let module = tracker.module(id);
            if id != last && !languages.runtime_paths.contains(module.path()) && runtime.owns(module) {
                new_paths.push(module.path().to_vec());
            }
            last = id;
        }
        for path in new_paths {
            tracker.add_runtime_path(&path);
            languages.runtime_paths.insert(path);
        }

        let user_frames = stack.frames.split_off(first_user);
        let mut placed = self.placed.iter().peekable();
        for (index, frame) in user_frames.into_iter().enumerate() {
            while let Some(inner) = placed.next_if(|placed| placed.machine_frame <= index) {
                stack.frames.push(inner.frame);
            }
            stack.frames.push(frame);
        }
        stack.frames.extend(placed.map(|placed| placed.frame));
        coverage
    }

    /// Tells the scripts of the last stack which process has run them.
    pub(super) fn note_scripts(&mut self, launch: Option<&Arc<Launch>>, context: &Context) {
        for placed in self.placed.drain(..) {
            if let Frame::Interpreted(id) = placed.frame
                && let Some(script) = context.script(id)
            {
                script.ran_in(launch);
            }
        }
    }
}
