//! Inlined functions and source lines.
//!
//! A unit is read when an address first falls in it, and of it only the function and the lines around that address. What
//! has been read can be dropped at any time, so that a binary of any size can be gone through in a few megabytes.

mod declarations;
mod functions;
mod lines;
mod readers;
mod sections;
mod units;

pub(super) use readers::Dwarf;
pub(super) use sections::Sections;

use crate::demangle::demangle;
use crate::elf::Bytes;
use crate::symbol::{Declaration, Frame, Function};
use crate::track::Module;
use declarations::Declared;
use elsa::sync::FrozenVec;
use functions::{Functions, Inlines};
use gimli::{DwarfSections, UnitOffset};
use lines::{Line, Lines};
use rustc_hash::{FxHashMap, FxHashSet};
use sections::Home;
use std::sync::Arc;
use units::{EntryId, Files, Unit, UnitId, Units};

struct Storage {
    sections: Arc<Sections>,
    split_files: FrozenVec<Box<DwarfSections<Bytes>>>,
}

struct Parsed<'a> {
    units: Units<'a>,
    /// By the start of the unit.
    code: FxHashMap<usize, Code<'a>>,
    /// What the lists of functions and of sequences take, and what the rows and inlined calls do.
    list_bytes: usize,
    detail_bytes: usize,
}

/// What has been read of the code of one unit.
struct Code<'a> {
    lines: Option<Lines<'a>>,
    functions: Option<Functions>,
    inlines: FxHashMap<UnitOffset, Inlines>,
}

self_cell::self_cell!(
    struct Cell {
        owner: Storage,
        #[not_covariant]
        dependent: Parsed,
    }
);

/// One thread's reader of the DWARF of one module.
struct Reader {
    cell: Cell,
    /// The start of the unit that was last asked about.
    last_unit: Option<usize>,
    inlined: Inlined,
}

/// The inlined functions that have been named. Each unit may describe the same one again.
#[derive(Default)]
struct Inlined {
    by_origin: FxHashMap<EntryId, Arc<Function>>,
    distinct: FxHashSet<Arc<Function>>,
}

/// The function whose machine code is at an address.
pub(super) enum Outer<'a> {
    Known(Arc<Function>),
    /// What the symbol table says of it, for DWARF to add to.
    New {
        function: Box<Function>,
        symbol: &'a [u8],
    },
}

impl Outer<'_> {
    pub(super) fn into_function(self) -> Arc<Function> {
        match self {
            Self::Known(function) => function,
            Self::New { function, .. } => function.into(),
        }
    }
}

/// What to find the frames of.
pub(super) struct Question<'a> {
    pub(super) module: &'a Module,
    /// A linked address.
    pub(super) address: u64,
    pub(super) outer: Outer<'a>,
    pub(super) inlines: bool,
}

impl Cell {
    fn empty(sections: Arc<Sections>) -> Self {
        Self::new(Storage { sections, split_files: FrozenVec::new() }, |storage| Parsed {
            units: Units::new(&storage.sections, &storage.split_files),
            code: FxHashMap::default(),
            list_bytes: 0,
            detail_bytes: 0,
        })
    }
}

impl Reader {
    fn new(sections: Arc<Sections>) -> Self {
        Self { cell: Cell::empty(sections), last_unit: None, inlined: Inlined::default() }
    }

    fn sections(&self) -> &Arc<Sections> {
        &self.cell.borrow_owner().sections
    }

    fn has_read(&self, unit: usize) -> bool {
        self.cell.with_dependent(|_, parsed| parsed.code.contains_key(&unit))
    }

    /// Drops what has been read, if that is more than so many bytes. It suits a caller who goes through the units one
    /// after the other.
    fn economize(&mut self, next_unit: Option<usize>, budget: usize) {
        let is_same_unit = next_unit == self.last_unit;
        let is_full = self.cell.with_dependent_mut(|_, parsed| {
            if is_same_unit && parsed.detail_bytes > budget {
                parsed.forget_details();
            }
            parsed.units.bytes + parsed.list_bytes + parsed.detail_bytes > budget
        });
        if is_full && !is_same_unit {
            self.cell = Cell::empty(Arc::clone(self.sections()));
        }
    }

    /// `unit` is the start of the one that describes the address.
    fn frames(&mut self, unit: Option<usize>, question: Question, files: &mut Files) -> Vec<Frame> {
        self.last_unit = unit;
        self.cell.with_dependent_mut(|_, parsed| {
            let id = unit.map(|start| UnitId { home: Home::Main, start });
            match id.and_then(|id| parsed.units.get(question.module, id)) {
                Some(unit) => parsed.frames(&unit, question, &mut self.inlined, files),
                None => vec![Frame { function: question.outer.into_function(), file: None, line: None }],
            }
        })
    }
}

impl<'a> Parsed<'a> {
    fn forget_details(&mut self) {
        for code in self.code.values_mut() {
            code.inlines.clear();
            code.lines.iter_mut().for_each(Lines::forget_rows);
        }
        self.detail_bytes = 0;
    }

    fn frames(&mut self, unit: &Unit<'a>, question: Question, inlined: &mut Inlined, files: &mut Files) -> Vec<Frame> {
        let Self { units, code, list_bytes, detail_bytes } = self;
        let Question { module, address, mut outer, inlines } = question;
        let code = code.entry(unit.id.start).or_insert_with(|| {
            let lines = unit.line_program().and_then(Lines::read);
            *list_bytes += lines.as_ref().map_or(0, Lines::bytes);
            Code { lines, functions: None, inlines: FxHashMap::default() }
        });
        let mut place = Place::of(code.lines.as_mut().and_then(|lines| lines.at(address, detail_bytes)), unit, files);
        if !inlines {
            return vec![place.frame(outer.into_function())];
        }

        let functions = code.functions.get_or_insert_with(|| {
            let functions = Functions::read(unit.entries());
            *list_bytes += functions.bytes();
            functions
        });
        let entry = functions.at(address);
        let mut frames = Vec::new();
        if let Some(entry) = entry {
            let body = code.inlines.entry(entry).or_insert_with(|| {
                let body = Inlines::read(unit.entries(), entry).unwrap_or_default();
                *detail_bytes += body.bytes();
                body
            });
            let mut next = body.innermost(address);
            while let Some(call) = next.map(|call| &mut body.calls[call as usize]) {
                let name = || inlined.name(module, units, files, unit, call.entry, &place);
                let function = Arc::clone(call.function.get_or_insert_with(name));
                frames.push(place.frame(function));
                place = Place::of(Some(call.site), unit, files);
                next = call.caller;
            }
        }
        // Of folded code, DWARF may describe any of the functions.
        if let Outer::New { function, symbol } = &mut outer
            && function.folded.is_empty()
        {
            let declared = entry.map(|offset| Declared::read(module, units, files, EntryId { unit: unit.id, offset }));
            declared.unwrap_or_default().complete(&mut function.declaration, symbol, place.file.as_ref());
        }
        frames.push(place.frame(outer.into_function()));
        frames
    }
}

impl Inlined {
    /// The function that the entry of an inlined call is a copy of.
    fn name<'a>(
        &mut self,
        module: &Module,
        units: &mut Units<'a>,
        files: &mut Files,
        unit: &Unit<'a>,
        call: UnitOffset,
        running: &Place,
    ) -> Arc<Function> {
        let origin = unit.entries().entry(call).ok().and_then(|call| call.attr_value(gimli::DW_AT_abstract_origin));
        let entry = origin.and_then(|origin| units.target(unit, origin));
        let entry = entry.unwrap_or(EntryId { unit: unit.id, offset: call });
        let function = self.by_origin.entry(entry).or_insert_with(|| {
            let declared = Declared::read(module, units, files, entry);
            let symbol = declared.symbol.unwrap_or(b"[inlined]");
            let mut declaration = Declaration::of_symbol(symbol, demangle(symbol));
            declared.complete(&mut declaration, symbol, running.file.as_ref());
            let function = Function::inlined(declaration);
            self.distinct.get(&function).cloned().unwrap_or_else(|| {
                let function = Arc::new(function);
                self.distinct.insert(Arc::clone(&function));
                function
            })
        });
        Arc::clone(function)
    }
}

/// A line, with its file by name.
struct Place {
    file: Option<Arc<str>>,
    line: Option<u32>,
}

impl Place {
    fn of(line: Option<Line>, unit: &Unit, files: &mut Files) -> Self {
        let file = line.and_then(|line| unit.path(line.file.into(), files));
        Self { file, line: line.map(|line| line.line).filter(|&line| line != 0) }
    }

    fn frame(self, function: Arc<Function>) -> Frame {
        Frame { function, file: self.file, line: self.line }
    }
}
