//! From addresses to locations, and from locations to functions.

use super::focus::modules_without;
use crate::code::{Code, FrameEntry, LocationEntry, ModuleEntry, UNKNOWN};
use crate::function::{Binary, Function, Naming};
use crate::intern::{Interner, NONE};
use crate::options::Options;
use perfuse_recorder::model::{Context, InterpretedId, Marker};
use perfuse_records::doubt::Doubt;
use perfuse_stacks::{self as stacks, FunctionId, ModuleId, ModuleKind, Symbolizer, Tracker};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Fewer new places than this are not worth threads.
const FEW_PLACES: usize = 16;

/// What a location was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Mapped(stacks::Location),
    /// An address of a guest, a hypervisor or a kernel whose maps are not in the recording.
    Foreign(u64),
    /// Any caller outside every mapping. Code without frame pointers leaves arbitrary data in a chain, without end.
    Stray,
    /// The CPU time of tasks that ended between two samples.
    ShortLived,
    /// A sample with no address, such as a wait whose stack could not be had.
    Nowhere,
    /// A line of an interpreted function, from [`Places::interpreted`].
    Interpreted(Interpreted),
}

/// Lines, and names as numbers in the code's strings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Interpreted {
    runtime: u32,
    pub(super) function: u32,
    file: u32,
    first_line: Option<u32>,
    line: Option<u32>,
}

/// What a module was made from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    Tracked(ModuleId),
    /// An interpreter, by its name in the code's strings.
    Runtime(u32),
    Unknown,
}

/// Numbers the distinct places of a recording, and fills in the [`Code`] that describes them.
pub(crate) struct Places {
    pub(crate) code: Code,
    /// The only function whose lines are wanted, if all places are named at once.
    pub(crate) focus: Option<String>,
    symbolizer: Symbolizer,
    places: Interner<Place>,
    modules: Interner<Origin>,
    functions: FunctionIndex,
    merger: Option<Merger>,
}

/// Lets the first location of a function stand for all that have the same inlined frames. Memory then follows the
/// distinct stacks of functions, which are far fewer than those of addresses.
#[derive(Default)]
struct Merger {
    stand_ins: Vec<u32>,
    by_functions: FxHashMap<Vec<u32>, u32>,
}

impl Places {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            code: Code { has_lines: options.needs_lines(), ..Code::default() },
            symbolizer: Symbolizer::new()
                .inlines(options.inlines)
                .lines(options.needs_lines())
                .packaged_dwarf(options.packaged_debug_info),
            focus: None,
            places: Interner::default(),
            modules: Interner::default(),
            functions: FunctionIndex::default(),
            merger: None,
        }
    }

    pub(crate) fn number(&mut self, tracker: &Tracker, place: Place) -> u32 {
        let location = self.places.intern(place);
        if self.merger.as_ref().is_some_and(|merger| merger.stand_ins.len() <= location as usize) {
            self.merge_functions(tracker);
        }
        self.merger.as_ref().map_or(location, |merger| merger.stand_ins[location as usize])
    }

    /// The place of a line in an interpreted function.
    pub(crate) fn interpreted(&mut self, context: &Context, id: InterpretedId) -> Place {
        let frame = context.interpreted(id);
        let Code { strings, scripts, has_lines, .. } = &mut self.code;
        let file = frame.file.as_ref().map_or(NONE, |file| strings.intern(file));
        if let Some(script) = context.script(id).filter(|_| *has_lines) {
            scripts.entry(file).or_insert_with(|| script.clone());
        }
        Place::Interpreted(Interpreted {
            runtime: strings.intern(&frame.runtime),
            function: strings.intern(&frame.function),
            file,
            first_line: frame.first_line,
            line: frame.line,
        })
    }

    /// Names all that has been numbered, and lets go of what the symbolizer holds for these modules. Call it while the
    /// tracker still has their files.
    pub(crate) fn release(&mut self, tracker: &Tracker, modules: &[ModuleId]) {
        self.focus = None;
        self.name_new(tracker);
        self.symbolizer.release(modules);
        self.functions.by_symbol.retain(|(module, _), _| !modules.contains(module));
    }

    /// From now on, names each new place at once, and does not tell the addresses of a function apart.
    pub(crate) fn merge_functions(&mut self, tracker: &Tracker) {
        self.name_new(tracker);
        let merger = self.merger.get_or_insert_default();
        for new in merger.stand_ins.len() as u32..self.code.locations.len() as u32 {
            let functions = self.code.frames_at(new).iter().map(|frame| frame.function);
            let key = functions.chain([self.code.locations[new as usize].module]).collect();
            merger.stand_ins.push(*merger.by_functions.entry(key).or_insert(new));
        }
    }

    /// Whether every numbered place is in [`code`](Self::code).
    #[inline]
    pub(crate) fn all_named(&self) -> bool {
        self.code.locations.len() == self.places.values.len()
    }

    /// Names the places that have been numbered since the last call.
    pub(crate) fn name_new(&mut self, tracker: &Tracker) {
        let new = self.code.locations.len()..self.places.values.len();
        if let Some(name) = self.focus.take() {
            let others = modules_without(&name, &self.places.values, &self.code.strings, tracker);
            others.into_iter().for_each(|module| self.symbolizer.names_only(module));
        }
        // Threads pay only when there are whole files to read.
        if new.len() > FEW_PLACES && new.start == 0 {
            let mapped = |place: &Place| if let Place::Mapped(location) = place { Some(*location) } else { None };
            self.symbolizer.prefetch(tracker, self.places.values[new.clone()].iter().filter_map(mapped));
        }
        for index in new {
            let location = match self.places.values[index] {
                Place::Mapped(location) => self.name_mapped(tracker, location),
                Place::Interpreted(line) => self.name_interpreted(tracker, line),
                Place::Foreign(address) => {
                    self.name_unmapped(tracker, address, &format!("{UNKNOWN}+{address:#x}"), Naming::Address)
                }
                Place::Stray => self.name_unmapped(tracker, 0, UNKNOWN, Naming::Placeholder),
                Place::Nowhere => self.name_unmapped(tracker, 0, Marker::NoStack.name(), Naming::Placeholder),
                Place::ShortLived => {
                    self.code.short_lived = Some(index as u32);
                    self.name_unmapped(tracker, 0, Marker::ShortLived.name(), Naming::Placeholder)
                }
            };
            self.code.locations.push(location);
        }
    }

    fn name_mapped(&mut self, tracker: &Tracker, location: stacks::Location) -> LocationEntry {
        let (id, offset) = (location.module(), location.offset());
        let module = self.module(tracker, Origin::Tracked(id));
        let binary = self.code.modules[module as usize].binary.clone();
        let Some(symbol) = self.symbolizer.resolve(tracker, location) else {
            let start = self.symbolizer.function_range(tracker, location).map_or(offset, |range| range.start);
            let is_address = binary.kernel || id == ModuleId::UNKNOWN || tracker.module(id).kind() == ModuleKind::Jit;
            let naming = if is_address { Naming::Address } else { Naming::Offset };
            let function = Function::new(format!("{}+{start:#x}", binary.name), naming, binary);
            return self.location_of_one(module, offset, Function { start: Some(start), ..function });
        };
        let first = self.code.frames.len();
        for frame in symbol.frames() {
            let function = self.functions.number_symbol(&mut self.code, id, &binary, frame.function());
            let file = frame.file().map_or(NONE, |file| self.code.strings.intern(file));
            self.code.frames.push(FrameEntry { function, file, line: frame.line().unwrap_or(0) });
        }
        let symbol_offset = symbol.offset().min(u64::from(NONE - 1)) as u32;
        let Code { frames, strings, sources, .. } = &mut self.code;
        for frame in frames[first..].iter().filter(|frame| frame.file != NONE) {
            sources
                .entry((module, frame.file))
                .or_insert_with(|| self.symbolizer.source(tracker, id, &strings[frame.file]));
        }
        LocationEntry { module, offset, symbol_offset, frames: first as u32..frames.len() as u32 }
    }

    fn name_interpreted(&mut self, tracker: &Tracker, line: Interpreted) -> LocationEntry {
        let module = self.module(tracker, Origin::Runtime(line.runtime));
        let Code { strings, modules, .. } = &self.code;
        let function = Function::new(&strings[line.function], Naming::Named, modules[module as usize].binary.clone());
        let function = Function { file: strings.get(line.file).map(Arc::from), line: line.first_line, ..function };
        let location = self.location_of_one(module, 0, function);
        let frame = &mut self.code.frames[location.frames.start as usize];
        frame.file = line.file;
        frame.line = line.line.unwrap_or(0);
        LocationEntry { symbol_offset: 0, ..location }
    }

    fn name_unmapped(&mut self, tracker: &Tracker, address: u64, name: &str, naming: Naming) -> LocationEntry {
        let module = self.module(tracker, Origin::Unknown);
        let binary = self.code.modules[module as usize].binary.clone();
        self.location_of_one(module, address, Function::new(name, naming, binary))
    }

    /// A location with one frame, outside every symbol.
    fn location_of_one(&mut self, module: u32, offset: u64, function: Function) -> LocationEntry {
        let function = self.functions.number(&mut self.code, function);
        let first = self.code.frames.len() as u32;
        self.code.frames.push(FrameEntry { function, file: NONE, line: 0 });
        LocationEntry { module, offset, symbol_offset: NONE, frames: first..first + 1 }
    }

    fn module(&mut self, tracker: &Tracker, origin: Origin) -> u32 {
        let number = self.modules.intern(origin);
        if number as usize == self.code.modules.len() {
            let fileless =
                |name: &str| Binary { name: name.into(), path: name.into(), build_id: Box::default(), kernel: false };
            let (binary, is_generated) = match origin {
                Origin::Tracked(id) => {
                    if self.code.has_lines {
                        let disassembler = self.symbolizer.disassembler(tracker, id);
                        self.code.disassemblers.extend(disassembler.map(|it| (number, Arc::new(it))));
                    }
                    let module = tracker.module(id);
                    let binary = Binary {
                        name: module.name().into(),
                        path: String::from_utf8_lossy(module.path()).into(),
                        build_id: module.build_id().unwrap_or_default().into(),
                        kernel: module.kind() == ModuleKind::Kernel,
                    };
                    (binary, module.kind() == ModuleKind::Jit)
                }
                Origin::Runtime(runtime) => (fileless(&format!("[{}]", &self.code.strings[runtime])), false),
                Origin::Unknown => (fileless(UNKNOWN), false),
            };
            let name = self.code.strings.intern(&binary.name);
            let path = self.code.strings.intern(&binary.path);
            let binary = self.functions.binary(if is_generated { fileless(&binary.name) } else { binary });
            self.code.modules.push(ModuleEntry { name, path, binary });
        }
        number
    }

    /// Why names are missing or may be wrong.
    pub(crate) fn doubts(&self, tracker: &Tracker) -> Vec<Doubt> {
        self.symbolizer.doubts(tracker)
    }
}

/// A binary's name, and its build id or else its path.
type BinaryKey = (Arc<str>, Box<[u8]>);

/// Gives each function one number, however many modules and inlined copies it is met in.
#[derive(Default)]
struct FunctionIndex {
    binaries: FxHashMap<BinaryKey, Arc<Binary>>,
    by_symbol: FxHashMap<(ModuleId, FunctionId), u32>,
    namesakes: FxHashMap<(Arc<Binary>, Arc<str>), Vec<u32>>,
    /// Of the functions that have had to be compared.
    full_names: FxHashMap<u32, Arc<str>>,
}

impl FunctionIndex {
    fn binary(&mut self, binary: Binary) -> Arc<Binary> {
        let build = if binary.build_id.is_empty() { binary.path.as_bytes() } else { &binary.build_id };
        self.binaries.entry((binary.name.clone(), build.into())).or_insert_with(|| binary.into()).clone()
    }

    fn number_symbol(
        &mut self,
        code: &mut Code,
        module: ModuleId,
        binary: &Arc<Binary>,
        symbol: &Arc<stacks::Function>,
    ) -> u32 {
        if let Some(&number) = self.by_symbol.get(&(module, symbol.id())) {
            return number;
        }
        let function = Function {
            start: symbol.range().map(|range| range.start),
            file: symbol.file().cloned(),
            line: symbol.line(),
            symbol: Some(symbol.clone()),
            ..Function::new(symbol.name().clone(), Naming::Named, binary.clone())
        };
        let number = self.number(code, function);
        self.by_symbol.insert((module, symbol.id()), number);
        number
    }

    fn number(&mut self, code: &mut Code, new: Function) -> u32 {
        let namesakes = self.namesakes.entry((new.binary.clone(), new.name.clone())).or_default();
        let mut full_name = None;
        let mut is_same = |number: u32| {
            let known = &code.functions[number as usize];
            if known.start.is_some() && new.start.is_some() {
                return known.start == new.start;
            }
            // An inlined copy has no range of its own, and goes by its declaration.
            agree(&known.file, &new.file)
                && agree(&known.line, &new.line)
                && self.full_names.entry(number).or_insert_with(|| known.full_name())
                    == full_name.get_or_insert_with(|| new.full_name())
        };
        let Some(number) = namesakes.iter().copied().find(|&number| is_same(number)) else {
            let number = code.functions.len() as u32;
            code.functions.push(new);
            namesakes.push(number);
            return number;
        };
        let known = &mut code.functions[number as usize];
        if known.start.is_none() && new.start.is_some() {
            *known = new;
        }
        number
    }
}

/// Whether two facts are equal, as far as both are known.
fn agree<T: PartialEq>(first: &Option<T>, second: &Option<T>) -> bool {
    first.is_none() || second.is_none() || first == second
}
