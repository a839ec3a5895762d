//! The heads of the units that have been asked about, and the references between their entries.

use super::sections::{Home, Parser, Sections, Slice, loader};
use crate::carried::Digest;
use crate::elf::Bytes;
use crate::files::as_path;
use crate::track::Module;
use elsa::sync::FrozenVec;
use gimli::{AttributeValue, DebugInfoOffset, DwarfPackage, DwarfSections, SectionId, UnitOffset, UnitRef};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// About what the abbreviations of a unit take in memory, and each file that it lists.
const HEAD_BYTES: usize = 16 << 10;
const FILE_BYTES: usize = 256;

/// The source files that have been met, each with the MD5 that DWARF 5 may have for it.
#[derive(Default)]
pub(super) struct Files(FxHashMap<Arc<str>, Option<Digest>>);

impl Files {
    fn intern(&mut self, path: &str, digest: Option<Digest>) -> Arc<str> {
        let path = self.0.get_key_value(path).map_or_else(|| path.into(), |(known, _)| Arc::clone(known));
        let known = self.0.entry(Arc::clone(&path)).or_default();
        *known = known.or(digest);
        path
    }

    pub(super) fn digest(&self, path: &str) -> Option<Digest> {
        *self.0.get(path)?
    }

    pub(super) fn merge(&mut self, other: Self) {
        for (path, digest) in other.0 {
            self.intern(&path, digest);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct UnitId {
    pub(super) home: Home,
    pub(super) start: usize,
}

/// Names an entry.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct EntryId {
    pub(super) unit: UnitId,
    pub(super) offset: UnitOffset,
}

struct Head<'a> {
    parser: Arc<Parser<'a>>,
    unit: gimli::Unit<Slice<'a>>,
}

pub(super) struct Unit<'a> {
    pub(super) id: UnitId,
    own: Head<'a>,
    /// The body of a unit that was compiled with `-gsplit-dwarf`. Its lines stay with the skeleton.
    split: Option<Head<'a>>,
    /// By their numbers in the table of lines.
    paths: Box<[OnceLock<Option<Arc<str>>>]>,
}

impl<'a> Unit<'a> {
    pub(super) fn entries(&self) -> UnitRef<'_, Slice<'a>> {
        let Head { parser, unit } = self.split.as_ref().unwrap_or(&self.own);
        unit.unit_ref(parser)
    }

    pub(super) fn line_program(&self) -> Option<&gimli::IncompleteLineProgram<Slice<'a>>> {
        self.own.unit.line_program.as_ref()
    }

    pub(super) fn path(&self, number: u64, files: &mut Files) -> Option<Arc<str>> {
        let slot = self.paths.get(usize::try_from(number).ok()?)?;
        slot.get_or_init(|| self.read_path(number, files)).clone()
    }

    fn read_path(&self, number: u64, files: &mut Files) -> Option<Arc<str>> {
        let unit = self.own.unit.unit_ref(&self.own.parser);
        let header = self.line_program()?.header();
        // Before DWARF 5, the number 0 stands for no file.
        let file = header.file(number).filter(|_| number > 0 || header.version() >= 5)?;
        let folder = file.directory(header).filter(|_| file.directory_index() != 0);
        let parts = [
            unit.comp_dir,
            folder.and_then(|folder| unit.attr_string(folder).ok()),
            Some(unit.attr_string(file.path_name()).ok()?),
        ];
        let path: PathBuf = parts.iter().flatten().map(|part| as_path(part.slice())).collect();
        let digest = Some(*file.md5()).filter(|digest| header.file_has_md5() && *digest != Digest::default());
        Some(files.intern(&path.to_string_lossy(), digest))
    }
}

pub(super) struct Units<'a> {
    sections: &'a Sections,
    /// Keeps the sections of `.dwo` files.
    split_files: &'a FrozenVec<Box<DwarfSections<Bytes>>>,
    main: Arc<Parser<'a>>,
    package: Option<DwarfPackage<Slice<'a>>>,
    known: FxHashMap<UnitId, Option<Arc<Unit<'a>>>>,
    /// About how many bytes those take.
    pub(super) bytes: usize,
}

impl<'a> Units<'a> {
    pub(super) fn new(sections: &'a Sections, split_files: &'a FrozenVec<Box<DwarfSections<Bytes>>>) -> Self {
        let (main, package) = (sections.parser().into(), sections.package());
        Self { sections, split_files, main, package, known: FxHashMap::default(), bytes: 0 }
    }

    fn parser(&self, home: Home) -> Option<&Arc<Parser<'a>>> {
        match home {
            Home::Main => Some(&self.main),
            Home::Shared => self.main.sup.as_ref(),
        }
    }

    pub(super) fn get(&mut self, module: &Module, id: UnitId) -> Option<Arc<Unit<'a>>> {
        if let Some(known) = self.known.get(&id) {
            return known.clone();
        }
        let unit = self.read(module, id).map(Arc::new);
        self.known.insert(id, unit.clone());
        unit
    }

    fn read(&mut self, module: &Module, id: UnitId) -> Option<Unit<'a>> {
        let parser = Arc::clone(self.parser(id.home)?);
        let unit = parser.unit(parser.debug_info.header_from_offset(DebugInfoOffset(id.start)).ok()?).ok()?;
        let files = unit.line_program.as_ref().map_or(0, |program| program.header().file_names().len() + 1);
        let own = Head { parser, unit };
        let split = self.read_split(module, &own);
        self.bytes += HEAD_BYTES + files * FILE_BYTES + split.as_ref().map_or(0, |it| it.unit.header.unit_length());
        Some(Unit { id, own, split, paths: (0..files).map(|_| OnceLock::new()).collect() })
    }

    /// From the package, or from the unit's own `.dwo` file.
    fn read_split(&self, module: &Module, skeleton: &Head<'a>) -> Option<Head<'a>> {
        let Head { parser: parent, unit: skeleton } = skeleton;
        let id = skeleton.dwo_id?;
        let body_in = |parser: Parser<'a>| {
            let mut headers = parser.units();
            let mut units = std::iter::from_fn(|| headers.next().ok()?).filter_map(|header| parser.unit(header).ok());
            let mut unit = units.find(|unit| unit.dwo_id == Some(id))?;
            unit.copy_relocated_attributes(skeleton);
            Some(Head { parser: parser.into(), unit })
        };
        if let Some(packed) = self.package.as_ref().and_then(|package| package.find_cu(id, parent).ok()?) {
            return body_in(packed);
        }
        let name = parent.attr_string(skeleton, skeleton.dwo_name().ok()??).ok()?;
        let stated = as_path(skeleton.comp_dir.map_or(&[], |folder| folder.slice())).join(as_path(name.slice()));
        let beside = as_path(module.path()).parent().unwrap_or(Path::new("/")).join(stated.file_name()?);
        let search = &*module.search;
        search.rooted(&stated).chain(search.rooted(&beside)).find_map(|path| {
            let elf = search.open_named(&path, &module.debug_access())?;
            let sections = DwarfSections::load(loader(&elf, search.map_policy, SectionId::dwo_name)).ok()?;
            let sections = self.split_files.push_get(Box::new(sections));
            let mut parser = sections.borrow(|bytes| self.sections.slice(bytes));
            parser.make_dwo(parent);
            body_in(parser)
        })
    }

    /// The entry that an attribute of one in `unit` refers to. That is in another unit after link-time optimization or
    /// `dwz`.
    pub(super) fn target(&self, unit: &Unit<'a>, reference: AttributeValue<Slice<'a>>) -> Option<EntryId> {
        let (home, offset) = match reference {
            AttributeValue::UnitRef(offset) => return Some(EntryId { unit: unit.id, offset }),
            AttributeValue::DebugInfoRef(offset) if unit.split.is_some() => {
                return Some(EntryId { unit: unit.id, offset: offset.to_unit_offset(&unit.entries().header)? });
            }
            AttributeValue::DebugInfoRef(offset) => (unit.id.home, offset.0),
            AttributeValue::DebugInfoRefSup(offset) => (Home::Shared, offset.0),
            _ => return None,
        };
        let start = self.sections.unit_around(home, self.parser(home)?, offset)?;
        Some(EntryId { unit: UnitId { home, start }, offset: UnitOffset(offset - start) })
    }
}
