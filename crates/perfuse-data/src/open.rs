//! Reads the header of a file or of a pipe stream.

use std::ops::Range;

use perfuse_records::doubt::{Doubt, Kind};
use perfuse_records::{ByteOrder, Layout, RecordType};
use perfuse_sys::{PERF_ATTR_SIZE_VER0, perf_event_attr};

use crate::codec::{FILE_HEADER, Input, Section, text};
use crate::features::read::{Draft, build_id};
use crate::outer::{self, Outer};
use crate::pipe::{AnnexPieces, HEADER as PIPE_HEADER, UPDATE_NAME};
use crate::storage::{Part, Storage};
use crate::{Error, ErrorKind, Event, Header, Origin, additions, features, sniff};

/// The header of the first files, which had no features.
const OLD_FILE_HEADER: u64 = 72;
const MAX_EVENTS: usize = 1 << 16;
/// The size of an entry in the oldest table of names.
const EVENT_TYPE_SIZE: usize = 72;

pub(crate) struct Opened {
    pub(crate) header: Header,
    /// Doubts about the file.
    pub(crate) doubts: Vec<Doubt>,
    pub(crate) records: Part,
}

pub(crate) fn read(storage: Storage) -> Result<Opened, Error> {
    let start = storage.section(0, storage.size().min(sniff::ENOUGH as u64))?.unwrap_or_default();
    let order = sniff::byte_order(&start)?;
    let mut draft = Draft::new(order);
    let mut at = Input::new(&start[8..], order);
    let size = at.u64().ok_or_else(cut_header)?;
    let records = match size {
        PIPE_HEADER => PIPE_HEADER..storage.size(),
        OLD_FILE_HEADER | FILE_HEADER.. => {
            let table = Table::read(&mut at, size).ok_or_else(cut_header)?;
            let unread = storage.size().saturating_mul(2);
            Sections { storage: &storage, draft: &mut draft, unread, seen: Vec::new() }.read(&table)?
        }
        _ => return Err(Error::damaged(&format!("its header claims a size of {size} bytes"))),
    };
    let part = Part { storage, start: records.start, end: records.end };
    header_records(&part, size == PIPE_HEADER, &mut draft)?;
    if draft.header.events.is_empty() {
        return Err(Error::damaged("it describes no event"));
    }
    let (header, doubts) = draft.finish();
    Ok(Opened { header, doubts, records: part })
}

fn cut_header() -> Error {
    Error::damaged("it ends inside its header")
}

/// The fixed header of a file.
struct Table {
    attr_size: u64,
    attrs: Section,
    data: Section,
    event_types: Section,
    features: Vec<u8>,
}

impl Table {
    fn read(at: &mut Input<'_>, size: u64) -> Option<Self> {
        let attr_size = at.u64()?;
        let attrs = at.section()?;
        let data = at.section()?;
        let event_types = at.section()?;
        let mut words = if size == OLD_FILE_HEADER { [0; 4] } else { [at.u64()?, at.u64()?, at.u64()?, at.u64()?] };
        // The bitmap is made of C longs, so a 32-bit big-endian machine has the halves of each word the other way round.
        // Every recorder writes the architecture, which shows whether that is so.
        let arch = 1 << features::ARCH;
        if at.order == ByteOrder::Big && words[0] & arch == 0 && words[0] >> 32 & arch != 0 {
            words = words.map(|word| word.rotate_left(32));
        }
        let features = (0..=u8::MAX).filter(|&bit| words[usize::from(bit / 64)] >> (bit % 64) & 1 != 0).collect();
        Some(Self { attr_size, attrs, data, event_types, features })
    }
}

/// What our writer puts right after the fixed header.
#[derive(Default)]
struct Preface {
    /// Where a finished file has its annex, from version 2 on.
    annex: Option<Section>,
    /// The features as they were at the start: each a number and a block.
    features: Vec<u8>,
}

struct Sections<'a> {
    storage: &'a Storage,
    draft: &'a mut Draft,
    /// How many more bytes may be read, so that overlapping sections cannot multiply a small file.
    unread: u64,
    /// The features that have been read.
    seen: Vec<u8>,
}

impl Sections<'_> {
    fn get(&mut self, Section { offset, size }: Section) -> Result<Option<Vec<u8>>, Error> {
        let Some(unread) = self.unread.checked_sub(size) else { return Ok(None) };
        let bytes = self.storage.section(offset, size)?;
        if bytes.is_some() {
            self.unread = unread;
        }
        Ok(bytes)
    }

    /// Gives the place of the records.
    fn read(&mut self, table: &Table) -> Result<Range<u64>, Error> {
        self.attrs(table)?;
        for entry in self.get(table.event_types)?.unwrap_or_default().chunks_exact(EVENT_TYPE_SIZE) {
            self.draft.event_type(entry);
        }
        let file_size = self.storage.size();
        let start = table.data.offset;
        let end = table.data.end();
        if start < OLD_FILE_HEADER {
            return Err(Error::damaged("its records would start inside its header"));
        }
        let preface = self.preface()?;
        // perf fills in the size of the records last of all. Our writer keeps that current, and sets the features last.
        let unfinished = match preface {
            Some(_) => table.features.is_empty(),
            None => table.data.size == 0 && !self.starts_feature_table(start, table.features.len())?,
        };
        let preface = preface.unwrap_or_default();
        if unfinished {
            self.draft.doubt(Doubt::new(Kind::UNFINISHED));
        } else if end > file_size {
            let missing = format!("the last {} bytes of its records and its build ids are missing", end - file_size);
            self.draft.doubt(Doubt::new(Kind::CUT_SHORT).detail(missing));
        } else {
            self.features(end, &table.features)?;
            if let Some(annex) = preface.annex {
                let data = self.get(annex)?;
                self.draft.annex(&data.unwrap_or_default());
            }
        }
        if self.draft.has_annex {
            self.draft.header.origin = Origin::Finished;
            self.seen.push(additions::ANNEX);
        } else if !preface.features.is_empty() {
            self.draft.header.origin = Origin::Unfinished;
        }
        if unfinished || table.features.iter().any(|number| !self.seen.contains(number)) || !self.draft.has_annex {
            self.fall_back(&preface.features);
        }
        Ok(start.min(file_size)..if unfinished { file_size } else { end.min(file_size) })
    }

    fn attrs(&mut self, table: &Table) -> Result<(), Error> {
        let order = self.draft.header.byte_order;
        // Each entry is the attributes and then the section that lists the event's ids.
        let entry_size =
            usize::try_from(table.attr_size).ok().filter(|&size| size >= PERF_ATTR_SIZE_VER0 as usize + 16);
        let entry_size = entry_size.ok_or_else(|| Error::damaged("the size of its event attributes is impossible"))?;
        for entry in self.get(table.attrs)?.ok_or_else(cut_header)?.chunks_exact(entry_size) {
            let (attr, ids) = entry.split_at(entry_size - 16);
            let ids = self.get(Input::new(ids, order).section().unwrap_or_default())?;
            if ids.is_none() {
                self.draft.doubt(Doubt::new(Kind::MISSING_IDS));
            }
            add_event(self.draft, attr, &ids.unwrap_or_default())?;
        }
        Ok(())
    }

    /// Whether a table of `count` feature sections is at `offset`, as it is in a finished file without records.
    fn starts_feature_table(&mut self, offset: u64, count: usize) -> Result<bool, Error> {
        let Some(first) = self.get(Section { offset, size: 8 })? else { return Ok(count == 0) };
        let first = Input::new(&first, self.draft.header.byte_order).u64().unwrap_or(0);
        Ok(count != 0 && (offset..=self.storage.size()).contains(&first))
    }

    /// Reads the feature sections, whose table is at `offset`.
    fn features(&mut self, offset: u64, numbers: &[u8]) -> Result<(), Error> {
        let table = self.get(Section { offset, size: Section::SIZE * numbers.len() as u64 })?.unwrap_or_default();
        let mut at = Input::new(&table, self.draft.header.byte_order);
        for &number in numbers {
            match at.section().map(|section| self.get(section)).transpose()?.flatten() {
                Some(data) => {
                    self.draft.feature(number, &data);
                    self.seen.push(number);
                }
                None => self.draft.doubt(Doubt::new(Kind::DAMAGED_HEADER).detail("a part of the header")),
            }
        }
        Ok(())
    }

    fn preface(&mut self) -> Result<Option<Preface>, Error> {
        // Room for the fields before the features. Any file with an event is longer.
        let fields = Section { offset: FILE_HEADER, size: 36 };
        let bytes = self.get(fields)?.unwrap_or_default();
        let Some(rest) = bytes.strip_prefix(additions::PREFACE_MAGIC) else { return Ok(None) };
        let mut at = Input::new(rest, self.draft.header.byte_order);
        let annex = match at.u32().unwrap_or(0) {
            1 => None,
            additions::VERSION => at.section(),
            version => {
                self.draft.doubt(Doubt::new(Kind::NEWER_FORMAT).detail(version));
                return Ok(Some(Preface::default()));
            }
        };
        let size = at.u64().unwrap_or(0);
        let features = self.get(Section { offset: fields.end() - at.rest.len() as u64, size })?;
        Ok(Some(Preface { annex, features: features.unwrap_or_default() }))
    }

    /// Takes from the preface the features that the end of the file lacks.
    fn fall_back(&mut self, features: &[u8]) {
        let mut at = Input::new(features, self.draft.header.byte_order);
        while let (Some(&[number]), Some(data)) = (at.bytes(1), at.block()) {
            if !self.seen.contains(&number) {
                self.draft.feature(number, data);
            }
        }
    }
}

fn add_event(draft: &mut Draft, attr: &[u8], ids: &[u8]) -> Result<(), Error> {
    let header = &mut draft.header;
    if header.events.len() == MAX_EVENTS {
        return Err(Error::new(ErrorKind::TooLarge, format!("the recording has more than {MAX_EVENTS} events")));
    }
    let mut ids: Vec<_> = perfuse_records::Words::new(ids, header.byte_order).iter().collect();
    ids.dedup();
    header.events.push(Event::new("", perf_event_attr::from_bytes(attr, header.byte_order), ids));
    Ok(())
}

/// Reads what records add to the header: anywhere in a pipe stream, and before the first sample of a file.
fn header_records(part: &Part, pipe: bool, draft: &mut Draft) -> Result<(), Error> {
    let order = draft.header.byte_order;
    let mut records = Outer::new(part, part.start, Layout::default().with_byte_order(order));
    let mut annex = AnnexPieces::default();
    while let Some((record, payload)) = records.next()? {
        let mut body = Input::new(record.body(), order);
        match record.kind().0 {
            kind if !pipe && [RecordType::SAMPLE.0, outer::COMPRESSED, outer::COMPRESSED2].contains(&kind) => break,
            outer::ATTR if pipe => {
                let stated = Input::new(body.rest.get(4..).unwrap_or_default(), order).u32().unwrap_or(0);
                let attr = body.bytes(stated.max(PERF_ATTR_SIZE_VER0).into());
                add_event(
                    draft,
                    attr.ok_or_else(|| Error::damaged("an event's attributes are cut short"))?,
                    body.rest,
                )?;
            }
            outer::FINISHED_ROUND if pipe => annex.add(body.rest, draft),
            outer::EVENT_TYPE => draft.event_type(body.rest),
            outer::TRACING_DATA => {
                let data = part.storage.section(payload, outer::payload_size(&record))?;
                draft.feature(features::TRACING_DATA, &data.unwrap_or_default());
            }
            outer::SIMPLEPERF_TRACING_DATA => {
                draft.feature(features::TRACING_DATA, body.short_block().unwrap_or_default())
            }
            outer::BUILD_ID => draft.header.build_ids.extend(build_id(&mut Input::new(record.bytes(), order))),
            outer::FEATURE => {
                // An empty one past the last feature only marks their end.
                let number = body.u64().and_then(|number| u8::try_from(number).ok());
                if let Some(number) = number.filter(|&number| !body.rest.is_empty() || number == features::BRANCH_STACK)
                {
                    draft.feature(number, body.rest);
                }
            }
            outer::EVENT_UPDATE => {
                if let (Some(UPDATE_NAME), Some(id)) = (body.u64(), body.u64()) {
                    draft.renamed.insert(id, text(body.rest));
                }
            }
            outer::SIMPLEPERF_EVENT_ID => {
                let _count = body.u64();
                while let (Some(index), Some(id)) = (body.u64(), body.u64()) {
                    if let Some(event) =
                        usize::try_from(index).ok().and_then(|index| draft.header.events.get_mut(index))
                    {
                        event.ids.push(id);
                    }
                }
            }
            _ => {}
        }
    }
    if pipe && draft.header.origin == Origin::Unfinished {
        draft.doubt(Doubt::new(Kind::UNFINISHED));
    }
    Ok(())
}
