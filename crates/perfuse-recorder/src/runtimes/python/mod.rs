//! CPython 3.9 to 3.15.
//!
//! Python's frames are not on the machine stack, and change within microseconds, so a [`Probe`] follows them at the
//! instant of the sample. Later each is named, and placed at the machine frame that runs it.

mod code;
mod codes;
mod eval_loop;
mod item;
mod layout;
mod lines;
mod names;
mod pages;
mod place;
mod probe;
mod threads;
mod trampolines;
mod version;

use super::{Candidate, Coverage, LanguageFrames, Probe, Recognition, Runtime, Thread};
use eval_loop::EvalLoop;
use item::Item;
use names::Names;
use perfuse_stacks::{Caller, GeneratedCode, Mapping, Module, Registers, StackMemory};
use place::Machine;
use probe::FrameProbe;
use std::sync::Arc;
use std::time::Instant;
use trampolines::Trampolines;
use version::Version;

#[derive(Debug)]
pub(super) struct Python {
    probe: Arc<FrameProbe>,
    eval_loop: EvalLoop,
    names: Names,
    trampolines: Trampolines,
    /// When the present sample was taken.
    taken: Instant,
}

impl Python {
    fn name_frames(&mut self, thread: &Thread<'_>, loops: &[usize], out: &mut LanguageFrames<'_>) -> Option<()> {
        let Some(probed) = thread.probed else { return (thread.is_whole && loops.is_empty()).then_some(()) };
        let module = self.eval_loop.module;
        let machine = Machine { thread, loops, module, is_module_owned: self.owns(thread.processes.module(module)) };
        let places = machine.places(&Item::anchors_in(probed).collect::<Vec<_>>())?;
        let mut call = 0;
        for item in Item::all_in(probed) {
            match item {
                Item::Frame(probed) => {
                    let frame = self.names.frame(&self.probe, probed, self.taken, out)?;
                    let place = *places.get(call)?;
                    // A trampoline stands for the same function, and is folded away as the frame that runs it.
                    let has_trampoline =
                        thread.frames.get(place + 1).is_some_and(|caller| self.trampolines.contains(caller.pc));
                    out.push(place + usize::from(has_trampoline), frame);
                }
                Item::Call { .. } => call += 1,
            }
        }
        Some(())
    }
}

impl Runtime for Python {
    fn recognise(candidate: &Candidate<'_>) -> Recognition {
        let Candidate { pid, ref image } = *candidate;
        if image.export("PyEval_EvalFrameEx").is_none() {
            return Recognition::Other;
        }
        let Version { name, layout } = Version::of(image);
        let (Some(layout), Some(runtime), Some(eval_loop)) =
            (layout, image.export("_PyRuntime"), image.export("_PyEval_EvalFrameDefault"))
        else {
            return Recognition::Unsupported(name);
        };
        candidate.found(name, |memory| Self {
            probe: Arc::new(FrameProbe::new(pid, memory, layout, image.address_of(&runtime))),
            eval_loop: EvalLoop::new(pid, image, &eval_loop),
            names: Names::default(),
            trampolines: Trampolines::default(),
            taken: Instant::now(),
        })
    }

    fn probe(&self) -> Option<Arc<dyn Probe>> {
        Some(self.probe.clone())
    }

    fn begin(&mut self, taken: Instant) {
        self.taken = taken;
    }

    fn generated_code(&mut self) -> Option<&mut dyn GeneratedCode> {
        if cfg!(target_arch = "x86_64") && self.probe.layout.minor >= 12 { Some(self) } else { None }
    }

    fn frames(&mut self, thread: &Thread<'_>, out: &mut LanguageFrames<'_>) -> Coverage {
        let loops = self.eval_loop.calls(thread);
        if self.name_frames(thread, &loops, out).is_some() {
            return Coverage::Whole;
        }
        // Some frames without the others would give a function the time or the callees of another.
        out.clear();
        Coverage::Partial
    }

    /// A program by any other name has linked Python into itself, and has code of its own.
    fn owns(&self, module: &Module) -> bool {
        let is_version = |text: &str| text.chars().all(|letter| letter.is_ascii_digit() || ".dmt".contains(letter));
        module.name().starts_with("libpython3") || module.name().strip_prefix("python").is_some_and(is_version)
    }
}

impl GeneratedCode for Python {
    fn caller(&mut self, registers: &Registers, mapping: Option<&Mapping>, stack: StackMemory<'_>) -> Caller {
        match mapping {
            // Memory that has no file behind it has its address for an offset.
            Some(mapping) if mapping.offset() == mapping.start() => {
                self.trampolines.caller(&self.probe.memory, registers, stack)
            }
            _ => Caller::Usual,
        }
    }
}
