//! Inlined functions and source lines.

mod units;

use super::Frame;
use super::demangle::demangle;
use crate::Module;
use crate::elf::{Bytes, Elf};
use crate::find::{Search, as_path};
use addr2line::{LookupContinuation, LookupResult, SplitDwarfLoad};
use gimli::{DwarfPackage, EndianSlice, RunTimeEndian, SectionId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::Path;
use std::sync::Arc;
use typed_arena::Arena;
use units::Units;

type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

struct Parsed<'a> {
    units: Units<'a>,
    /// Split DWARF that has been gathered in a `.dwp` file.
    package: Option<DwarfPackage<Slice<'a>>>,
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
    files: FxHashSet<Arc<str>>,
}

impl Dwarf {
    pub(super) fn load(module: &Module) -> Option<Self> {
        let elf = module
            .binary()
            .filter(|elf| elf.has_dwarf())
            .or_else(|| module.debug_file().filter(|elf| elf.has_dwarf()))?;
        let search = &*module.search;
        let sections = Sections::try_new(Arena::new(), |arena| {
            let shared = search.shared_debug_file(elf);
            let shared = shared.map(|elf| gimli::Dwarf::load(loader(arena, &elf, search, |id| Some(id.name()))));
            let units = Units::new(loader(arena, elf, search, |id| Some(id.name())), shared.transpose()?)?;
            let package = search.rooted(as_path(&[module.path(), b".dwp"].concat())).find_map(|path| {
                let elf = Elf::open(&path)?;
                DwarfPackage::load(loader(arena, &elf, search, SectionId::dwo_name), Slice::new(&[], elf.endian)).ok()
            });
            Ok::<_, gimli::Error>(Parsed { units, package })
        });
        Some(Self { sections: sections.ok()?, names: FxHashMap::default(), files: FxHashSet::default() })
    }

    /// The frames at a linked address, innermost first. The last is `function`, named as its symbol is.
    pub(super) fn frames(&mut self, module: &Module, address: u64, function: &Arc<str>, inlines: bool) -> Vec<Frame> {
        let Self { sections, names, files } = self;
        let mut frame = |name: Arc<str>, place: Option<addr2line::Location<'_>>| {
            let (file, line) = place.map_or((None, None), |place| (place.file, place.line));
            let file = file.map(|file| {
                files.get(file).cloned().unwrap_or_else(|| {
                    let file = Arc::<str>::from(file);
                    files.insert(Arc::clone(&file));
                    file
                })
            });
            Frame { name, file, line: line.filter(|&line| line != 0) }
        };
        sections.with_dependent_mut(|arena, Parsed { units, package }| {
            let Some(context) = units.context(address) else { return vec![frame(Arc::clone(function), None)] };
            if !inlines {
                return vec![frame(Arc::clone(function), context.find_location(address).ok().flatten())];
            }
            let mut lookup = context.find_frames(address);
            let found = loop {
                match lookup {
                    LookupResult::Output(found) => break found,
                    LookupResult::Load { load, continuation } => {
                        lookup = continuation.resume(split_unit(arena, package.as_ref(), module, &load).map(Arc::new));
                    }
                }
            };
            let mut all = Vec::new();
            if let Ok(mut found) = found {
                all.extend(std::iter::from_fn(|| found.next().ok()?));
            }
            let outermost = all.pop().and_then(|outermost| outermost.location);
            let mut frames = Vec::with_capacity(all.len() + 1);
            for inlined in all {
                let symbol = inlined.function.map_or(&b"[inlined]"[..], |function| function.name.slice());
                let name = names.entry((symbol.as_ptr().addr(), symbol.len())).or_insert_with(|| demangle(symbol));
                frames.push(frame(Arc::clone(name), inlined.location));
            }
            frames.push(frame(Arc::clone(function), outermost));
            frames
        })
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
    let may_map = search.may_map;
    move |id| {
        let is_needed = match id {
            // A package's index is checked against their sizes.
            DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro => elf.section(".debug_cu_index").is_some(),
            DebugNames | DebugTypes => false,
            _ => true,
        };
        let bytes = name(id).filter(|_| is_needed).and_then(|name| elf.load(elf.section(name)?, may_map));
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
        let elf = Elf::open(&path)?;
        let mut dwarf = gimli::Dwarf::load(loader(arena, &elf, &module.search, SectionId::dwo_name)).ok()?;
        dwarf.make_dwo(&load.parent);
        let mut headers = dwarf.units();
        let mut ids = std::iter::from_fn(|| headers.next().ok()?).map(|header| dwarf.unit(header).ok()?.dwo_id);
        ids.any(|id| id == Some(load.dwo_id)).then_some(dwarf)
    })
}
