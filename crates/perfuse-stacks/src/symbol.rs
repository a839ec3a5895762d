//! What a location is called.

use crate::demangle::{Mangling, full_name};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

/// The function at a location, and what was inlined there.
///
/// Names come from the profiled program and may hold anything, control characters and markup included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub(crate) offset: u64,
    /// Never empty.
    pub(crate) frames: Box<[Frame]>,
}

/// A function, and the line of it that was running.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub(crate) function: Arc<Function>,
    pub(crate) file: Option<Arc<str>>,
    pub(crate) line: Option<u32>,
}

/// One function of a module. Several may have one name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub(crate) key: Key,
    pub(crate) declaration: Declaration,
    pub(crate) folded: Box<[Arc<str>]>,
}

/// A function as the source has it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Declaration {
    pub(crate) name: Arc<str>,
    /// The name with generic arguments, or the mangled C++ symbol that has its parameters.
    pub(crate) long_name: Option<Arc<str>>,
    pub(crate) file: Option<Arc<str>>,
    pub(crate) line: Option<u32>,
}

/// Tells a [`Function`] from the others of its module. It is the same in any two runs of one binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(Key);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Key {
    Code {
        start: u64,
        size: u64,
    },
    /// A digest of the declaration.
    Inlined(u64),
    /// A digest of the name: a runtime puts the same function elsewhere in each run.
    Generated(u64),
}

impl Symbol {
    pub(crate) fn plain(function: Arc<Function>, offset: u64) -> Self {
        Self { offset, frames: [Frame { function, file: None, line: None }].into() }
    }

    /// The function whose machine code this is.
    pub fn function(&self) -> &Arc<Function> {
        &self.frames[self.frames.len() - 1].function
    }

    /// The demangled name of that function.
    pub fn name(&self) -> &Arc<str> {
        self.function().name()
    }

    /// How many bytes into that function the location is.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The functions that were inlined here, innermost first, and last the function itself.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// Without inlined frames, the function keeps the innermost line, which is the one that ran.
    pub(crate) fn reduced(mut self, inlines: bool, lines: bool) -> Self {
        if !inlines && self.frames.len() > 1 {
            self.frames = [Frame { function: Arc::clone(self.function()), ..self.frames[0].clone() }].into();
        }
        if !lines {
            for frame in &mut self.frames {
                frame.file = None;
                frame.line = None;
            }
        }
        self
    }
}

impl Frame {
    /// The function.
    pub fn function(&self) -> &Arc<Function> {
        &self.function
    }

    /// The demangled name of the function.
    pub fn name(&self) -> &Arc<str> {
        self.function.name()
    }

    /// The source file, as the compiler knew it.
    pub fn file(&self) -> Option<&Arc<str>> {
        self.file.as_ref()
    }

    /// The line that was running; in an outer frame, that of the inlined call.
    pub fn line(&self) -> Option<u32> {
        self.line
    }
}

impl Declaration {
    pub(crate) fn named(name: Arc<str>) -> Self {
        Self { name, long_name: None, file: None, line: None }
    }

    /// `name` is the demangled `symbol`.
    pub(crate) fn of_symbol(symbol: &[u8], name: Arc<str>) -> Self {
        let long_name = (Mangling::of(symbol) == Mangling::Cpp).then(|| String::from_utf8_lossy(symbol).into());
        Self { long_name, ..Self::named(name) }
    }

    fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }
}

impl Function {
    pub(crate) fn code(start: u64, size: u64, declaration: Declaration) -> Self {
        Self { key: Key::Code { start, size }, declaration, folded: Box::default() }
    }

    pub(crate) fn inlined(declaration: Declaration) -> Self {
        Self { key: Key::Inlined(declaration.digest()), declaration, folded: Box::default() }
    }

    pub(crate) fn generated(declaration: Declaration) -> Self {
        Self { key: Key::Generated(declaration.digest()), declaration, folded: Box::default() }
    }

    /// Its identity within its module.
    ///
    /// All inlined copies of a function have one, and a copy that is not inlined has another; these agree in
    /// [`full_name`](Self::full_name), [`file`](Self::file) and [`line`](Self::line).
    pub fn id(&self) -> FunctionId {
        FunctionId(self.key)
    }

    /// The demangled name, without parameters.
    pub fn name(&self) -> &Arc<str> {
        &self.declaration.name
    }

    /// The name with its parameters or generic arguments, where the binary has them. Each call demangles it anew.
    pub fn full_name(&self) -> Arc<str> {
        let Declaration { name, long_name, .. } = &self.declaration;
        match long_name {
            Some(symbol) if symbol.starts_with("_Z") => full_name(symbol.as_bytes()),
            Some(long_name) => Arc::clone(long_name),
            None => Arc::clone(name),
        }
    }

    /// The file that defines it: from DWARF, or for a local function from the symbol table.
    pub fn file(&self) -> Option<&Arc<str>> {
        self.declaration.file.as_ref()
    }

    /// The line at which it is defined.
    pub fn line(&self) -> Option<u32> {
        self.declaration.line
    }

    /// The [offsets](crate::Location::offset) of its code. Inlined functions and JIT code have none that last.
    pub fn range(&self) -> Option<Range<u64>> {
        match self.key {
            Key::Code { start, size } => Some(start..start.saturating_add(size)),
            Key::Inlined(_) | Key::Generated(_) => None,
        }
    }

    /// Whether it stands for the copies of a function that were inlined into others.
    pub fn is_inlined(&self) -> bool {
        matches!(self.key, Key::Inlined(_))
    }

    /// The other functions that this code may be: the linker or the compiler has kept one copy of identical code.
    pub fn folded(&self) -> &[Arc<str>] {
        &self.folded
    }
}
