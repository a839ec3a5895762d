//! What sampled addresses mean: modules, functions and source lines.

use crate::function::{Binary, Function, Naming};
use crate::intern::{NONE, Strings};
use crate::labels::LabelSets;
use perfuse_recorder::Script;
use perfuse_stacks::{Disassembler, SourceFile};
use rustc_hash::FxHashMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// The name of whatever lies outside every mapping.
pub(crate) const UNKNOWN: &str = "[unknown]";

/// All the code that a recording touches. Most names and paths are numbers in `strings`.
#[derive(Clone, Default)]
pub(crate) struct Code {
    pub(crate) strings: Strings,
    pub(crate) modules: Vec<ModuleEntry>,
    pub(crate) locations: Vec<LocationEntry>,
    pub(crate) frames: Vec<FrameEntry>,
    pub(crate) functions: Vec<Function>,
    /// By module and path.
    pub(crate) sources: FxHashMap<(u32, u32), SourceFile>,
    /// The sources of interpreted functions, by path.
    pub(crate) scripts: FxHashMap<u32, Script>,
    /// By module.
    pub(crate) disassemblers: FxHashMap<u32, Arc<Disassembler>>,
    /// Whether lines were looked up. If not, one location may stand for many addresses of a function.
    pub(crate) has_lines: bool,
    pub(crate) labels: LabelSets,
    /// Apart from `strings`, so that no file that is passed on can get them by accident.
    pub(crate) command_lines: Strings,
    /// The location that stands for tasks that ended between two samples.
    pub(crate) short_lived: Option<u32>,
}

#[derive(Clone, Debug)]
pub(crate) struct ModuleEntry {
    pub(crate) name: u32,
    pub(crate) path: u32,
    pub(crate) binary: Arc<Binary>,
}

/// An address in a module.
#[derive(Clone, Debug)]
pub(crate) struct LocationEntry {
    pub(crate) module: u32,
    pub(crate) offset: u64,
    /// How far the address is into its symbol, or [`NONE`] outside every symbol.
    pub(crate) symbol_offset: u32,
    /// Inlined functions, innermost first, and last the one that holds them. Empty only until it is symbolized.
    pub(crate) frames: Range<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FrameEntry {
    pub(crate) function: u32,
    /// [`NONE`] if unknown.
    pub(crate) file: u32,
    /// 0 if unknown.
    pub(crate) line: u32,
}

impl Code {
    /// The number of a set of keys and values.
    pub(crate) fn intern_labels<'a>(&mut self, labels: impl IntoIterator<Item = (&'a str, &'a str)>) -> u32 {
        self.labels.intern(&mut self.strings, labels)
    }

    /// The value of a set's [main](crate::labels::Label::is_main) label, or [`NONE`].
    pub(crate) fn label(&self, set: u32) -> u32 {
        self.labels.get(set).iter().find(|label| label.is_main(&self.strings)).map_or(NONE, |label| label.value)
    }

    /// The frames of a location, innermost first.
    #[inline]
    pub(crate) fn frames_at(&self, location: u32) -> &[FrameEntry] {
        let range = &self.locations[location as usize].frames;
        &self.frames[range.start as usize..range.end as usize]
    }

    pub(crate) fn module_at(&self, location: u32) -> &ModuleEntry {
        &self.modules[self.locations[location as usize].module as usize]
    }

    /// The source file that a frame in this module names, if one is known.
    pub(crate) fn source(&self, module: u32, file: u32) -> Option<SourceFile> {
        self.sources.get(&(module, file)).cloned().or_else(|| self.scripts.get(&file)?.source())
    }

    /// The function whose machine code is at a location.
    pub(crate) fn function_at(&self, location: u32) -> u32 {
        self.frames_at(location).last().map_or(NONE, |frame| frame.function)
    }
}

/// One address in one module, with its meaning.
#[derive(Clone, Copy)]
pub struct Location<'a> {
    pub(crate) code: &'a Code,
    pub(crate) id: u32,
}

impl<'a> Location<'a> {
    fn entry(self) -> &'a LocationEntry {
        &self.code.locations[self.id as usize]
    }

    /// A small number that stands for this location throughout the walk.
    pub fn id(self) -> u32 {
        self.id
    }

    /// The binary that holds it. An address outside every mapping is in a module called `[unknown]`.
    pub fn module(self) -> Module<'a> {
        Module { code: self.code, id: self.entry().module }
    }

    /// The offset in the module's file, or the address itself where there is no file. For a caller it lies inside the
    /// call instruction: one less than the return address.
    pub fn offset(self) -> u64 {
        self.entry().offset
    }

    /// How far [`offset`](Self::offset) is from the start of its symbol, if a symbol covers it.
    pub fn symbol_offset(self) -> Option<u64> {
        Some(self.entry().symbol_offset).filter(|&offset| offset != NONE).map(u64::from)
    }

    /// The inlined functions, innermost first, and last the function that holds them. There is always one.
    pub fn frames(self) -> impl DoubleEndedIterator<Item = Frame<'a>> + ExactSizeIterator + Clone {
        let code = self.code;
        let frames = code.frames_at(self.id);
        frames.iter().enumerate().map(move |(depth, &entry)| Frame { code, entry, inlined: depth + 1 < frames.len() })
    }
}

/// A function at a [`Location`].
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    code: &'a Code,
    entry: FrameEntry,
    inlined: bool,
}

impl<'a> Frame<'a> {
    fn function(self) -> &'a Function {
        &self.code.functions[self.entry.function as usize]
    }

    /// The demangled name; outside every symbol, the module and an offset.
    pub fn name(self) -> &'a str {
        &self.function().name
    }

    /// Whether [`name`](Self::name) is that of a function.
    pub fn is_named(self) -> bool {
        self.function().naming == Naming::Named
    }

    /// Whether the function was inlined into the next frame.
    pub fn is_inlined(self) -> bool {
        self.inlined
    }

    /// The source file, with [`Options::lines`](crate::Options::lines) and debug info.
    pub fn file(self) -> Option<&'a str> {
        self.code.strings.get(self.entry.file)
    }

    /// The line in [`file`](Self::file).
    pub fn line(self) -> Option<u32> {
        Some(self.entry.line).filter(|&line| line != 0)
    }
}

/// A program, a library, the kernel or generated code.
#[derive(Clone, Copy)]
pub struct Module<'a> {
    code: &'a Code,
    id: u32,
}

impl<'a> Module<'a> {
    fn entry(self) -> &'a ModuleEntry {
        &self.code.modules[self.id as usize]
    }

    /// A small number that stands for this module throughout the walk.
    pub fn id(self) -> u32 {
        self.id
    }

    /// The file's name without its folder, or a name such as `[kernel.kallsyms]`.
    pub fn name(self) -> &'a str {
        &self.code.strings[self.entry().name]
    }

    /// The path in the recording.
    pub fn path(self) -> &'a str {
        &self.code.strings[self.entry().path]
    }

    /// The build id, if it is known.
    pub fn build_id(self) -> Option<&'a [u8]> {
        Some(&*self.entry().binary.build_id).filter(|id| !id.is_empty())
    }

    /// Whether it is the kernel or one of its modules.
    pub fn is_kernel(self) -> bool {
        self.entry().binary.kernel
    }
}

impl fmt::Debug for Location<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}+{:#x} ", self.module(), self.offset())?;
        f.debug_list().entries(self.frames()).finish()
    }
}

impl fmt::Debug for Frame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}

impl fmt::Debug for Module<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().fmt(f)
    }
}
