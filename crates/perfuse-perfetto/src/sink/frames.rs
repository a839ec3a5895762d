//! From the frames of a sample to those of a trace.

use super::names::Names;
use crate::stream::{Code, FrameKey, Function, Interner, Mapping};
use perfuse_recorder::model::{Context, Frame, InterpretedFrame};
use perfuse_records::CpuMode;
use perfuse_records::doubt::Doubt;
use perfuse_stacks::{Location, ModuleId, ModuleKind, Space, Symbolizer, Tracker};

/// Which addresses in memory a trace has. Addresses within files are always there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Addresses {
    None,
    /// Where processes have their files.
    Mappings,
    /// Also the kernel's, and those outside every mapping, which may be the kernel's.
    All,
}

#[derive(Debug)]
pub(crate) struct Resolver {
    pub(crate) symbolizer: Symbolizer,
    addresses: Addresses,
    names: Names,
}

impl Resolver {
    pub(crate) fn new(symbolizer: Symbolizer, addresses: Addresses) -> Self {
        Self { symbolizer, addresses, names: Names::default() }
    }

    /// Why names are missing.
    pub(crate) fn doubts(&self, context: &Context) -> Vec<Doubt> {
        self.symbolizer.doubts(context.processes())
    }

    /// Lets go of modules that nothing maps.
    pub(super) fn release(&mut self, modules: &[ModuleId]) {
        self.symbolizer.release(modules);
        modules.iter().for_each(|&module| self.names.release(module));
    }

    /// Adds frames to the stack that is being built.
    pub(super) fn push_all(
        &mut self,
        stack: &mut Interner,
        frames: impl Iterator<Item = Frame>,
        pid: Option<u32>,
        context: &Context,
    ) {
        let user_space = context.space(pid, CpuMode::User);
        for frame in frames {
            match (frame, frame.mode().zip(frame.lookup_address())) {
                (_, Some((mode, address))) => {
                    let space = if mode == CpuMode::User { user_space } else { context.space(pid, mode) };
                    self.push_machine_code(stack, space, mode, address, context.processes());
                }
                (Frame::Interpreted(id), _) => {
                    stack.push(FrameKey::Interpreted(id), || interpreted(context.interpreted(id)));
                }
                (Frame::Marker(marker), _) => stack.push_marker(marker.name()),
                _ => {}
            }
        }
    }

    fn push_machine_code(
        &mut self,
        stack: &mut Interner,
        space: Option<&Space>,
        mode: CpuMode,
        address: u64,
        tracker: &Tracker,
    ) {
        let private_address = if self.addresses == Addresses::All { address } else { 0 };
        let located = space.map(|space| (space, space.locate(address)));
        let Some((space, location)) = located.filter(|(_, location)| location.module() != ModuleId::UNKNOWN) else {
            let is_kernel = mode == CpuMode::Kernel;
            return stack.push(FrameKey::Unmapped { is_kernel, address: private_address }, || Code {
                mapping: if is_kernel {
                    Mapping::kernel()
                } else {
                    Mapping::named(tracker.module(ModuleId::UNKNOWN).path())
                },
                address: private_address,
                functions: vec![Function::default()],
            });
        };
        let module = tracker.module(location.module());
        let is_unlisted = module.kind() == ModuleKind::Jit && self.symbolizer.resolve(tracker, location).is_none();
        let shows_mapping = self.addresses != Addresses::None;
        let key = FrameKey::Mapped { location, address: if shows_mapping { address } else { 0 }, is_unlisted };
        stack.push(key, || {
            let functions = self.functions(tracker, location);
            if mode == CpuMode::Kernel {
                return Code { mapping: Mapping::kernel(), address: private_address, functions };
            }
            let in_file = module.file_address(location.offset()).unwrap_or(location.offset());
            let mut mapping = Mapping::named(module.path());
            mapping.build_id = module.build_id().unwrap_or_default().into();
            mapping.load_bias = in_file.wrapping_sub(location.offset());
            if let Some(mapped) = space.mapping(address).filter(|_| shows_mapping) {
                mapping.addresses = mapped.start()..mapped.end();
                mapping.file_offset = mapped.offset();
            }
            Code { mapping, address: in_file, functions }
        });
    }

    /// The innermost inlined function first. There is always one.
    fn functions(&mut self, tracker: &Tracker, location: Location) -> Vec<Function> {
        if let Some(symbol) = self.symbolizer.resolve(tracker, location) {
            let describe = |frame: &perfuse_stacks::Frame| Function {
                name: Some(self.names.of(location.module(), frame.function())),
                file: frame.file().cloned(),
                line: frame.line(),
            };
            return symbol.frames().iter().map(describe).collect();
        }
        // In a stripped file the unwind table still tells functions apart. An offset in the kernel is an address.
        let module = tracker.module(location.module());
        let range = self.symbolizer.function_range(tracker, location).filter(|_| module.kind() != ModuleKind::Kernel);
        let name = range.map(|range| format!("{}+{:#x}", module.name(), range.start).into());
        vec![Function { name, ..Function::default() }]
    }
}

fn interpreted(frame: &InterpretedFrame) -> Code {
    let function = Function { name: Some(frame.function.clone()), file: frame.file.clone(), line: frame.line };
    // Perfetto tells frames apart by mapping, address and name, so the source file is a part of the mapping.
    let path = format!("[{}]/{}", frame.runtime, frame.file.as_deref().unwrap_or_default());
    Code {
        mapping: Mapping::named(path.as_bytes()),
        address: frame.line.unwrap_or(0).into(),
        functions: vec![function],
    }
}
