//! Parsing only the units that are asked about.
//!
//! An `addr2line` context begins by parsing the head of every unit, which for the C library takes longer than all the
//! look-ups after it. So a unit that `.debug_aranges` leads to gets a context of its own, unless it refers to others.

use addr2line::Context;
use gimli::{DebugInfoOffset, Dwarf, EndianSlice, Reader, RunTimeEndian, Section, SectionId};
use rustc_hash::FxHashMap;
use std::ops::Range;

pub(super) type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

pub(super) struct Units<'a> {
    dwarf: Dwarf<Slice<'a>>,
    sections: Vec<(SectionId, Slice<'a>)>,
    /// The code of each unit, by address.
    ranges: Vec<(Range<u64>, usize)>,
    /// Whether code that is not in `ranges` is in no unit.
    lists_all: bool,
    alone: FxHashMap<usize, Option<Context<Slice<'a>>>>,
    together: Option<Option<Context<Slice<'a>>>>,
}

impl<'a> Units<'a> {
    /// `shared` is the supplementary file that `dwz` makes.
    pub(super) fn new(
        mut load: impl FnMut(SectionId) -> gimli::Result<Slice<'a>>,
        shared: Option<Dwarf<Slice<'a>>>,
    ) -> gimli::Result<Self> {
        let mut sections = Vec::new();
        let mut dwarf = Dwarf::load(|id| load(id).inspect(|&section| sections.push((id, section))))?;
        let (mut ranges, mut listed) = (Vec::new(), 0);
        let mut sets = dwarf.debug_aranges.headers();
        while let (None, Ok(Some(set))) = (&shared, sets.next()) {
            let mut entries = set.entries();
            let entries = std::iter::from_fn(|| entries.next().ok()?).map(|entry| entry.range());
            let kept = entries.filter(|range| range.begin != 0 && range.begin < range.end);
            ranges.extend(kept.map(|range| (range.begin..range.end, set.debug_info_offset().0)));
            listed += 1;
        }
        ranges.sort_unstable_by_key(|(range, _)| range.start);
        let mut headers = dwarf.units();
        let lists_all = listed > 0 && std::iter::from_fn(|| headers.next().ok()?).nth(listed).is_none();
        shared.into_iter().for_each(|shared| dwarf.set_sup(shared));
        Ok(Self { dwarf, sections, ranges, lists_all, alone: FxHashMap::default(), together: None })
    }

    /// A context that knows the address, if any unit does.
    pub(super) fn context(&mut self, address: u64) -> Option<&Context<Slice<'a>>> {
        let before = self.ranges[..self.ranges.partition_point(|(range, _)| range.start <= address)].last();
        let unit = before.filter(|(range, _)| range.contains(&address)).map(|&(_, unit)| unit);
        if unit.is_none() && self.lists_all {
            return None;
        }
        let Self { dwarf, sections, alone, together, .. } = self;
        let alone = unit.and_then(|unit| alone.entry(unit).or_insert_with(|| isolate(dwarf, sections, unit)).as_ref());
        alone.or_else(|| {
            let all = || {
                let mut all = assemble(sections, |_| None)?;
                all.sup.clone_from(&dwarf.sup);
                Context::from_dwarf(all).ok()
            };
            together.get_or_insert_with(all).as_ref()
        })
    }
}

fn assemble<'a>(
    sections: &[(SectionId, Slice<'a>)],
    replace: impl Fn(SectionId) -> Option<Slice<'a>>,
) -> Option<Dwarf<Slice<'a>>> {
    let section = |id| replace(id).or_else(|| Some(sections.iter().find(|section| section.0 == id)?.1));
    Dwarf::load(|id| section(id).ok_or(())).ok()
}

fn isolate<'a>(
    dwarf: &Dwarf<Slice<'a>>,
    sections: &[(SectionId, Slice<'a>)],
    offset: usize,
) -> Option<Context<Slice<'a>>> {
    let header = dwarf.debug_info.header_from_offset(DebugInfoOffset(offset)).ok()?;
    let abbreviations = dwarf.abbreviations(&header).ok()?;
    let mut attributes = (1..).map_while(|code| abbreviations.get(code)).flat_map(|kind| kind.attributes());
    if abbreviations.get(1).is_none() || attributes.any(|attribute| attribute.form() == gimli::DW_FORM_ref_addr) {
        return None;
    }
    let mut unit = *dwarf.debug_info.reader();
    unit.skip(offset).and_then(|()| unit.truncate(header.length_including_self())).ok()?;
    let replace = |id| match id {
        SectionId::DebugInfo => Some(unit),
        SectionId::DebugAranges => Some(unit.range_to(..0)),
        _ => None,
    };
    Context::from_dwarf(assemble(sections, replace)?).ok()
}
