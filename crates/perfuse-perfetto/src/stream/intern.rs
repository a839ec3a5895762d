//! Strings, mappings, frames and call stacks, each written once and then referred to by number.

use crate::proto::trace::{self, InternedData, InternedString};
use rustc_hash::FxHashMap;
use std::hash::Hash;
use std::ops::Range;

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
    pub(crate) fn of_file(path: &[u8], build_id: Option<&[u8]>, load_bias: u64) -> Self {
        Self { path: path.into(), build_id: build_id.unwrap_or_default().into(), load_bias, ..Self::default() }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Function<'a> {
    /// Empty if unknown, which lets Perfetto's tools supply it later.
    pub(crate) name: &'a str,
    pub(crate) file: &'a str,
    pub(crate) line: u32,
}

/// What is at one code address.
#[derive(Debug)]
pub(crate) struct Place<'a> {
    pub(crate) mapping: Mapping,
    /// The address in the ELF file.
    pub(crate) address: u64,
    /// The innermost inlined function first.
    pub(crate) functions: Vec<Function<'a>>,
}

impl<'a> Place<'a> {
    /// Perfetto tells kernel frames by this path. They have no address, which would give the kernel's layout away.
    pub(crate) fn in_kernel(functions: Vec<Function<'a>>) -> Self {
        Self { mapping: Mapping::of_file(b"kernel", None, 0), address: 0, functions }
    }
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

/// Builds call stacks from places, which the caller tells apart by keys of type `K`.
#[derive(Debug)]
pub(crate) struct Interner<K> {
    function_names: Strings,
    source_paths: Strings,
    mapping_paths: Strings,
    build_ids: Strings,
    mappings: FxHashMap<Mapping, u32>,
    /// The frames of each place. The one without a key stands for the missing part of a stack.
    places: FxHashMap<Option<K>, Range<u32>>,
    frames: u32,
    stacks: FxHashMap<Box<[u32]>, u32>,
    /// The stack being built, leaf first.
    stack: Vec<u32>,
    /// Definitions that the trace does not have yet.
    new: Option<Box<InternedData>>,
    /// Roughly the memory that the tables take.
    bytes: usize,
}

impl<K: Hash + Eq> Interner<K> {
    pub(super) fn new() -> Self {
        Self {
            function_names: Strings::default(),
            source_paths: Strings::default(),
            mapping_paths: Strings::default(),
            build_ids: Strings::default(),
            mappings: FxHashMap::default(),
            places: FxHashMap::default(),
            frames: 0,
            stacks: FxHashMap::default(),
            stack: Vec::new(),
            new: None,
            bytes: 0,
        }
    }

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
    pub(crate) fn push<'a>(&mut self, key: K, describe: impl FnOnce() -> Place<'a>) {
        self.push_frames(Some(key), describe);
    }

    /// Ends the stack with a frame which says that callers are missing.
    pub(super) fn push_truncated(&mut self) {
        self.push_frames(None, || Place {
            mapping: Mapping::default(),
            address: 0,
            functions: vec![Function { name: "[truncated]", ..Function::default() }],
        });
    }

    fn push_frames<'a>(&mut self, key: Option<K>, describe: impl FnOnce() -> Place<'a>) {
        let frames = self.places.get(&key).cloned().unwrap_or_else(|| {
            let frames = self.define(describe());
            self.places.insert(key, frames.clone());
            frames
        });
        self.stack.extend(frames);
    }

    fn define(&mut self, place: Place<'_>) -> Range<u32> {
        let mapping_id = self.mapping_id(place.mapping);
        let new = self.new.get_or_insert_default();
        let first = self.frames + 1;
        for function in place.functions {
            self.frames += 1;
            new.frames.push(trace::Frame {
                iid: self.frames,
                function_name_id: self.function_names.id(function.name.as_bytes(), &mut new.function_names),
                mapping_id,
                rel_pc: place.address,
                source_path_iid: self.source_paths.id(function.file.as_bytes(), &mut new.source_paths),
                line_number: function.line,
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
        self.bytes += names + new.frames.len() * 2 * size_of::<(Option<K>, Range<u32>)>();
        Some(new)
    }
}
