//! Inlined functions and source lines.

mod declarations;
mod units;

use crate::carried::Digest;
use crate::demangle::demangle;
use crate::elf::{Bytes, Elf};
use crate::files::as_path;
use crate::find::Search;
use crate::symbol::{Declaration, Frame, Function};
use crate::track::Module;
use addr2line::{LookupContinuation, LookupResult, SplitDwarfLoad};
use declarations::{Declarations, Entry, Origin, source_path};
use gimli::{DwarfPackage, SectionId};
use rustc_hash::FxHashMap;
use std::path::Path;
use std::sync::Arc;
use typed_arena::Arena;
use units::{Slice, Units};

struct Parsed<'a> {
    units: Units<'a>,
    /// Split DWARF that has been gathered in a `.dwp` file.
    package: Option<DwarfPackage<Slice<'a>>>,
    declarations: Declarations<'a>,
}

self_cell::self_cell!(
    struct Sections {
        owner: Arena<Bytes>,
        #[not_covariant]
        dependent: Parsed,
    }
);

/// The DWARF of one module. Units are parsed when an address first falls in them.
pub(super) struct Dwarf {
    sections: Sections,
    /// By the address and length of the mangled name, which lives as long as this does.
    names: FxHashMap<(usize, usize), Arc<str>>,
    inlined: FxHashMap<Origin, Arc<Function>>,
    files: Files,
}

/// The source files that have been met, each with an address whose unit lists it.
#[derive(Default)]
struct Files(FxHashMap<Arc<str>, u64>);

impl Files {
    fn intern(&mut self, path: &str, address: u64) -> Arc<str> {
        if let Some((known, _)) = self.0.get_key_value(path) {
            return Arc::clone(known);
        }
        let path = Arc::<str>::from(path);
        self.0.insert(Arc::clone(&path), address);
        path
    }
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

impl Dwarf {
    pub(super) fn load(module: &Module) -> Option<Self> {
        let elf = module
            .binary()
            .filter(|elf| elf.has_dwarf())
            .or_else(|| module.debug_file().filter(|elf| elf.has_dwarf()))?;
        let search = &*module.search;
        let access = module.debug_access();
        let sections = Sections::try_new(Arena::new(), |arena| {
            let shared = search.shared_debug_file(elf, &access);
            let shared = shared.map(|elf| gimli::Dwarf::load(loader(arena, &elf, search, |id| Some(id.name()))));
            let units = Units::new(loader(arena, elf, search, |id| Some(id.name())), shared.transpose()?)?;
            let package = search.rooted(as_path(&[module.path(), b".dwp"].concat())).find_map(|path| {
                let elf = search.open_named(&path, &access)?;
                DwarfPackage::load(loader(arena, &elf, search, SectionId::dwo_name), Slice::new(&[], elf.endian)).ok()
            });
            Ok::<_, gimli::Error>(Parsed { units, package, declarations: Declarations::default() })
        });
        Some(Self {
            sections: sections.ok()?,
            names: FxHashMap::default(),
            inlined: FxHashMap::default(),
            files: Files::default(),
        })
    }

    /// The frames at a linked address, innermost first. The last is `outer`, named as its symbol is.
    pub(super) fn frames(&mut self, module: &Module, address: u64, mut outer: Outer<'_>, inlines: bool) -> Vec<Frame> {
        let Self { sections, names, inlined, files } = self;
        sections.with_dependent_mut(|arena, Parsed { units, package, declarations }| {
            let Some(context) = units.context(address) else {
                return vec![frame(outer.into_function(), None, address, files)];
            };
            if !inlines {
                return vec![frame(
                    outer.into_function(),
                    context.find_location(address).ok().flatten(),
                    address,
                    files,
                )];
            }
            let load = |load: &SplitDwarfLoad<_>| split_unit(arena, package.as_ref(), module, load);
            let mut all = Vec::new();
            if let Ok(mut found) = finish(context.find_frames(address), load) {
                all.extend(std::iter::from_fn(|| found.next().ok()?));
            }
            let needs_unit = all.len() > 1 || matches!(outer, Outer::New { .. });
            let unit = needs_unit.then(|| finish(context.find_dwarf_and_unit(address), load)).flatten();
            let entry_of = |found: &addr2line::Frame<'_, _>| Some(Entry { unit: unit?, offset: found.dw_die_offset? });
            let mut declare =
                |declaration: &mut Declaration, symbol: &[u8], found: &addr2line::Frame<'_, _>, files: &mut Files| {
                    let declared = entry_of(found).map(|entry| declarations.read(entry)).unwrap_or_default();
                    declared.add_generic_arguments(declaration, symbol);
                    let file = declared.file.as_deref().or(found.location.as_ref().and_then(|place| place.file));
                    if let Some(file) = file {
                        declaration.file = Some(files.intern(file, address));
                        declaration.line = declared.line;
                    }
                };

            let outermost = all.pop();
            // Of folded code, DWARF may describe any of the functions.
            if let (Outer::New { function, symbol }, Some(found)) = (&mut outer, &outermost)
                && function.folded.is_empty()
            {
                declare(&mut function.declaration, symbol, found, files);
            }
            let mut frames = Vec::with_capacity(all.len() + 1);
            for found in all {
                let origin = entry_of(&found).and_then(Entry::origin);
                let function = origin.and_then(|origin| inlined.get(&origin).cloned()).unwrap_or_else(|| {
                    let symbol = found.function.as_ref().map_or(&b"[inlined]"[..], |function| function.name.slice());
                    let name = names.entry((symbol.as_ptr().addr(), symbol.len())).or_insert_with(|| demangle(symbol));
                    let mut declaration = Declaration::of_symbol(symbol, Arc::clone(name));
                    declare(&mut declaration, symbol, &found, files);
                    let function = Arc::new(Function::inlined(declaration));
                    inlined.extend(origin.map(|origin| (origin, Arc::clone(&function))));
                    function
                });
                frames.push(frame(function, found.location, address, files));
            }
            frames.push(frame(outer.into_function(), outermost.and_then(|found| found.location), address, files));
            frames
        })
    }

    /// The MD5 that DWARF 5 may have for a file that one of the frames so far has named.
    pub(super) fn digest(&mut self, module: &Module, path: &str) -> Option<Digest> {
        let address = *self.files.0.get(path)?;
        self.sections.with_dependent_mut(|arena, Parsed { units, package, .. }| {
            let lookup = units.context(address)?.find_dwarf_and_unit(address);
            let unit = finish(lookup, |load| split_unit(arena, package.as_ref(), module, load))?;
            let header = Some(unit.line_program.as_ref()?.header()).filter(|header| header.file_has_md5())?;
            let file = header.file_names().iter().find(|file| source_path(unit, file).as_deref() == Some(path))?;
            Some(*file.md5()).filter(|digest| *digest != Digest::default())
        })
    }
}

fn frame(function: Arc<Function>, place: Option<addr2line::Location<'_>>, address: u64, files: &mut Files) -> Frame {
    let file = place.as_ref().and_then(|place| place.file).map(|file| files.intern(file, address));
    Frame { function, file, line: place.and_then(|place| place.line).filter(|&line| line != 0) }
}

/// Completes a look-up, loading the split units that it asks for.
fn finish<'a, L: LookupContinuation<Buf = Slice<'a>>>(
    mut lookup: LookupResult<L>,
    load_unit: impl Fn(&SplitDwarfLoad<Slice<'a>>) -> Option<gimli::Dwarf<Slice<'a>>>,
) -> L::Output {
    loop {
        match lookup {
            LookupResult::Output(found) => return found,
            LookupResult::Load { load, continuation } => lookup = continuation.resume(load_unit(&load).map(Arc::new)),
        }
    }
}

/// Reads sections for gimli, leaving out those that say where variables are.
fn loader<'a, 'e>(
    arena: &'a Arena<Bytes>,
    elf: &'e Elf,
    search: &Search,
    name: fn(SectionId) -> Option<&'static str>,
) -> impl FnMut(SectionId) -> gimli::Result<Slice<'a>> + use<'a, 'e> {
    use SectionId::{DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugNames, DebugTypes};
    let policy = search.map_policy;
    move |id| {
        let is_needed = match id {
            // A package's index is checked against their sizes.
            DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro => elf.section(".debug_cu_index").is_some(),
            DebugNames | DebugTypes => false,
            _ => true,
        };
        let bytes = name(id).filter(|_| is_needed).and_then(|name| elf.load(elf.section(name)?, policy));
        Ok(Slice::new(bytes.map_or(&[], |bytes| &arena.alloc(bytes)[..]), elf.endian))
    }
}

/// The body of a unit that was compiled with `-gsplit-dwarf`: from the package, or from its own `.dwo` file.
fn split_unit<'a>(
    arena: &'a Arena<Bytes>,
    package: Option<&DwarfPackage<Slice<'a>>>,
    module: &Module,
    load: &SplitDwarfLoad<Slice<'a>>,
) -> Option<gimli::Dwarf<Slice<'a>>> {
    if let Some(unit) = package.and_then(|package| package.find_cu(load.dwo_id, &load.parent).ok()?) {
        return Some(unit);
    }
    let stated = as_path(load.comp_dir.map_or(&[], |folder| folder.slice())).join(as_path(load.path?.slice()));
    let beside = as_path(module.path()).parent().unwrap_or(Path::new("/")).join(stated.file_name()?);
    module.search.rooted(&stated).chain(module.search.rooted(&beside)).find_map(|path| {
        let elf = module.search.open_named(&path, &module.debug_access())?;
        let mut dwarf = gimli::Dwarf::load(loader(arena, &elf, &module.search, SectionId::dwo_name)).ok()?;
        dwarf.make_dwo(&load.parent);
        let mut headers = dwarf.units();
        let mut ids = std::iter::from_fn(|| headers.next().ok()?).map(|header| dwarf.unit(header).ok()?.dwo_id);
        ids.any(|id| id == Some(load.dwo_id)).then_some(dwarf)
    })
}
