//! Where one build of V8 keeps what. Most of it is in the `v8dbg_` constants that it exports for debuggers.

use crate::runtimes::Image;
use rustc_hash::FxHashMap;

/// What the constants leave out, for the releases that have been compared with it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Release {
    version: [i32; 2],
    /// In a `BytecodeArray`.
    pub(super) bytecode_positions: u64,
    /// In a `Code`: its deoptimization data, or for Sparkplug its bytecode. Its table of positions follows.
    pub(super) code_data: u64,
    /// The `CodeKind` of a compiled regular expression.
    pub(super) regexp_kind: u32,
    /// Whether a table of positions has two flags below each code offset, rather than one in its sign.
    pub(super) has_position_flags: bool,
}

/// Those of Node.js 18, 20, 22, 24 and 26.
const RELEASES: [Release; 5] = [
    Release { version: [10, 2], bytecode_positions: 32, code_data: 16, regexp_kind: 3, has_position_flags: false },
    Release { version: [11, 3], bytecode_positions: 32, code_data: 16, regexp_kind: 3, has_position_flags: false },
    Release { version: [12, 4], bytecode_positions: 24, code_data: 8, regexp_kind: 3, has_position_flags: false },
    Release { version: [13, 6], bytecode_positions: 24, code_data: 8, regexp_kind: 3, has_position_flags: false },
    Release { version: [14, 6], bytecode_positions: 24, code_data: 8, regexp_kind: 4, has_position_flags: true },
];

/// The constants that older releases have in their source only. An exported one wins.
const UNEXPORTED: [(&str, i32); 6] = [
    ("class_Code__flags", 48),
    ("class_Code__instruction_size", 56),
    ("class_Code__instruction_start", 40),
    ("DeoptimizationDataLiteralArrayIndex", 2),
    ("DeoptimizationDataOptimizationIdIndex", 5),
    ("DeoptimizationDataInliningPositionsIndex", 7),
];

/// Instance types.
#[derive(Clone, Debug)]
pub(super) struct Types {
    pub(super) map: u16,
    pub(super) shared: u16,
    pub(super) shared_wrapper: Option<u16>,
    pub(super) scope_info: u16,
    pub(super) script: u16,
    pub(super) debug_info: u16,
    pub(super) bytecode: u16,
    pub(super) interpreter_data: u16,
    pub(super) code: u16,
    /// What has the instructions. In V8 10 that is the `Code` itself.
    pub(super) instruction_stream: u16,
    /// The first of the objects that programs see.
    pub(super) first_object: u16,
    /// A function, or after it a kind of constructor.
    pub(super) first_function: u16,
    pub(super) word_arrays: Vec<u16>,
    pub(super) byte_arrays: Vec<u16>,
}

/// Offsets are in bytes from the start of an object, and indices count the words of an array.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub(super) release: Release,
    pub(super) types: Types,
    pub(super) function_shared: u64,
    pub(super) shared_scope_info: u64,
    pub(super) shared_script: u64,
    pub(super) scope_variables_index: u64,
    pub(super) bytecode_data: u64,
    pub(super) stream_instructions: u64,
    /// `None` where instructions are part of the `Code`.
    pub(super) code_start: Option<u64>,
    pub(super) code_size: u64,
    pub(super) code_flags: u64,
    /// The `CodeKind` of Sparkplug, which those of Maglev and TurboFan follow.
    pub(super) baseline_kind: u32,
    pub(super) regexp_frame_type: Option<u64>,
    pub(super) literals_index: usize,
    pub(super) optimization_id_index: usize,
    pub(super) inlinings_index: usize,
}

/// The major and minor version, if the image is V8.
pub(super) fn version(image: &Image<'_>) -> Option<[i32; 2]> {
    let numbers = Constants::exported(image, "_ZN2v88internal7Version6m");
    Some([numbers.get("ajor_E")?, numbers.get("inor_E")?])
}

impl Layout {
    /// `None` for an unknown release, and for a build with compressed pointers.
    pub(super) fn of(image: &Image<'_>, version: [i32; 2]) -> Option<Self> {
        let release = RELEASES.into_iter().find(|release| release.version == version)?;
        let mut constants = Constants::exported(image, "v8dbg_");
        for (name, value) in UNEXPORTED {
            constants.0.entry(name.into()).or_insert(value);
        }
        constants.get::<u8>("TaggedSize").filter(|&size| size == 8)?;

        let field = |name: &str| constants.get::<u16>(&format!("class_{name}")).map(u64::from);
        let index = |name: &str| constants.get::<u8>(&format!("DeoptimizationData{name}Index")).map(usize::from);
        let stream_instructions = field("InstructionStream__instruction_start");
        Some(Self {
            release,
            types: Types::of(&constants)?,
            function_shared: field("JSFunction__shared")?,
            shared_scope_info: field("SharedFunctionInfo__name_or_scope_info")?,
            shared_script: field("SharedFunctionInfo__script").or(field("SharedFunctionInfo__script_or_debug_info"))?,
            scope_variables_index: constants.get::<u8>("scopeinfo_idx_first_vars")?.into(),
            bytecode_data: field("BytecodeArray__data")?,
            stream_instructions: stream_instructions.or(field("Code__instruction_start"))?,
            code_start: stream_instructions.and(field("Code__instruction_start")),
            code_size: field("Code__instruction_size")?,
            code_flags: field("Code__flags")?,
            baseline_kind: constants.get::<u8>("CodeKindBaseline")?.into(),
            regexp_frame_type: constants.get("frametype_IrregexpFrame"),
            literals_index: index("LiteralArray")?,
            optimization_id_index: index("OptimizationId")?,
            inlinings_index: index("InliningPositions")?,
        })
    }
}

impl Types {
    fn of(constants: &Constants) -> Option<Self> {
        let of = |class: &str| constants.get::<u16>(&format!("type_{class}"));
        let all = |classes: &[&str]| classes.iter().filter_map(|class| of(class)).collect();
        Some(Self {
            map: of("Map")?,
            shared: of("SharedFunctionInfo")?,
            shared_wrapper: of("SharedFunctionInfoWrapper"),
            scope_info: of("ScopeInfo")?,
            script: of("Script")?,
            debug_info: of("DebugInfo")?,
            bytecode: of("BytecodeArray")?,
            interpreter_data: of("InterpreterData")?,
            code: of("Code")?,
            instruction_stream: of("InstructionStream").or(of("Code"))?,
            first_object: of("JSProxy")?,
            first_function: of("JSFunction")?,
            word_arrays: all(&[
                "FixedArray",
                "WeakFixedArray",
                "TrustedFixedArray",
                "TrustedWeakFixedArray",
                "ProtectedFixedArray",
            ]),
            byte_arrays: all(&["ByteArray", "TrustedByteArray"]),
        })
    }
}

/// Exported integers, by their names without the prefix. Those of fields and types also lose their last part, which is
/// the C++ type and changes often.
struct Constants(FxHashMap<String, i32>);

impl Constants {
    fn exported(image: &Image<'_>, prefix: &str) -> Self {
        let values = image.exports(prefix).into_iter().filter(|export| export.size == 4).filter_map(|export| {
            let name = export.name.strip_prefix(prefix)?;
            let name = name.rsplit_once("__").map_or(name, |(name, _)| name);
            let bytes = image.initial_bytes(&export).unwrap_or(vec![0; 4]);
            Some((name.to_owned(), i32::from_le_bytes(bytes.try_into().ok()?)))
        });
        Self(values.collect())
    }

    fn get<T: TryFrom<i32>>(&self, name: &str) -> Option<T> {
        T::try_from(*self.0.get(name)?).ok()
    }
}
