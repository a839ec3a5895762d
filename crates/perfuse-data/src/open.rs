//! Reads the header of a file or of a pipe stream.

use perfuse_records::{ByteOrder, Layout, RecordType};
use perfuse_sys::{PERF_ATTR_SIZE_VER0, perf_event_attr};

use crate::codec::{Input, text};
use crate::features::read::{Draft, build_id};
use crate::outer::{self, Outer};
use crate::storage::{Part, Storage};
use crate::{Error, ErrorKind, Event, Header, features, sniff};

pub(crate) const FILE_HEADER: u64 = 104;
/// The header of the first files, which had no features.
const OLD_FILE_HEADER: u64 = 72;
const PIPE_HEADER: u64 = 16;
const MAX_EVENTS: usize = 1 << 16;
/// The size of an entry in the oldest table of names.
const EVENT_TYPE_SIZE: usize = 72;

/// The header, doubts about the file, and where its records are.
pub(crate) fn read(storage: Storage) -> Result<(Header, Vec<String>, Part), Error> {
    let start = storage.section(0, storage.size().min(sniff::ENOUGH as u64))?.unwrap_or_default();
    let order = sniff::byte_order(&start)?;
    let mut draft = Draft::new(order);
    let mut at = Input::new(&start[8..], order);
    let size = at.u64().ok_or_else(cut_header)?;
    let (start, end) = match size {
        PIPE_HEADER => (PIPE_HEADER, storage.size()),
        OLD_FILE_HEADER | FILE_HEADER.. => {
            let table = Table::read(&mut at, size).ok_or_else(cut_header)?;
            let unread = storage.size().saturating_mul(2);
            Sections { storage: &storage, draft: &mut draft, unread, seen: Vec::new() }.read(&table)?
        }
        _ => return Err(Error::damaged(&format!("its header claims a size of {size} bytes"))),
    };
    let part = Part { storage, start, end };
    header_records(&part, size == PIPE_HEADER, &mut draft)?;
    if draft.header.events.is_empty() {
        return Err(Error::damaged("it describes no event"));
    }
    let (header, notes) = draft.finish();
    Ok((header, notes, part))
}

fn cut_header() -> Error {
    Error::damaged("it ends inside its header")
}

/// The fixed header of a file. Sections are an offset and a size.
struct Table {
    attr_size: u64,
    attrs: (u64, u64),
    data: (u64, u64),
    event_types: (u64, u64),
    features: Vec<u8>,
}

impl Table {
    fn read(at: &mut Input<'_>, size: u64) -> Option<Self> {
        let attr_size = at.u64()?;
        let mut section = || at.u64().zip(at.u64());
        let (attrs, data, event_types) = (section()?, section()?, section()?);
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

struct Sections<'a> {
    storage: &'a Storage,
    draft: &'a mut Draft,
    /// How many more bytes may be read, so that overlapping sections cannot multiply a small file.
    unread: u64,
    /// The features that have been read.
    seen: Vec<u8>,
}

impl Sections<'_> {
    fn get(&mut self, (offset, size): (u64, u64)) -> Result<Option<Vec<u8>>, Error> {
        let Some(unread) = self.unread.checked_sub(size) else { return Ok(None) };
        let bytes = self.storage.section(offset, size)?;
        if bytes.is_some() {
            self.unread = unread;
        }
        Ok(bytes)
    }

    /// Gives the start and end of the records.
    fn read(&mut self, table: &Table) -> Result<(u64, u64), Error> {
        self.attrs(table)?;
        for entry in self.get(table.event_types)?.unwrap_or_default().chunks_exact(EVENT_TYPE_SIZE) {
            self.draft.event_type(entry);
        }
        let file_size = self.storage.size();
        let (start, end) = (table.data.0, table.data.0.saturating_add(table.data.1));
        if start < OLD_FILE_HEADER {
            return Err(Error::damaged("its records would start inside its header"));
        }
        let early = self.early_features()?;
        // perf fills in the size of the records last of all. Our writer keeps that current, and sets the features last.
        let unfinished = match early {
            Some(_) => table.features.is_empty(),
            None => table.data.1 == 0 && !self.starts_feature_table(start, table.features.len())?,
        };
        let whole = !unfinished && end <= file_size && self.features(end, &table.features)?;
        if !whole {
            self.apply_early(&early.unwrap_or_default());
            self.draft.note(if unfinished {
                "the recording was not finished (the recorder was killed or is still running, or the disk was full): \
                 its last records and its build ids are missing"
                    .into()
            } else if end > file_size {
                format!(
                    "the file is cut short: the last {} bytes of its records and its build ids are missing",
                    end - file_size
                )
            } else {
                "the file is cut short or damaged after its records: parts of its header are missing".into()
            });
        }
        Ok((start.min(file_size), if unfinished { file_size } else { end.min(file_size) }))
    }

    fn attrs(&mut self, table: &Table) -> Result<(), Error> {
        let order = self.draft.header.byte_order;
        // Each entry is the attributes and then the section that lists the event's ids.
        let entry_size =
            usize::try_from(table.attr_size).ok().filter(|&size| size >= PERF_ATTR_SIZE_VER0 as usize + 16);
        let entry_size = entry_size.ok_or_else(|| Error::damaged("the size of its event attributes is impossible"))?;
        for entry in self.get(table.attrs)?.ok_or_else(cut_header)?.chunks_exact(entry_size) {
            let (attr, ids) = entry.split_at(entry_size - 16);
            let mut at = Input::new(ids, order);
            let ids = self.get(at.u64().zip(at.u64()).unwrap_or_default())?;
            if ids.is_none() {
                self.draft.note("the ids of some events are missing, so their samples may be left out".into());
            }
            add_event(self.draft, attr, &ids.unwrap_or_default())?;
        }
        Ok(())
    }

    /// Whether a table of `count` feature sections is at `offset`, as it is in a finished file without records.
    fn starts_feature_table(&mut self, offset: u64, count: usize) -> Result<bool, Error> {
        let Some(first) = self.get((offset, 8))? else { return Ok(count == 0) };
        let first = Input::new(&first, self.draft.header.byte_order).u64().unwrap_or(0);
        Ok(count != 0 && (offset..=self.storage.size()).contains(&first))
    }

    /// Reads the feature sections, and says whether all were there.
    fn features(&mut self, offset: u64, numbers: &[u8]) -> Result<bool, Error> {
        let Some(table) = self.get((offset, 16 * numbers.len() as u64))? else { return Ok(false) };
        let mut at = Input::new(&table, self.draft.header.byte_order);
        let mut whole = true;
        for &number in numbers {
            match self.get(at.u64().zip(at.u64()).unwrap_or_default())? {
                Some(data) => {
                    self.draft.feature(number, &data);
                    self.seen.push(number);
                }
                None => whole = false,
            }
        }
        Ok(whole)
    }

    /// The copy of the features that our writer puts right after the fixed header.
    fn early_features(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let lead = self.get((FILE_HEADER, 20))?.unwrap_or_default();
        let Some(rest) = lead.strip_prefix(features::EARLY_MAGIC) else { return Ok(None) };
        let mut at = Input::new(rest, self.draft.header.byte_order);
        let size = at.u32().zip(at.u64()).filter(|lead| lead.0 == features::PERFUSE_VERSION).map_or(0, |lead| lead.1);
        Ok(Some(self.get((FILE_HEADER + 20, size))?.unwrap_or_default()))
    }

    fn apply_early(&mut self, early: &[u8]) {
        let mut at = Input::new(early, self.draft.header.byte_order);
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
    let ids = perfuse_records::Words::new(ids, header.byte_order).iter().collect();
    header.events.push(Event::new("", perf_event_attr::from_bytes(attr, header.byte_order), ids));
    Ok(())
}

/// Reads what records add to the header: anywhere in a pipe stream, and before the first sample of a file.
fn header_records(part: &Part, pipe: bool, draft: &mut Draft) -> Result<(), Error> {
    let order = draft.header.byte_order;
    let mut records = Outer::new(part, part.start, Layout::default().with_byte_order(order));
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
                const NAME: u64 = 2;
                if let (Some(NAME), Some(id)) = (body.u64(), body.u64()) {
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
    Ok(())
}
