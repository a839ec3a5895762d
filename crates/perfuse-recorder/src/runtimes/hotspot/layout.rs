//! Where the JVM keeps what we read. All are offsets in bytes, unless they are called addresses or sizes.

use super::bytes::Packing;
use super::tables::Tables;

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub(super) statics: Statics,
    pub(super) heap: HeapLayout,
    pub(super) blob: BlobLayout,
    pub(super) method: MethodLayout,
    pub(super) packing: Packing,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Statics {
    pub(super) call_stub_return_address: u64,
    pub(super) thread_count_address: u64,
    pub(super) collected_heap_address: u64,
    pub(super) total_collections: usize,
    pub(super) perf_memory_address: u64,
    pub(super) flags_address: u64,
    pub(super) flag_count_address: u64,
    pub(super) flag_size: usize,
    pub(super) flag_name: usize,
    pub(super) flag_value: usize,
}

/// Of the code cache.
#[derive(Clone, Copy, Debug)]
pub(super) struct HeapLayout {
    pub(super) list_address: u64,
    pub(super) list_length: usize,
    pub(super) list_data: usize,
    pub(super) start: usize,
    pub(super) end: usize,
    pub(super) segment_map: usize,
    pub(super) log2_segment_size: usize,
    pub(super) block_is_used: usize,
    pub(super) block_header_size: usize,
}

/// Of a `CodeBlob`, and of the `nmethod` that extends it.
#[derive(Clone, Copy, Debug)]
pub(super) struct BlobLayout {
    pub(super) stub_size: usize,
    pub(super) nmethod_size: usize,
    pub(super) name: usize,
    pub(super) size: usize,
    pub(super) frame_size: usize,
    pub(super) frame_complete: usize,
    pub(super) method: usize,
    pub(super) compile_id: usize,
    pub(super) stubs: usize,
    pub(super) original_pc: usize,
    pub(super) records: usize,
    pub(super) record_size: usize,
    pub(super) record_pc: usize,
    pub(super) record_scope: usize,
    pub(super) parts: Parts,
}

/// How a blob tells where its parts are.
#[derive(Clone, Copy, Debug)]
pub(super) enum Parts {
    /// JDK 17 and 21 have all in the blob, and point to some.
    Within { code: usize, scopes: usize, records_end: usize, metadata: usize, deopt_handlers: [usize; 2] },
    /// JDK 25 has the debug information and the metadata in two blocks outside the code cache.
    Apart {
        code: usize,
        immutable_data: usize,
        scopes: usize,
        mutable_data: usize,
        relocation_size: usize,
        deopt_handlers: [usize; 2],
    },
}

/// Of a `Method`, its `ConstMethod`, and the constant pool and class that name it.
#[derive(Clone, Copy, Debug)]
pub(super) struct MethodLayout {
    pub(super) const_method: usize,
    pub(super) const_method_size: usize,
    pub(super) words: usize,
    pub(super) flags: usize,
    pub(super) code_size: usize,
    pub(super) name_index: usize,
    pub(super) signature_index: usize,
    pub(super) pool: usize,
    pub(super) pool_size: usize,
    pub(super) pool_holder: usize,
    pub(super) source_file_index: usize,
    pub(super) class_name: usize,
    pub(super) class_pool: usize,
    pub(super) class_methods: usize,
    pub(super) methods_data: usize,
    pub(super) symbol_length: usize,
    pub(super) symbol_body: usize,
}

impl Layout {
    pub(super) fn new(tables: &Tables, release: u32) -> Option<Self> {
        Some(Self {
            statics: Statics::new(tables)?,
            heap: HeapLayout::new(tables)?,
            blob: BlobLayout::new(tables, release)?,
            method: MethodLayout::new(tables)?,
            packing: if release < 20 { Packing::AnyByte } else { Packing::NoZeros },
        })
    }
}

impl Statics {
    fn new(tables: &Tables) -> Option<Self> {
        Some(Self {
            call_stub_return_address: tables.address("StubRoutines::_call_stub_return_address")?,
            thread_count_address: tables.address("Threads::_number_of_threads")?,
            collected_heap_address: tables.address("Universe::_collectedHeap")?,
            total_collections: tables.offset("CollectedHeap::_total_collections")?,
            perf_memory_address: tables.address("PerfMemory::_prologue")?,
            flags_address: tables.address("JVMFlag::flags")?,
            flag_count_address: tables.address("JVMFlag::numFlags")?,
            flag_size: tables.offset("JVMFlag")?,
            flag_name: tables.offset("JVMFlag::_name")?,
            flag_value: tables.offset("JVMFlag::_addr")?,
        })
    }
}

impl HeapLayout {
    fn new(tables: &Tables) -> Option<Self> {
        let memory = tables.offset("CodeHeap::_memory")?;
        let low = tables.offset("VirtualSpace::_low_boundary")?;
        Some(Self {
            list_address: tables.address("CodeCache::_heaps")?,
            list_length: tables.offset("GrowableArrayBase::_len")?,
            list_data: tables.offset("GrowableArray<int>::_data")?,
            start: memory + low,
            end: memory + tables.offset("VirtualSpace::_high_boundary")?,
            segment_map: tables.offset("CodeHeap::_segmap")? + low,
            log2_segment_size: tables.offset("CodeHeap::_log2_segment_size")?,
            block_is_used: tables.offset("HeapBlock::_header")? + tables.offset("HeapBlock::Header::_used")?,
            block_header_size: tables.offset("HeapBlock")?,
        })
    }
}

impl BlobLayout {
    fn new(tables: &Tables, release: u32) -> Option<Self> {
        let parts = if release < 25 {
            Parts::Within {
                code: tables.offset("CodeBlob::_code_begin")?,
                scopes: tables.offset("CompiledMethod::_scopes_data_begin")?,
                records_end: tables.offset("nmethod::_dependencies_offset")?,
                metadata: tables.offset("nmethod::_metadata_offset")?,
                deopt_handlers: [
                    tables.offset("CompiledMethod::_deopt_handler_begin")?,
                    tables.offset("CompiledMethod::_deopt_mh_handler_begin")?,
                ],
            }
        } else {
            Parts::Apart {
                code: tables.offset("CodeBlob::_code_offset")?,
                immutable_data: tables.offset("nmethod::_immutable_data")?,
                scopes: tables.offset("nmethod::_scopes_data_offset")?,
                mutable_data: tables.offset("CodeBlob::_mutable_data")?,
                relocation_size: tables.offset("CodeBlob::_relocation_size")?,
                deopt_handlers: [
                    tables.offset("nmethod::_deopt_handler_offset")?,
                    tables.offset("nmethod::_deopt_mh_handler_offset")?,
                ],
            }
        };
        Some(Self {
            stub_size: tables.offset("CodeBlob")?,
            nmethod_size: tables.offset("nmethod")?,
            name: tables.offset("CodeBlob::_name")?,
            size: tables.offset("CodeBlob::_size")?,
            frame_size: tables.offset("CodeBlob::_frame_size")?,
            frame_complete: tables.offset("CodeBlob::_frame_complete_offset")?,
            method: tables.offset("CompiledMethod::_method").or_else(|| tables.offset("nmethod::_method"))?,
            compile_id: tables.offset("nmethod::_compile_id")?,
            stubs: tables.offset("nmethod::_stub_offset")?,
            original_pc: tables.offset("nmethod::_orig_pc_offset")?,
            records: tables.offset("nmethod::_scopes_pcs_offset")?,
            record_size: tables.offset("PcDesc").filter(|&size| size > 0)?,
            record_pc: tables.offset("PcDesc::_pc_offset")?,
            record_scope: tables.offset("PcDesc::_scope_decode_offset")?,
            parts,
        })
    }
}

impl MethodLayout {
    fn new(tables: &Tables) -> Option<Self> {
        Some(Self {
            const_method: tables.offset("Method::_constMethod")?,
            const_method_size: tables.offset("ConstMethod")?,
            words: tables.offset("ConstMethod::_constMethod_size")?,
            flags: tables.offset("ConstMethod::_flags").or_else(|| tables.offset("ConstMethod::_flags._flags"))?,
            code_size: tables.offset("ConstMethod::_code_size")?,
            name_index: tables.offset("ConstMethod::_name_index")?,
            signature_index: tables.offset("ConstMethod::_signature_index")?,
            pool: tables.offset("ConstMethod::_constants")?,
            pool_size: tables.offset("ConstantPool")?,
            pool_holder: tables.offset("ConstantPool::_pool_holder")?,
            source_file_index: tables.offset("ConstantPool::_source_file_name_index")?,
            class_name: tables.offset("Klass::_name")?,
            class_pool: tables.offset("InstanceKlass::_constants")?,
            class_methods: tables.offset("InstanceKlass::_methods")?,
            methods_data: tables.offset("Array<Method*>::_data")?,
            symbol_length: tables.offset("Symbol::_length")?,
            symbol_body: tables.offset("Symbol::_body")?,
        })
    }
}
