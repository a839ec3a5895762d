//! A module's DWARF sections, and which unit describes each address. Threads share them.

use crate::elf::{Bytes, Elf, MapPolicy};
use crate::files::as_path;
use crate::track::Module;
use gimli::{DwarfPackage, DwarfPackageSections, DwarfSections, EndianSlice, RunTimeEndian, SectionId, UnitType};
use rustc_hash::FxHashSet;
use std::ops::Range;
use std::sync::OnceLock;

pub(super) type Slice<'a> = EndianSlice<'a, RunTimeEndian>;
pub(super) type Parser<'a> = gimli::Dwarf<Slice<'a>>;

/// A unit may claim the code of so many others that lies between its own functions.
const NEIGHBOURS: usize = 8;

/// The file that a unit is in.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Home {
    Main,
    /// The file that `dwz` makes.
    Shared,
}

/// Code that a unit of the main file describes.
struct UnitRange {
    code: Range<u64>,
    unit: usize,
}

pub(in crate::symbols) struct Sections {
    endian: RunTimeEndian,
    main: DwarfSections<Bytes>,
    shared: Option<DwarfSections<Bytes>>,
    /// Split DWARF that has been gathered in a `.dwp` file.
    package: Option<DwarfPackageSections<Bytes>>,
    /// From `.debug_aranges`, by address.
    listed: Vec<UnitRange>,
    listed_units: FxHashSet<usize>,
    /// From the heads of the units that are not listed there, as clang's are not.
    unlisted: OnceLock<Vec<UnitRange>>,
    /// Where the units of each home start.
    starts: [OnceLock<Vec<usize>>; 2],
}

impl Sections {
    pub(super) fn load(module: &Module) -> Option<Self> {
        let with_dwarf = |elf: &&Elf| elf.has_dwarf();
        let elf = module.binary().filter(with_dwarf).or_else(|| module.debug_file().filter(with_dwarf))?;
        let (search, access) = (&*module.search, module.debug_access());
        let load = |elf: &Elf| DwarfSections::load(loader(elf, search.map_policy, |id| Some(id.name()))).ok();
        let package = search.rooted(as_path(&[module.path(), b".dwp"].concat())).find_map(|path| {
            let elf = search.open_named(&path, &access)?;
            DwarfPackageSections::load(loader(&elf, search.map_policy, SectionId::dwo_name)).ok()
        });
        let mut sections = Self {
            endian: elf.endian,
            main: load(elf)?,
            shared: search.shared_debug_file(elf, &access).as_ref().and_then(load),
            package,
            listed: Vec::new(),
            listed_units: FxHashSet::default(),
            unlisted: OnceLock::new(),
            starts: Default::default(),
        };
        sections.read_list();
        Some(sections)
    }

    fn read_list(&mut self) {
        let parser = self.main.borrow(|bytes| Slice::new(bytes, self.endian));
        let mut sets = parser.debug_aranges.headers();
        while let Ok(Some(set)) = sets.next() {
            let unit = set.debug_info_offset().0;
            let mut entries = set.entries();
            // An entry that cannot be read is passed over, unless it is the end of the set.
            let entries = std::iter::from_fn(|| entries.next().transpose()).flatten();
            self.listed.extend(entries.filter_map(|entry| code(entry.range())).map(|code| UnitRange { code, unit }));
            self.listed_units.insert(unit);
        }
        self.listed.sort_unstable_by_key(|range| (range.code.start, range.unit));
    }

    fn read_unlisted(&self) -> Vec<UnitRange> {
        let (parser, mut all) = (self.parser(), Vec::new());
        let mut headers = parser.units();
        while let Ok(Some(header)) = headers.next() {
            let unit = header.offset().0;
            let may_have_code = matches!(header.type_(), UnitType::Compilation | UnitType::Skeleton(_));
            if may_have_code
                && !self.listed_units.contains(&unit)
                && let Ok(ranges) = parser.unit(header).and_then(|head| parser.unit_ranges(&head))
            {
                all.extend(all_code(ranges).map(|code| UnitRange { code, unit }));
            }
        }
        all.sort_unstable_by_key(|range| (range.code.start, range.unit));
        all
    }

    pub(super) fn slice<'a>(&self, bytes: &'a [u8]) -> Slice<'a> {
        Slice::new(bytes, self.endian)
    }

    pub(super) fn parser(&self) -> Parser<'_> {
        self.main.borrow_with_sup(self.shared.as_ref(), |bytes| self.slice(bytes))
    }

    pub(super) fn package(&self) -> Option<DwarfPackage<Slice<'_>>> {
        self.package.as_ref()?.borrow(|bytes| self.slice(bytes), self.slice(&[])).ok()
    }

    /// The start of the unit that describes a linked address.
    pub(in crate::symbols) fn unit_at(&self, address: u64) -> Option<usize> {
        let among = |ranges: &[UnitRange]| {
            let before = &ranges[..ranges.partition_point(|range| range.code.start <= address)];
            before.iter().rev().take(NEIGHBOURS).find(|range| range.code.contains(&address)).map(|range| range.unit)
        };
        among(&self.listed).or_else(|| among(self.unlisted.get_or_init(|| self.read_unlisted())))
    }

    /// The start of the unit that an offset is in. `parser` is that of the home.
    pub(super) fn unit_around(&self, home: Home, parser: &Parser, offset: usize) -> Option<usize> {
        let starts = self.starts[home as usize].get_or_init(|| {
            let mut headers = parser.units();
            std::iter::from_fn(|| headers.next().ok()?).map(|header| header.offset().0).collect()
        });
        starts[..starts.partition_point(|&start| start <= offset)].last().copied()
    }
}

/// The linker leaves what it has dropped at address 0.
pub(super) fn code(range: gimli::Range) -> Option<Range<u64>> {
    (range.begin != 0 && range.begin < range.end).then_some(range.begin..range.end)
}

pub(super) fn all_code(mut ranges: gimli::RangeIter<Slice>) -> impl Iterator<Item = Range<u64>> {
    std::iter::from_fn(move || ranges.next().ok()?).filter_map(code)
}

/// Reads sections for gimli, leaving out those that say where variables are.
pub(super) fn loader(
    elf: &Elf,
    policy: MapPolicy,
    name: fn(SectionId) -> Option<&'static str>,
) -> impl FnMut(SectionId) -> gimli::Result<Bytes> {
    use SectionId::{DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugNames, DebugTypes};
    move |id| {
        let is_needed = match id {
            // A package's index is checked against their sizes.
            DebugLoc | DebugLocLists | DebugMacinfo | DebugMacro => elf.section(".debug_cu_index").is_some(),
            DebugNames | DebugTypes => false,
            _ => true,
        };
        Ok(name(id).filter(|_| is_needed).and_then(|name| elf.load(elf.section(name)?, policy)).unwrap_or_default())
    }
}
