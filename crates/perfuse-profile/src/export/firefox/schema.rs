//! The parts of the processed format that are used, as of its version 55.
//!
//! A table is an object with an array for each column. The long columns are iterators, and are never in memory whole.

use serde::{Serialize, Serializer};
use std::iter::{RepeatN, repeat_n};
use std::ops::Range;

const FORMAT_VERSION: u32 = 55;
/// That of Gecko's own format, which has to be there and is not looked at.
const GECKO_VERSION: u32 = 24;

/// An array of what an iterator gives.
pub(super) struct Column<I>(pub(super) I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Column<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

type Empty = [(); 0];
type Constant<T> = Column<RepeatN<T>>;
type Nulls = Constant<()>;

fn constant<T: Clone>(value: T, length: usize) -> Constant<T> {
    Column(repeat_n(value, length))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Document<T, C> {
    pub(super) meta: Meta,
    pub(super) libs: Empty,
    pub(super) threads: T,
    pub(super) pages: Empty,
    pub(super) profiler_overhead: Empty,
    pub(super) counters: Vec<C>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Meta {
    categories: [Category; 3],
    debug: bool,
    extensions: Extensions,
    /// In milliseconds, as are all times.
    interval: f64,
    preprocessed_profile_version: u32,
    process_type: u32,
    product: &'static str,
    sample_units: SampleUnits,
    start_time: f64,
    symbolicated: bool,
    paused_ranges: Empty,
    version: u32,
    uses_only_one_stack_type: bool,
    source_code_is_not_on_searchfox: bool,
    marker_schema: Empty,
}

/// The positions of two of the categories.
pub(super) const USER: u8 = 1;
pub(super) const KERNEL: u8 = 2;

impl Meta {
    pub(super) fn new(interval: f64) -> Self {
        let category = |name, color| Category { name, color, subcategories: ["Other"] };
        Self {
            categories: [category("Other", "grey"), category("User", "yellow"), category("Kernel", "orange")],
            debug: false,
            extensions: Extensions::default(),
            interval,
            preprocessed_profile_version: FORMAT_VERSION,
            process_type: 0,
            product: "perfuse",
            sample_units: SampleUnits { event_delay: "ms", thread_cpu_delta: "µs", time: "ms" },
            start_time: 0.0,
            symbolicated: true,
            paused_ranges: [],
            version: GECKO_VERSION,
            uses_only_one_stack_type: true,
            source_code_is_not_on_searchfox: true,
            marker_schema: [],
        }
    }
}

#[derive(Serialize)]
struct Category {
    name: &'static str,
    color: &'static str,
    subcategories: [&'static str; 1],
}

#[derive(Default, Serialize)]
struct Extensions {
    #[serde(rename = "baseURL")]
    base_url: Empty,
    id: Empty,
    length: usize,
    name: Empty,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SampleUnits {
    event_delay: &'static str,
    #[serde(rename = "threadCPUDelta")]
    thread_cpu_delta: &'static str,
    time: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Thread<'a, Samples, Stacks> {
    pub(super) frame_table: FrameTable,
    pub(super) func_table: FuncTable,
    pub(super) markers: Markers,
    pub(super) name: &'a str,
    pub(super) is_main_thread: bool,
    pub(super) native_symbols: NativeSymbols,
    pub(super) paused_ranges: Empty,
    pub(super) pid: &'a str,
    pub(super) process_name: &'a str,
    pub(super) process_shutdown_time: (),
    pub(super) process_startup_time: f64,
    pub(super) process_type: &'static str,
    pub(super) register_time: f64,
    pub(super) resource_table: ResourceTable,
    pub(super) samples: Samples,
    pub(super) stack_table: Stacks,
    pub(super) string_array: Vec<&'a str>,
    pub(super) tid: &'a str,
    pub(super) unregister_time: (),
    pub(super) show_markers_in_timeline: bool,
}

/// Each frame is the function of the same number.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FrameTable {
    length: usize,
    address: Constant<i8>,
    inline_depth: Constant<u8>,
    category: Vec<u8>,
    subcategory: Constant<u8>,
    func: Column<Range<usize>>,
    native_symbol: Nulls,
    #[serde(rename = "innerWindowID")]
    inner_window_id: Constant<u8>,
    line: Nulls,
    column: Nulls,
}

impl FrameTable {
    pub(super) fn new(category: Vec<u8>) -> Self {
        let length = category.len();
        Self {
            length,
            address: constant(-1, length),
            inline_depth: constant(0, length),
            category,
            subcategory: constant(0, length),
            func: Column(0..length),
            native_symbol: constant((), length),
            inner_window_id: constant(0, length),
            line: constant((), length),
            column: constant((), length),
        }
    }
}

/// Each function is named by the string of the same number.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FuncTable {
    length: usize,
    name: Column<Range<usize>>,
    #[serde(rename = "isJS")]
    is_js: Constant<bool>,
    #[serde(rename = "relevantForJS")]
    relevant_for_js: Constant<bool>,
    resource: Constant<i8>,
    file_name: Nulls,
    line_number: Nulls,
    column_number: Nulls,
}

impl FuncTable {
    pub(super) fn new(length: usize) -> Self {
        Self {
            length,
            name: Column(0..length),
            is_js: constant(false, length),
            relevant_for_js: constant(false, length),
            resource: constant(-1, length),
            file_name: constant((), length),
            line_number: constant((), length),
            column_number: constant((), length),
        }
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Markers {
    length: usize,
    category: Empty,
    data: Empty,
    end_time: Empty,
    name: Empty,
    phase: Empty,
    start_time: Empty,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct NativeSymbols {
    length: usize,
    address: Empty,
    function_size: Empty,
    lib_index: Empty,
    name: Empty,
}

#[derive(Default, Serialize)]
pub(super) struct ResourceTable {
    length: usize,
    lib: Empty,
    name: Empty,
    host: Empty,
    r#type: Empty,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SampleTable<Stacks, Times, Weights, CpuTimes> {
    pub(super) length: usize,
    pub(super) weight_type: WeightType,
    pub(super) stack: Stacks,
    pub(super) time_deltas: Times,
    pub(super) weight: Weights,
    #[serde(rename = "threadCPUDelta")]
    pub(super) thread_cpu_delta: CpuTimes,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum WeightType {
    Samples,
    TracingMs,
    Bytes,
}

#[derive(Serialize)]
pub(super) struct StackTable<Prefixes, Frames> {
    pub(super) length: usize,
    pub(super) prefix: Prefixes,
    pub(super) frame: Frames,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Counter<'a> {
    pub(super) category: &'static str,
    pub(super) name: &'static str,
    pub(super) description: &'static str,
    pub(super) main_thread_index: usize,
    pub(super) pid: &'a str,
    pub(super) samples: CounterSamples,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CounterSamples {
    pub(super) length: usize,
    /// The change since the sample before.
    pub(super) count: Vec<f64>,
    /// How many operations made it.
    pub(super) number: Vec<u32>,
    pub(super) time_deltas: Vec<f64>,
}
