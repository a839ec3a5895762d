//! From addresses to locations, and from locations to names.

use crate::code::{Code, FrameEntry, LocationEntry, ModuleEntry, UNKNOWN};
use crate::intern::{Interner, NONE};
use perfuse_stacks::{self as stacks, ModuleKind, Symbolizer, Tracker};
use rustc_hash::FxHashMap;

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
    #[allow(dead_code)]
    Interpreted(Interpreted),
}

/// Names, as numbers in the code's strings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Interpreted {
    runtime: u32,
    frame: FrameEntry,
}

/// What a module was made from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    Tracked(stacks::ModuleId),
    /// An interpreter, by its name in the code's strings.
    Runtime(u32),
    Unknown,
}

/// Numbers the distinct places of a recording, and fills in the [`Code`] that describes them.
pub(crate) struct Places {
    pub(crate) code: Code,
    symbolizer: Symbolizer,
    places: Interner<Place>,
    modules: Interner<Origin>,
    merger: Option<Merger>,
}

/// Lets the first location of a function stand for all that have the same inlined frames. Memory then follows the
/// distinct stacks of functions, which are far fewer than those of addresses.
#[derive(Default)]
struct Merger {
    stand_ins: Vec<u32>,
    by_names: FxHashMap<Vec<u32>, u32>,
}

impl Places {
    pub(crate) fn new(symbolizer: Symbolizer) -> Self {
        let (code, places, modules) = Default::default();
        Self { code, symbolizer, places, modules, merger: None }
    }

    pub(crate) fn number(&mut self, tracker: &Tracker, place: Place) -> u32 {
        let location = self.places.intern(place);
        if self.merger.as_ref().is_some_and(|merger| merger.stand_ins.len() <= location as usize) {
            self.merge_new(tracker);
        }
        self.merger.as_ref().map_or(location, |merger| merger.stand_ins[location as usize])
    }

    /// The place of a line in a function of an interpreter such as `python`. Line 0 is unknown.
    #[allow(dead_code)]
    pub(crate) fn interpreted(&mut self, runtime: &str, function: &str, file: Option<&str>, line: u32) -> Place {
        let strings = &mut self.code.strings;
        let file = file.map_or(NONE, |file| strings.intern(file));
        let frame = FrameEntry { name: strings.intern(function), file, line };
        Place::Interpreted(Interpreted { runtime: strings.intern(runtime), frame })
    }

    /// Names all that has been numbered, and lets go of what the symbolizer holds for a module. Call it while the
    /// tracker still has the module's file.
    #[allow(dead_code)]
    pub(crate) fn release(&mut self, tracker: &Tracker, _module: stacks::ModuleId) {
        self.name_new(tracker);
    }

    /// From now on, names each new place at once, and no longer tells the addresses of a function apart.
    pub(crate) fn merge_functions(&mut self, tracker: &Tracker) {
        self.merge_new(tracker);
    }

    fn merge_new(&mut self, tracker: &Tracker) {
        self.name_new(tracker);
        let (code, merger) = (&self.code, self.merger.get_or_insert_default());
        for new in merger.stand_ins.len() as u32..code.locations.len() as u32 {
            let names = code.frames_at(new).iter().map(|frame| frame.name);
            let key = names.chain([code.locations[new as usize].module]).collect();
            merger.stand_ins.push(*merger.by_names.entry(key).or_insert(new));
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
        // Threads pay only when there are whole files to read.
        if new.len() > 16 && new.start == 0 {
            let mapped = |place: &Place| if let Place::Mapped(location) = place { Some(*location) } else { None };
            self.symbolizer.prefetch(tracker, self.places.values[new.clone()].iter().filter_map(mapped));
        }
        for index in new {
            let location = self.name(tracker, self.places.values[index]);
            self.code.locations.push(location);
        }
    }

    fn name(&mut self, tracker: &Tracker, place: Place) -> LocationEntry {
        let (origin, offset) = match place {
            Place::Mapped(location) => (Origin::Tracked(location.module()), location.offset()),
            Place::Interpreted(interpreted) => (Origin::Runtime(interpreted.runtime), 0),
            Place::Foreign(address) => (Origin::Unknown, address),
            Place::Stray | Place::ShortLived | Place::Nowhere => (Origin::Unknown, 0),
        };
        let module = self.module(tracker, origin);
        if place == Place::ShortLived {
            self.code.short_lived = Some(self.code.locations.len() as u32);
        }
        let Code { strings, frames, modules, .. } = &mut self.code;
        let start = frames.len() as u32;
        if let Place::Interpreted(interpreted) = place {
            frames.push(interpreted.frame);
            return LocationEntry { module, offset, symbol_offset: 0, frames: start..start + 1 };
        }
        let symbol =
            if let Place::Mapped(location) = place { self.symbolizer.resolve(tracker, location) } else { None };
        frames.extend(symbol.iter().flat_map(|symbol| symbol.frames()).map(|frame| FrameEntry {
            name: strings.intern(frame.name()),
            file: frame.file().map_or(NONE, |file| strings.intern(file)),
            line: frame.line().unwrap_or(0),
        }));
        if frames.len() as u32 == start {
            let name = match place {
                Place::Stray => UNKNOWN.into(),
                Place::ShortLived => "[short-lived]".into(),
                Place::Nowhere => "[no stack]".into(),
                _ => format!("{}+{offset:#x}", &strings[modules[module as usize].name]),
            };
            frames.push(FrameEntry { name: strings.intern(&name), file: NONE, line: 0 });
        }
        let symbol_offset = symbol.map_or(NONE, |symbol| symbol.offset().min(u64::from(NONE - 1)) as u32);
        LocationEntry { module, offset, symbol_offset, frames: start..frames.len() as u32 }
    }

    fn module(&mut self, tracker: &Tracker, origin: Origin) -> u32 {
        let number = self.modules.intern(origin);
        let Code { strings, modules, .. } = &mut self.code;
        if number as usize == modules.len() {
            let fileless = |name| ModuleEntry { name, path: name, build_id: Box::default(), kernel: false };
            modules.push(match origin {
                Origin::Tracked(id) => {
                    let module = tracker.module(id);
                    ModuleEntry {
                        name: strings.intern(module.name()),
                        path: strings.intern(&String::from_utf8_lossy(module.path())),
                        build_id: module.build_id().unwrap_or_default().into(),
                        kernel: module.kind() == ModuleKind::Kernel,
                    }
                }
                Origin::Runtime(runtime) => fileless(strings.intern(&format!("[{}]", &strings[runtime]))),
                Origin::Unknown => fileless(strings.intern(UNKNOWN)),
            });
        }
        number
    }

    /// The address of a location in its ELF file, if the file can be read.
    pub(crate) fn file_address(&self, tracker: &Tracker, location: u32) -> Option<u64> {
        let Place::Mapped(location) = self.places[location] else { return None };
        tracker.module(location.module()).file_address(location.offset())
    }

    pub(crate) fn notes(&self, tracker: &Tracker) -> Vec<String> {
        self.symbolizer.notes(tracker)
    }
}
