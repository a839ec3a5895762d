//! The header of a pipe stream, which is made of records.
//!
//! perf gives up on a record or a feature that it does not know, and never looks at the body of a round marker. So the
//! annex travels in such bodies: once before the first sample and once after the last, where a marker changes nothing.

use std::collections::BTreeMap;
use std::mem;

use perfuse_sys::PERF_ATTR_SIZE_VER7;

use crate::codec::{Input, Output};
use crate::features::read::Draft;
use crate::{BuildId, Header, Origin, additions, features, outer};

/// The size of the fixed header.
pub(crate) const HEADER: u64 = 16;
/// The kind of update that gives an event its name.
pub(crate) const UPDATE_NAME: u64 = 2;
/// The longest body that fits in a record, padded.
const MAX_BODY: usize = outer::MAX_RECORD - 16;

const PIECE_MAGIC: &[u8; 8] = b"PERFUSE|";
const MAX_PIECE: usize = 60 << 10;
/// What a piece of an annex says about itself.
const MORE_FOLLOWS: u32 = 0;
const ENDS_FIRST_ANNEX: u32 = 1;
const ENDS_LAST_ANNEX: u32 = 2;

/// All that comes before the first record of the kernel's.
pub(crate) fn start(header: &Header, sections: BTreeMap<u8, Vec<u8>>, attr_size: u32) -> Vec<u8> {
    let mut out = Output::new(header.byte_order);
    out.u64(u64::from_le_bytes(*b"PERFILE2")).u64(HEADER);
    for event in &header.events {
        // perf before 6.6 looks for the ids after attributes of the size that it was built with, which is one of these
        // two: ours, or one word more.
        record(outer::ATTR, &mut out, |body| {
            features::write::attr(&event.attr, attr_size.max(PERF_ATTR_SIZE_VER7), body);
            body.words(&event.ids[..event.ids.len().min(1)]).words(&event.ids);
        });
    }
    for (number, data) in sections {
        match number {
            features::BUILD_ID => build_ids(header.build_ids.iter(), &mut out),
            features::TRACING_DATA => {
                let size = data.len().next_multiple_of(8);
                record(outer::TRACING_DATA, &mut out, |body| {
                    body.count(size);
                });
                out.raw(&data).raw(&[0; 8][..size - data.len()]);
            }
            _ => record(outer::FEATURE, &mut out, |body| {
                body.u64(number.into()).raw(&data);
            }),
        }
    }
    // The feature with the names of hundreds of events fits in no record.
    for event in &header.events {
        let Some(&id) = event.ids.first() else { continue };
        record(outer::EVENT_UPDATE, &mut out, |body| {
            body.u64(UPDATE_NAME).u64(id).padded(event.name.as_bytes());
        });
    }
    annex(header, ENDS_FIRST_ANNEX, &mut out);
    out.bytes
}

/// All that comes after the last, given the build ids that the start had.
pub(crate) fn end(header: &Header, sent: &[BuildId]) -> Vec<u8> {
    let mut out = Output::new(header.byte_order);
    build_ids(header.build_ids.iter().filter(|build| !sent.contains(build)), &mut out);
    annex(header, ENDS_LAST_ANNEX, &mut out);
    out.bytes
}

/// Appends a record, unless its body is too long for one.
fn record(kind: u32, out: &mut Output, fill: impl FnOnce(&mut Output)) {
    let mut body = Output::new(out.order);
    fill(&mut body);
    if body.bytes.len() <= MAX_BODY {
        body.bytes.resize(body.bytes.len().next_multiple_of(8), 0);
        out.u32(kind).u16(0).u16(body.bytes.len() as u16 + 8).raw(&body.bytes);
    }
}

fn build_ids<'a>(builds: impl Iterator<Item = &'a BuildId>, out: &mut Output) {
    for build in builds {
        features::write::build_id(build, outer::BUILD_ID, out);
    }
}

fn annex(header: &Header, ending: u32, out: &mut Output) {
    let bytes = additions::write_annex(header);
    let mut pieces = bytes.chunks(MAX_PIECE).peekable();
    while let Some(piece) = pieces.next() {
        let place = if pieces.peek().is_some() { MORE_FOLLOWS } else { ending };
        record(outer::FINISHED_ROUND, out, |body| {
            body.raw(PIECE_MAGIC).u32(place).count(piece.len()).raw(piece);
        });
    }
}

/// Puts the annexes of a stream together again.
#[derive(Default)]
pub(crate) struct AnnexPieces(Vec<u8>);

impl AnnexPieces {
    /// Takes the body of any round marker.
    pub(crate) fn add(&mut self, body: &[u8], draft: &mut Draft) {
        let Some(rest) = body.strip_prefix(PIECE_MAGIC) else { return };
        let mut at = Input::new(rest, draft.header.byte_order);
        let (Some(place), Some(piece)) = (at.u32(), at.short_block()) else { return };
        self.0.extend_from_slice(piece);
        if place != MORE_FOLLOWS {
            draft.annex(&mem::take(&mut self.0));
            let is_finished = place == ENDS_LAST_ANNEX && draft.has_annex;
            draft.header.origin = if is_finished { Origin::Finished } else { Origin::Unfinished };
        }
    }
}
