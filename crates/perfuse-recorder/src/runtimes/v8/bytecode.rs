//! The bytecode of a function, which the frames of Ignition and of Sparkplug both point to.

use super::function::{Function, Scripts};
use super::heap::{Heap, LENGTH, MAX_ARRAY_BYTES, Object, field, small_integer};
use super::leads::Leads;
use super::positions::Positions;
use super::seen::{Mark, Seen};

/// In a `SharedFunctionInfo`: its bytecode, or what leads there.
const FUNCTION_DATA: u64 = 8;
/// In an `InterpreterData`.
const INTERPRETED_BYTECODE: u64 = 8;
/// The map, the length and three pointers.
const CONSTANT_HEAD: usize = 40;

#[derive(Debug)]
pub(super) struct Bytecode {
    pub(super) function: Function,
    /// The `SharedFunctionInfo` of `function`.
    pub(super) shared: u64,
    pub(super) bytes: Vec<u8>,
    /// Empty until V8 needs them, in the code that Node.js has built in.
    positions: Positions,
    /// What the interpreter adds to an offset.
    bias: i64,
}

impl Bytecode {
    /// Reads bytecode, which does not say whose it is, provided that it is that of the frame's function.
    pub(super) fn read(heap: &Heap, scripts: &mut Scripts, pointer: u64, leads: Leads) -> Option<Seen<Self>> {
        let shared = owner(heap, pointer, leads)?;
        let array = heap.object(pointer, heap.layout.types.bytecode)?;
        let function = scripts.function(heap, &shared)?;
        let table = heap.byte_array(array.word(heap.layout.release.bytecode_positions)?).unwrap_or_default();
        let positions = Positions::decode(&table, &heap.layout.release)?;
        let data = heap.layout.bytecode_data;
        let bytes = heap.memory.bytes(field(pointer, data), array.count(LENGTH)?, MAX_ARRAY_BYTES)?;
        let mut marks = vec![Mark::of(&array, 0, CONSTANT_HEAD)?, function.script.id.clone()];
        marks.extend(Mark::of(&shared, heap.layout.shared_script, 8).filter(|_| function.script.is_transient));
        Seen::new(
            Self { function, shared: shared.pointer, bytes, positions, bias: data as i64 - 1 },
            marks,
            &heap.memory,
        )
    }

    pub(super) fn line(&self, offset: i32) -> Option<u32> {
        self.function.script.line(self.positions.at(offset)?.in_script()?)
    }

    /// The offset that the interpreter means by a number in its register, if it is one.
    pub(super) fn offset_in_register(&self, register: u64) -> Option<i32> {
        let offset = i32::try_from(register.cast_signed().checked_sub(self.bias)?).ok()?;
        (-1..self.bytes.len() as i32).contains(&offset).then_some(offset)
    }

    pub(super) fn offset_in_frame(&self, slot: u64) -> Option<i32> {
        self.offset_in_register(small_integer(slot)?.try_into().ok()?)
    }

    pub(super) fn weight(&self) -> usize {
        384 + self.function.name.len() + self.bytes.len() + self.positions.weight()
    }
}

/// The `SharedFunctionInfo` of a frame's function, if it has this bytecode.
pub(super) fn owner(heap: &Heap, bytecode: u64, leads: Leads) -> Option<Object> {
    let mut candidates = leads.shared_infos(heap).filter_map(|shared| heap.object(shared, heap.layout.types.shared));
    candidates.find(|shared| of_function(heap, shared) == Some(bytecode))
}

/// The bytecode of a `SharedFunctionInfo`. A builtin has none.
pub(super) fn of_function(heap: &Heap, shared: &Object) -> Option<u64> {
    behind(heap, shared.word(FUNCTION_DATA)?)
}

/// The bytecode in a function's data, which Sparkplug's code and a copy of the interpreter's entry may each wrap.
pub(super) fn behind(heap: &Heap, data: u64) -> Option<u64> {
    let types = &heap.layout.types;
    let mut object = heap.any(data)?;
    if object.instance_type == types.code {
        object = heap.any(object.word(heap.layout.release.code_data)?)?;
    }
    if object.instance_type == types.interpreter_data {
        object = heap.any(object.word(INTERPRETED_BYTECODE)?)?;
    }
    (object.instance_type == types.bytecode).then_some(object.pointer)
}
