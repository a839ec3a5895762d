//! Where the fields of CPython's structures are, in bytes, on a 64-bit machine.

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    /// The 12 of 3.12.
    pub(super) minor: u8,
    pub(super) lists: Lists,
    pub(super) frame: FrameFields,
    pub(super) code: CodeFields,
    pub(super) object: ObjectFields,
}

/// The way from `_PyRuntime` through each `PyInterpreterState` to each `PyThreadState`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lists {
    pub(super) first_interpreter: u64,
    pub(super) next_interpreter: u64,
    pub(super) first_thread: u64,
    pub(super) next_thread: u64,
    /// A thread state's `pthread_t`.
    pub(super) pthread: u64,
    /// A thread state's innermost frame, or its innermost activation if the version has those.
    pub(super) innermost: u64,
}

/// `PyFrameObject` up to 3.10, and then `_PyInterpreterFrame`.
#[derive(Clone, Copy, Debug)]
pub(super) struct FrameFields {
    pub(super) previous: u64,
    pub(super) code: u64,
    /// An index up to 3.10, and then a pointer.
    pub(super) instruction: u64,
    pub(super) entry: Entry,
    pub(super) activation: Option<ActivationFields>,
    /// Which thread's copy of the instructions it runs, in a free-threaded build.
    pub(super) copy: Option<u64>,
}

/// How to tell where a call of the interpreter's loop began.
#[derive(Clone, Copy, Debug)]
pub(super) enum Entry {
    /// Each frame has a call of its own.
    EachFrame,
    /// Its outermost frame has this flag set.
    Flag(u64),
    /// It has a frame on the C stack that runs no code, which the field `owner` tells.
    Shim { owner: u64 },
}

/// `_PyCFrame`, of which each call of the loop has one on the C stack in 3.11 and 3.12.
#[derive(Clone, Copy, Debug)]
pub(super) struct ActivationFields {
    pub(super) innermost: u64,
    pub(super) previous: u64,
}

/// `PyCodeObject`. No field from `first_line` to `line_table` changes while the object lives.
#[derive(Clone, Copy, Debug)]
pub(super) struct CodeFields {
    pub(super) first_line: u64,
    pub(super) file: u64,
    /// The qualified name from 3.11 on.
    pub(super) name: u64,
    pub(super) line_table: u64,
    /// From 3.11 on they are a part of the object.
    pub(super) instructions: Option<u64>,
    /// The threads' copies of the instructions.
    pub(super) copies: Option<u64>,
}

/// Objects in general, types, `bytes` and `str`.
#[derive(Clone, Copy, Debug)]
pub(super) struct ObjectFields {
    pub(super) class: u64,
    pub(super) class_name: u64,
    /// That of every object of variable size, and of a `str`.
    pub(super) length: u64,
    pub(super) bytes: u64,
    pub(super) text_state: u64,
    /// How many bits of a string's state come before its kind.
    pub(super) kind_shift: u32,
    pub(super) ascii_text: u64,
    pub(super) other_text: u64,
}

const V9: Layout = Layout {
    minor: 9,
    lists: Lists {
        first_interpreter: 32,
        next_interpreter: 0,
        first_thread: 8,
        next_thread: 8,
        pthread: 176,
        innermost: 24,
    },
    frame: FrameFields {
        previous: 24,
        code: 32,
        instruction: 104,
        entry: Entry::EachFrame,
        activation: None,
        copy: None,
    },
    code: CodeFields { first_line: 40, file: 104, name: 112, line_table: 120, instructions: None, copies: None },
    object: ObjectFields {
        class: 8,
        class_name: 24,
        length: 16,
        bytes: 32,
        text_state: 32,
        kind_shift: 2,
        ascii_text: 48,
        other_text: 72,
    },
};

const V10: Layout = Layout { minor: 10, frame: FrameFields { instruction: 96, ..V9.frame }, ..V9 };

const V11: Layout = Layout {
    minor: 11,
    lists: Lists { first_interpreter: 40, first_thread: 16, pthread: 152, innermost: 56, ..V9.lists },
    frame: FrameFields {
        previous: 48,
        code: 32,
        instruction: 56,
        entry: Entry::Flag(68),
        activation: Some(ActivationFields { innermost: 8, previous: 16 }),
        copy: None,
    },
    code: CodeFields { first_line: 72, file: 112, name: 128, line_table: 136, instructions: Some(184), copies: None },
    object: V9.object,
};

const V12: Layout = Layout {
    minor: 12,
    lists: Lists { first_thread: 72, pthread: 136, ..V11.lists },
    frame: FrameFields {
        previous: 8,
        code: 0,
        entry: Entry::Shim { owner: 70 },
        activation: Some(ActivationFields { innermost: 0, previous: 8 }),
        ..V11.frame
    },
    code: CodeFields { first_line: 68, instructions: Some(192), ..V11.code },
    object: ObjectFields { ascii_text: 40, other_text: 56, ..V11.object },
};

/// The words of `_Py_DebugOffsets` at which its parts begin. Each part has the size of a structure, then offsets in it.
struct Parts {
    thread: usize,
    /// Within `thread`.
    pthread: usize,
    frame: usize,
    code: usize,
    object: usize,
    class: usize,
    bytes: usize,
    text: usize,
}

impl Parts {
    const FREE_THREADED: usize = 2;
    const RUNTIME: usize = 3;
    const INTERPRETER: usize = 6;

    fn of(minor: u8) -> Option<Self> {
        match minor {
            13 => {
                Some(Self { thread: 19, pthread: 5, frame: 28, code: 34, object: 44, class: 46, bytes: 64, text: 67 })
            }
            14 => {
                Some(Self { thread: 22, pthread: 5, frame: 31, code: 39, object: 50, class: 52, bytes: 74, text: 77 })
            }
            15 => {
                Some(Self { thread: 22, pthread: 8, frame: 39, code: 47, object: 58, class: 60, bytes: 86, text: 89 })
            }
            _ => None,
        }
    }
}

impl Layout {
    /// As much of the start of `_PyRuntime` as [`from_table`](Self::from_table) reads.
    pub(super) const TABLE_SIZE: u64 = 768;

    /// That of a version which does not describe itself.
    pub(super) fn built_in(minor: u8) -> Option<Self> {
        [V9, V10, V11, V12].into_iter().find(|layout| layout.minor == minor)
    }

    /// Reads `_Py_DebugOffsets`.
    pub(super) fn from_table(minor: u8, table: &[u8]) -> Option<Self> {
        let parts = Parts::of(minor).filter(|_| table.starts_with(b"xdebugpy"))?;
        let word = |index: usize| table.as_chunks().0.get(index).copied().map(u64::from_ne_bytes);
        // No structure is as large as that, so no sum of an address and an offset overflows.
        let size = |part| word(part).filter(|&size| size < 1 << 24);
        let field = |part, index| word(part + index).filter(|&offset| Some(offset) < size(part));
        let has_copies = minor >= 14 && word(Parts::FREE_THREADED)? != 0;
        let ascii_text = field(parts.text, 3)?;
        Some(Self {
            minor,
            lists: Lists {
                first_interpreter: field(Parts::RUNTIME, 2)?,
                next_interpreter: field(Parts::INTERPRETER, 2)?,
                first_thread: field(Parts::INTERPRETER, 3)?,
                next_thread: field(parts.thread, 2)?,
                pthread: field(parts.thread, parts.pthread)?,
                innermost: field(parts.thread, 4)?,
            },
            frame: FrameFields {
                previous: field(parts.frame, 1)?,
                code: field(parts.frame, 2)?,
                instruction: field(parts.frame, 3)?,
                entry: Entry::Shim { owner: field(parts.frame, 5)? },
                activation: None,
                copy: field(parts.frame, 7).filter(|_| has_copies),
            },
            code: CodeFields {
                first_line: field(parts.code, 5)?,
                file: field(parts.code, 1)?,
                name: field(parts.code, 3)?,
                line_table: field(parts.code, 4)?,
                instructions: Some(field(parts.code, 9)?),
                copies: field(parts.code, 10).filter(|_| has_copies),
            },
            object: ObjectFields {
                class: field(parts.object, 1)?,
                class_name: field(parts.class, 1)?,
                length: field(parts.bytes, 1)?,
                bytes: field(parts.bytes, 2)?,
                text_state: field(parts.text, 1)?,
                // The same builds give `interned` a whole byte.
                kind_shift: if has_copies { 8 } else { 2 },
                ascii_text,
                other_text: ascii_text + 16,
            },
        })
    }

    /// Whether each code object has a serial number among its unchanging fields.
    pub(super) fn numbers_code(&self) -> bool {
        self.minor >= 12
    }
}
