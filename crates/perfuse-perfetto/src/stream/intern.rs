//! Strings, mappings, frames and call stacks, each written once and then referred to by number.

use crate::proto::trace::{self, InternedData, InternedString};
use perfuse_recorder::model::InterpretedId;
use perfuse_stacks::Location;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;

/// A mapped file, or a part of memory with a name such as `[vdso]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Mapping {
    pub(crate) path: Vec<u8>,
    pub(crate) build_id: Vec<u8>,
    pub(crate) addresses: Range<u64>,
    pub(crate) file_offset: u64,
    /// The address in the ELF file less the offset in it.
    pub(crate) load_bias: u64,
}

impl Mapping {
    pub(crate) fn named(path: &[u8]) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    /// Perfetto tells kernel frames by this path.
    pub(crate) fn kernel() -> Self {
        Self::named(b"kernel")
    }
}

#[derive(Debug, Default)]
pub(crate) struct Function {
    pub(crate) name: Option<Arc<str>>,
    pub(crate) file: Option<Arc<str>>,
    pub(crate) line: Option<u32>,
}

/// What is at one code address.
#[derive(Debug)]
pub(crate) struct Code {
    pub(crate) mapping: Mapping,
    /// The address in the ELF file.
    pub(crate) address: u64,
    /// The innermost inlined function first.
    pub(crate) functions: Vec<Function>,
}

/// What makes one frame differ from another. An address that the trace does not show is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FrameKey {
    Mapped {
        location: Location,
        address: u64,
        /// It is JIT code that its runtime has not listed, but may later.
        is_unlisted: bool,
    },
    Unmapped {
        is_kernel: bool,
        address: u64,
    },
    Interpreted(InterpretedId),
    Marker(&'static str),
}

#[derive(Debug, Default)]
struct Strings(FxHashMap<Box<[u8]>, u32>);

impl Strings {
    /// The empty string is 0.
    fn id(&mut self, text: &[u8], new: &mut Vec<InternedString>) -> u32 {
        if text.is_empty() {
            return 0;
        }
        if let Some(&iid) = self.0.get(text) {
            return iid;
        }
        let iid = self.0.len() as u32 + 1;
        self.0.insert(text.into(), iid);
        new.push(InternedString { iid: Some(iid), text: Some(text.into()) });
        iid
    }
}

/// Builds call stacks.
#[derive(Debug, Default)]
pub(crate) struct Interner {
    function_names: Strings,
    source_paths: Strings,
    mapping_paths: Strings,
    build_ids: Strings,
    mappings: FxHashMap<Mapping, u32>,
    /// The ids of the frames at each address: more than one where functions are inlined.
    frame_ids: FxHashMap<FrameKey, Range<u32>>,
    frames: u32,
    stacks: FxHashMap<Box<[u32]>, u32>,
    /// The stack being built, leaf first.
    stack: Vec<u32>,
    /// Definitions that the trace does not have yet.
    new: Option<Box<InternedData>>,
    /// Roughly the memory that the tables take.
    bytes: usize,
}

impl Interner {
    /// What a sequence starts with: some readers look up id 0 like any other.
    pub(super) fn empty_strings() -> Box<InternedData> {
        let empty = || vec![InternedString { iid: Some(0), text: Some(Vec::new()) }];
        Box::new(InternedData {
            function_names: empty(),
            build_ids: empty(),
            mapping_paths: empty(),
            ..Default::default()
        })
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Adds the next caller to the stack. `describe` is called only for a key that is new.
    pub(crate) fn push(&mut self, key: FrameKey, describe: impl FnOnce() -> Code) {
        let ids = self.frame_ids.get(&key).cloned().unwrap_or_else(|| {
            let ids = self.define(describe());
            self.frame_ids.insert(key, ids.clone());
            ids
        });
        self.stack.extend(ids);
    }

    /// Adds a frame that is no code, such as `[truncated]`.
    pub(crate) fn push_marker(&mut self, name: &'static str) {
        self.push(FrameKey::Marker(name), || Code {
            mapping: Mapping::default(),
            address: 0,
            functions: vec![Function { name: Some(name.into()), ..Function::default() }],
        });
    }

    fn define(&mut self, code: Code) -> Range<u32> {
        let mapping_id = self.mapping_id(code.mapping);
        let new = self.new.get_or_insert_default();
        let first = self.frames + 1;
        for function in code.functions {
            let name = function.name.as_deref().unwrap_or_default();
            let file = function.file.as_deref().unwrap_or_default();
            self.frames += 1;
            new.frames.push(trace::Frame {
                iid: self.frames,
                function_name_id: self.function_names.id(name.as_bytes(), &mut new.function_names),
                mapping_id,
                rel_pc: code.address,
                source_path_iid: self.source_paths.id(file.as_bytes(), &mut new.source_paths),
                line_number: function.line.unwrap_or(0),
            });
        }
        first..self.frames + 1
    }

    fn mapping_id(&mut self, mapping: Mapping) -> u32 {
        let iid = self.mappings.len() as u32 + 1;
        *self.mappings.entry(mapping).or_insert_with_key(|mapping| {
            let new = self.new.get_or_insert_default();
            let parts = mapping.path.split(|&byte| byte == b'/').filter(|part| !part.is_empty());
            self.bytes += mapping.path.len() + 128;
            new.mappings.push(trace::Mapping {
                iid,
                build_id: self.build_ids.id(&mapping.build_id, &mut new.build_ids),
                start: mapping.addresses.start,
                end: mapping.addresses.end,
                load_bias: mapping.load_bias,
                path_string_ids: parts.map(|part| self.mapping_paths.id(part, &mut new.mapping_paths)).collect(),
                exact_offset: mapping.file_offset,
            });
            iid
        })
    }

    pub(super) fn stack_is_empty(&self) -> bool {
        self.stack.is_empty()
    }

    /// Ends the stack, and returns its id unless it is empty.
    pub(super) fn take_stack(&mut self) -> Option<u32> {
        if self.stack.is_empty() {
            return None;
        }
        let iid = self.stacks.get(&self.stack[..]).copied().unwrap_or_else(|| {
            let iid = self.stacks.len() as u32 + 1;
            self.stacks.insert(self.stack[..].into(), iid);
            self.bytes += 4 * self.stack.len() + 48;
            let frame_ids = self.stack.iter().rev().copied().collect();
            self.new.get_or_insert_default().callstacks.push(trace::Callstack { iid, frame_ids });
            iid
        });
        self.stack.clear();
        Some(iid)
    }

    /// The definitions that must go into the next packet.
    pub(super) fn take_new(&mut self) -> Option<Box<InternedData>> {
        let new = self.new.take()?;
        let names = new.function_names.iter().map(|name| name.text().len() + 48).sum::<usize>();
        self.bytes += names + new.frames.len() * 2 * size_of::<(FrameKey, Range<u32>)>();
        Some(new)
    }
}
