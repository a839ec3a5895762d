//! Writes recordings.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::{fmt, mem};

use perfuse_records::{ByteOrder, Layout, RawRecord};

use crate::codec::{FILE_HEADER, Output, Section};
use crate::{BuildId, Header, additions, features, outer, pipe};

/// How many bytes of records are gathered before they are written.
const BUFFER: usize = 256 << 10;
/// Where the fixed header has the size of the records.
const DATA_SIZE_AT: u64 = 48;
/// Where the preface, after its magic and version, has the place of the annex.
const ANNEX_PLACE_AT: u64 = FILE_HEADER + 12;

/// Writes a `perf.data` file.
///
/// The file is valid from the start. If the writer is killed or the disk fills up, [`Recording`](crate::Recording) still
/// finds the header that the writer began with and every record up to the last [`flush`](Self::flush).
///
/// ```
/// use perfuse_data::{Event, Header, Recording, Writer};
/// use perfuse_records::SampleBuilder;
///
/// let mut header = Header::default();
/// header.events.push(Event::new("ticks", Default::default(), vec![1]));
/// let mut sample = Vec::new();
/// SampleBuilder::new().encode(&header.layout(&header.events[0]), &mut sample)?;
///
/// let file = tempfile::NamedTempFile::new()?;
/// let mut writer = Writer::new(file.reopen()?, &header)?;
/// writer.write(&sample)?;
/// writer.finish(&header)?;
/// assert_eq!(Recording::open(file.path())?.header().events[0].name, "ticks");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Writer {
    file: File,
    form: Form,
    order: ByteOrder,
    events: usize,
    attr_size: u32,
    attrs_at: u64,
    /// Where each event's ids are.
    ids: Vec<Section>,
    data_at: u64,
    /// The bytes of records that are in the file.
    written: u64,
    /// Records as they will be in the file.
    ready: Vec<u8>,
    #[cfg(feature = "zstd")]
    packer: Option<crate::pack::Packer>,
    round_is_empty: bool,
}

enum Form {
    File,
    /// It is written front to back. Its start has these build ids.
    Pipe {
        build_ids: Vec<BuildId>,
    },
}

fn invalid(message: impl fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message.to_string())
}

/// The smallest size that holds all attributes: perf refuses a size that it does not know.
fn attr_size(header: &Header) -> Option<u32> {
    header.events.iter().map(|event| event.attr.min_size()).max()
}

impl Writer {
    /// Starts a recording in an empty file, in the header's byte order.
    ///
    /// # Errors
    /// If the header has no event, or the file cannot be written or is a pipe.
    pub fn new(file: File, header: &Header) -> io::Result<Self> {
        Self::blank(file, Form::File, header)?.start(header)
    }

    /// Starts a recording whose records are compressed with zstd, at a level from 1 (fast) to 22.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    #[cfg(feature = "zstd")]
    pub fn compressed(file: File, header: &Header, level: i32) -> io::Result<Self> {
        Self::blank(file, Form::File, header)?.compress(level)?.start(header)
    }

    /// Starts a recording in the form of `perf record -o -`, which needs no seeking. Of the header that it
    /// [ends](Self::finish) with, only the build ids, the doubts and the attachments count.
    ///
    /// # Errors
    /// If the header has no event, or the stream cannot be written.
    pub fn piped(stream: File, header: &Header) -> io::Result<Self> {
        Self::blank(stream, Form::Pipe { build_ids: header.build_ids.clone() }, header)?.start(header)
    }

    /// Both [`piped`](Self::piped) and [`compressed`](Self::compressed).
    ///
    /// # Errors
    /// As [`piped`](Self::piped).
    #[cfg(feature = "zstd")]
    pub fn piped_compressed(stream: File, header: &Header, level: i32) -> io::Result<Self> {
        Self::blank(stream, Form::Pipe { build_ids: header.build_ids.clone() }, header)?.compress(level)?.start(header)
    }

    #[cfg(feature = "zstd")]
    fn compress(mut self, level: i32) -> io::Result<Self> {
        self.packer = Some(crate::pack::Packer::new(level, self.order)?);
        Ok(self)
    }

    fn blank(file: File, form: Form, header: &Header) -> io::Result<Self> {
        Ok(Self {
            file,
            form,
            order: header.byte_order,
            events: header.events.len(),
            attr_size: attr_size(header).ok_or_else(|| invalid("a recording needs at least one event"))?,
            attrs_at: 0,
            ids: Vec::new(),
            data_at: 0,
            written: 0,
            ready: Vec::new(),
            #[cfg(feature = "zstd")]
            packer: None,
            round_is_empty: true,
        })
    }

    fn sections(&self, header: &Header) -> BTreeMap<u8, Vec<u8>> {
        #[allow(unused_mut, reason = "only compression adds to them")]
        let mut sections = features::write::sections(header, self.attr_size);
        #[cfg(feature = "zstd")]
        sections.extend(self.packer.as_ref().map(|packer| (features::COMPRESSED, packer.section())));
        sections
    }

    /// Writes all that comes before the records.
    fn start(mut self, header: &Header) -> io::Result<Self> {
        match self.form {
            Form::File => self.start_file(header)?,
            Form::Pipe { .. } => {
                let start = pipe::start(header, self.sections(header), self.attr_size);
                self.data_at = start.len() as u64;
                self.file.write_all(&start)?;
            }
        }
        Ok(self)
    }

    /// Writes the fixed header, the preface, ids and attributes.
    fn start_file(&mut self, header: &Header) -> io::Result<()> {
        let mut early = Output::new(self.order);
        for (number, data) in self.sections(header) {
            early.raw(&[number]).block(&data);
        }
        early.raw(&[additions::ANNEX]).block(&additions::write_annex(header));
        let mut out = Output::new(self.order);
        out.raw(additions::PREFACE_MAGIC).u32(additions::VERSION).section(Section::default()).block(&early.bytes);
        out.bytes.resize(out.bytes.len().next_multiple_of(8), 0);
        self.ids = append_ids(header, FILE_HEADER, &mut out);
        self.attrs_at = FILE_HEADER + out.bytes.len() as u64;
        out.raw(&self.attrs(header));
        self.data_at = FILE_HEADER + out.bytes.len() as u64;
        self.write_at(0, &[self.fixed_header([0; 4]), out.bytes].concat())
    }

    fn attrs(&self, header: &Header) -> Vec<u8> {
        let mut out = Output::new(self.order);
        for (event, &ids) in header.events.iter().zip(&self.ids) {
            features::write::attr(&event.attr, self.attr_size, &mut out);
            out.section(ids);
        }
        out.bytes
    }

    fn fixed_header(&self, features: [u64; 4]) -> Vec<u8> {
        let mut out = Output::new(self.order);
        out.u64(u64::from_le_bytes(*b"PERFILE2")).u64(FILE_HEADER).u64(u64::from(self.attr_size) + 16);
        out.u64(self.attrs_at).u64(self.data_at - self.attrs_at).u64(self.data_at).u64(self.written).u64(0).u64(0);
        out.words(&features);
        out.bytes
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut file = &self.file;
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(bytes)
    }

    /// Adds one or more whole records, in the header's byte order.
    ///
    /// # Errors
    /// If the sizes in the records do not add up to the bytes given, or the file cannot be written.
    pub fn write(&mut self, records: &[u8]) -> io::Result<()> {
        let layout = Layout::default().with_byte_order(self.order);
        let mut rest = records;
        while !rest.is_empty() {
            rest = &rest[RawRecord::new(rest, &layout).map_err(invalid)?.bytes().len()..];
        }
        self.round_is_empty &= records.is_empty();
        self.add(records)?;
        if self.ready.len() >= BUFFER { self.write_ready() } else { Ok(()) }
    }

    fn add(&mut self, records: &[u8]) -> io::Result<()> {
        #[cfg(feature = "zstd")]
        if let Some(packer) = &mut self.packer {
            return packer.add(records, &mut self.ready);
        }
        self.ready.extend_from_slice(records);
        Ok(())
    }

    /// Adds a round marker, which promises that no later record is older than any before the *previous* marker.
    ///
    /// Readers need markers to sort in little memory. A writer whose records are in time order can add one at any point.
    ///
    /// # Errors
    /// If compression fails.
    pub fn end_round(&mut self) -> io::Result<()> {
        if !mem::replace(&mut self.round_is_empty, true) {
            self.pack()?;
            self.ready.extend(&Output::new(self.order).u32(outer::FINISHED_ROUND).u16(0).u16(8).bytes);
        }
        Ok(())
    }

    fn pack(&mut self) -> io::Result<()> {
        #[cfg(feature = "zstd")]
        if let Some(packer) = &mut self.packer {
            packer.flush(&mut self.ready)?;
        }
        Ok(())
    }

    fn write_ready(&mut self) -> io::Result<()> {
        if self.ready.is_empty() {
            return Ok(());
        }
        if let Form::Pipe { .. } = self.form {
            let outcome = self.file.write_all(&self.ready);
            self.written += self.ready.len() as u64;
            // A part may have gone out, so there is no second try.
            self.ready.clear();
            return outcome;
        }
        self.write_at(self.data_at + self.written, &self.ready)?;
        self.written += self.ready.len() as u64;
        self.ready.clear();
        self.write_at(DATA_SIZE_AT, &Output::new(self.order).u64(self.written).bytes)
    }

    /// Hands all records so far to the operating system, so that they outlive this process.
    ///
    /// # Errors
    /// If the file cannot be written. Unless it is a pipe, the records are kept, and a later call tries again.
    pub fn flush(&mut self) -> io::Result<()> {
        self.pack()?;
        self.write_ready()
    }

    /// About how large the file is, with the records that have not been flushed.
    pub fn size(&self) -> u64 {
        self.data_at + self.written + self.ready.len() as u64
    }

    /// Ends the recording, and gives the size of the file.
    ///
    /// `header` takes the place of the first one. It must have the same events, but they may have gained ids.
    ///
    /// # Errors
    /// If the events differ or the file cannot be written. It then reads as an unfinished recording.
    pub fn finish(mut self, header: &Header) -> io::Result<u64> {
        if (header.byte_order, header.events.len()) != (self.order, self.events)
            || attr_size(header) > Some(self.attr_size)
        {
            return Err(invalid("a recording must end with the events and the byte order that it began with"));
        }
        // perf takes a file without records for one whose recorder was killed.
        self.round_is_empty &= self.size() > self.data_at;
        self.end_round()?;
        self.flush()?;
        if let Form::Pipe { build_ids } = &self.form {
            self.ready = pipe::end(header, build_ids);
            self.write_ready()?;
            return Ok(self.size());
        }

        let sections = self.sections(header);
        let tail_at = self.data_at + self.written;
        let mut tail = Output::new(self.order);
        let mut bitmap = [0; 4];
        let mut offset = tail_at + Section::SIZE * sections.len() as u64;
        for (&number, data) in &sections {
            bitmap[usize::from(number / 64)] |= 1 << (number % 64);
            tail.section(Section { offset, size: data.len() as u64 });
            offset += data.len() as u64;
        }
        for data in sections.values() {
            tail.raw(data);
        }
        if header.events.iter().zip(&self.ids).any(|(event, room)| size_of_val(&event.ids[..]) as u64 != room.size) {
            self.ids = append_ids(header, tail_at, &mut tail);
        } else {
            let mut same_room = Output::new(self.order);
            append_ids(header, 0, &mut same_room);
            self.write_at(self.ids[0].offset, &same_room.bytes)?;
        }
        let annex = append(&additions::write_annex(header), tail_at, &mut tail);
        self.write_at(tail_at, &tail.bytes)?;
        self.write_at(self.attrs_at, &self.attrs(header))?;
        self.write_at(ANNEX_PLACE_AT, &Output::new(self.order).section(annex).bytes)?;
        self.write_at(0, &self.fixed_header(bitmap))?;
        Ok(annex.end())
    }
}

/// Appends `bytes` to `out`, which will be at `base` in the file.
fn append(bytes: &[u8], base: u64, out: &mut Output) -> Section {
    let offset = base + out.bytes.len() as u64;
    out.raw(bytes);
    Section { offset, size: bytes.len() as u64 }
}

fn append_ids(header: &Header, base: u64, out: &mut Output) -> Vec<Section> {
    header.events.iter().map(|event| append(&Output::new(out.order).words(&event.ids).bytes, base, out)).collect()
}

impl Drop for Writer {
    /// Leaves an unfinished recording with as many records as can still be written.
    fn drop(&mut self) {
        _ = self.flush();
    }
}

impl fmt::Debug for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("size", &self.size()).finish_non_exhaustive()
    }
}
