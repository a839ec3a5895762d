//! One piece of generated code: a `CodeBlob`.

use super::bytes::{Fields, Packing, Stream, at};
use super::layout::{BlobLayout, Layout, Parts};
use crate::runtimes::Memory;
use std::ops::Range;

const MAX_SIZE: u32 = 64 << 20;
const MAX_FRAME_WORDS: u32 = 1 << 17;
const MAX_RECORD_BYTES: usize = 2 << 20;
/// The compilers inline some 15 methods deep, and method handles up to 100.
const MAX_INLINING: usize = 256;

#[derive(Debug)]
pub(super) struct Blob {
    /// From the header of its block in the code cache.
    pub(super) range: Range<u64>,
    pub(super) identity: Identity,
    /// In bytes, with the return address, if it has a frame of a fixed size.
    pub(super) frame_size: Option<u64>,
    pub(super) kind: Kind,
}

#[derive(Debug)]
pub(super) enum Kind {
    Interpreter,
    /// Moves arguments between the conventions of interpreted and compiled code.
    Adapter,
    Stub,
    /// Leads to a native method, or is one of the JVM's intrinsic methods.
    Wrapper {
        method: u64,
    },
    Compiled(Compiled),
}

/// What tells a blob from any other that has had its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Identity {
    name: u64,
    size: u32,
    /// Counts up. Zero for what is no method.
    pub(super) compile_id: u32,
}

/// A method that C1 or C2 has compiled.
#[derive(Debug)]
pub(super) struct Compiled {
    pub(super) method: u64,
    /// Without the stubs at its end.
    pub(super) code: Range<u64>,
    /// Where the prologue ends.
    pub(super) body: u64,
    /// What replaces the return address of a frame that is to be deoptimized.
    pub(super) deopt_handlers: [u64; 2],
    /// Where such a frame keeps the true one, from its stack pointer.
    pub(super) original_pc: u64,
    /// In order of address.
    records: Vec<Record>,
    scopes: u64,
    metadata: u64,
}

/// A `PcDesc`: the state of the Java program on reaching an address.
#[derive(Clone, Copy, Debug)]
pub(super) struct Record {
    offset: u32,
    pub(super) scope: u32,
}

/// A place in a method, which may have been inlined.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scope {
    pub(super) method: u64,
    pub(super) bytecode_index: u32,
}

/// The fixed part of a blob whose block is in use.
struct Header {
    address: u64,
    fields: Fields,
}

impl Header {
    fn read(memory: &Memory, layout: &Layout, block: u64) -> Option<Self> {
        let size = layout.heap.block_header_size;
        let mut fields = Fields::read(memory, block, size + layout.blob.nmethod_size)
            .or_else(|| Fields::read(memory, block, size + layout.blob.stub_size))?;
        let is_used = fields.u8(layout.heap.block_is_used)? == 1;
        fields.skip(size);
        is_used.then_some(Self { address: at(block, size), fields })
    }

    fn identity(&self, layout: &BlobLayout, is_method: bool) -> Option<Identity> {
        Some(Identity {
            name: self.fields.u64(layout.name)?,
            size: self.fields.u32(layout.size).filter(|&size| size <= MAX_SIZE)?,
            compile_id: if is_method { self.fields.u32(layout.compile_id)? } else { 0 },
        })
    }

    /// The address that a field gives as an offset from `base`.
    fn from(&self, base: u64, field: usize) -> Option<u64> {
        Some(base.wrapping_add(self.fields.u32(field)?.into()))
    }

    fn part(&self, field: usize) -> Option<u64> {
        self.from(self.address, field)
    }
}

impl Blob {
    pub(super) fn read(memory: &Memory, layout: &Layout, block: u64) -> Option<Self> {
        let header = Header::read(memory, layout, block)?;
        let layout = &layout.blob;
        let kind = match &memory.c_string(header.fields.u64(layout.name)?, 256)?[..] {
            b"nmethod" => Kind::Compiled(Compiled::read(memory, layout, &header)?),
            b"native nmethod" => Kind::Wrapper { method: header.fields.u64(layout.method)? },
            b"Interpreter" => Kind::Interpreter,
            b"I2C/C2I adapters" => Kind::Adapter,
            _ => Kind::Stub,
        };
        let words = header.fields.u32(layout.frame_size)?;
        Some(Self {
            range: block..header.part(layout.size)?,
            identity: header.identity(layout, matches!(kind, Kind::Compiled(_) | Kind::Wrapper { .. }))?,
            frame_size: (2..MAX_FRAME_WORDS).contains(&words).then(|| 8 * u64::from(words)),
            kind,
        })
    }

    /// Whether the JVM has not freed it.
    pub(super) fn is_in_place(&self, memory: &Memory, layout: &Layout) -> bool {
        let header = Header::read(memory, layout, self.range.start);
        header.and_then(|header| header.identity(&layout.blob, self.identity.compile_id != 0)) == Some(self.identity)
    }

    /// About how much of our memory it takes.
    pub(super) fn weight(&self) -> usize {
        let records = match &self.kind {
            Kind::Compiled(compiled) => size_of_val(&compiled.records[..]),
            _ => 0,
        };
        2 * size_of::<Self>() + records
    }
}

impl Compiled {
    fn read(memory: &Memory, layout: &BlobLayout, header: &Header) -> Option<Self> {
        let fields = &header.fields;
        let (start, records, scopes, metadata, handlers);
        match layout.parts {
            Parts::Within { code, scopes: scopes_field, records_end, metadata: metadata_field, deopt_handlers } => {
                start = fields.u64(code)?;
                records = header.part(layout.records)?..header.part(records_end)?;
                scopes = fields.u64(scopes_field)?;
                metadata = header.part(metadata_field)?;
                handlers = deopt_handlers.map(|field| fields.u64(field));
            }
            Parts::Apart {
                code,
                immutable_data,
                scopes: scopes_field,
                mutable_data,
                relocation_size,
                deopt_handlers,
            } => {
                let immutable_data = fields.u64(immutable_data)?;
                start = header.part(code)?;
                scopes = header.from(immutable_data, scopes_field)?;
                records = header.from(immutable_data, layout.records)?..scopes;
                metadata = header.from(fields.u64(mutable_data)?, relocation_size)?;
                handlers = deopt_handlers.map(|field| header.part(field));
            }
        }
        // The field has 16 bits or 32, and is negative if the compiler has not said.
        let prologue = fields.u16(layout.frame_complete)?.cast_signed().max(0).cast_unsigned();
        Some(Self {
            method: fields.u64(layout.method)?,
            code: start..header.part(layout.stubs)?,
            body: start.wrapping_add(prologue.into()),
            deopt_handlers: [handlers[0]?, handlers[1]?],
            original_pc: fields.u32(layout.original_pc)?.into(),
            records: read_records(memory, layout, records)?,
            scopes,
            metadata,
        })
    }

    /// The first record at or after an address.
    pub(super) fn record_from(&self, pc: u64) -> Option<Record> {
        let offset = u32::try_from(pc.checked_sub(self.code.start)?).ok()?;
        self.records.get(self.records.partition_point(|record| record.offset < offset)).copied()
    }

    pub(super) fn record_at(&self, pc: u64) -> Option<Record> {
        self.record_from(pc).filter(|record| u64::from(record.offset) == pc - self.code.start)
    }

    /// The methods of a record, innermost first.
    pub(super) fn scopes(&self, memory: &Memory, packing: Packing, record: Record) -> Option<Vec<Scope>> {
        let mut scopes = Vec::new();
        let mut offset = record.scope;
        while offset != 0 && scopes.len() < MAX_INLINING {
            let mut bytes = [0; 15];
            let length = memory.read_some(self.scopes.wrapping_add(offset.into()), &mut bytes);
            let mut stream = Stream { bytes: &bytes[..length], packing };
            offset = stream.unsigned()?;
            let index = stream.unsigned()?.checked_sub(1)?;
            // Zero stands for the method's entry, before its first bytecode.
            let bytecode_index = stream.unsigned()?.saturating_sub(1);
            scopes
                .push(Scope { method: memory.u64(self.metadata.wrapping_add(8 * u64::from(index)))?, bytecode_index });
        }
        (offset == 0 && scopes.last()?.method == self.method).then_some(scopes)
    }
}

fn read_records(memory: &Memory, layout: &BlobLayout, range: Range<u64>) -> Option<Vec<Record>> {
    let bytes = memory.bytes(range.start, range.end.checked_sub(range.start)?, MAX_RECORD_BYTES)?;
    let field = |record: &[u8], offset: usize| Some(u32::from_ne_bytes(*record.get(offset..)?.first_chunk()?));
    let mut records = Vec::with_capacity(bytes.len() / layout.record_size);
    for record in bytes.chunks_exact(layout.record_size) {
        let record = Record { offset: field(record, layout.record_pc)?, scope: field(record, layout.record_scope)? };
        // Those without a scope mark the table's ends.
        if record.scope != 0 {
            records.push(record);
        }
    }
    records.is_sorted_by_key(|record| record.offset).then_some(records)
}
