//! Unpacks compressed records.
//!
//! They are pieces of one zstd stream that is never ended, and the records inside it straddle the pieces.

use std::ops::Range;

use perfuse_records::{Layout, RawRecord};
use zstd::stream::raw::{Decoder, Operation};

use super::stream::unread;
use crate::codec::Input;
use crate::outer::{self, MAX_RECORD, Outer};
use crate::storage::Part;
use crate::{Error, ErrorKind};

/// How many bytes one compressed byte may give. Stack dumps that are nearly all padding stay well below this.
const MAX_RATIO: u64 = 4096;
/// How many records one compressed byte may give. A real record has a time of its own, which takes about a byte.
const MAX_RECORDS_PER_BYTE: u64 = 4;
/// The compressed bytes that are credited from the start, so that neither limit binds a small recording.
const GRACE: u64 = 4096;

pub(super) struct Expander<'a> {
    part: &'a Part,
    layout: Layout,
    outer: Outer<'a>,
    decoder: Decoder<'static>,
    /// The compressed piece at hand, and how much of it the decoder has taken.
    piece: Vec<u8>,
    consumed: usize,
    /// Whether the decoder may have output without more input.
    has_more_output: bool,
    unpacked: Box<[u8]>,
    /// The part of `unpacked` that has not been handed on.
    pending: Range<usize>,
    bytes_in: u64,
    bytes_out: u64,
    records_out: u64,
    /// Why the records ended early.
    pub(super) damage: Option<String>,
}

impl<'a> Expander<'a> {
    pub(super) fn new(part: &'a Part, position: u64, layout: Layout) -> Result<Self, Error> {
        Ok(Self {
            part,
            layout,
            outer: Outer::new(part, position, layout),
            decoder: Decoder::new()?,
            piece: Vec::new(),
            consumed: 0,
            has_more_output: false,
            unpacked: vec![0; 3 * MAX_RECORD].into(),
            pending: 0..0,
            bytes_in: GRACE,
            bytes_out: 0,
            records_out: 0,
            damage: None,
        })
    }

    pub(super) fn position(&self) -> u64 {
        self.outer.position
    }

    /// Replaces `out` by at most `room` bytes of whole records, none compressed. Says whether more may follow.
    pub(super) fn fill(&mut self, out: &mut Vec<u8>, room: usize) -> Result<bool, Error> {
        out.clear();
        out.reserve_exact(room);
        while out.len() + MAX_RECORD <= room {
            let more = match RawRecord::new(&self.unpacked[self.pending.clone()], &self.layout) {
                Ok(record) if ![0, outer::COMPRESSED, outer::COMPRESSED2].contains(&record.kind().0) => {
                    out.extend_from_slice(record.bytes());
                    self.pending.start += record.bytes().len();
                    self.records_out += 1;
                    true
                }
                Err(perfuse_records::Error::Incomplete) if self.has_more_output || self.consumed < self.piece.len() => {
                    self.unpack()?
                }
                Err(perfuse_records::Error::Incomplete) => self.next_outer(out)?,
                _ => self.refuse_or_stop()?,
            };
            if !more {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn unpack(&mut self) -> Result<bool, Error> {
        self.unpacked.copy_within(self.pending.clone(), 0);
        self.pending = 0..self.pending.len();
        let space = &mut self.unpacked[self.pending.end..];
        let room = space.len();
        let step = match self.decoder.run_on_buffers(&self.piece[self.consumed..], space) {
            Ok(step) => step,
            Err(error) => return Ok(self.stop(&format!("cannot be unpacked ({error})"))),
        };
        self.consumed += step.bytes_read;
        self.pending.end += step.bytes_written;
        self.has_more_output = step.bytes_written == room;
        self.bytes_out += step.bytes_written as u64;
        if self.bytes_out / MAX_RATIO > self.bytes_in || self.records_out / MAX_RECORDS_PER_BYTE > self.bytes_in {
            let from = self.bytes_in - GRACE;
            let to = self.bytes_out;
            let message = format!(
                "refusing a decompression bomb: {from} bytes of the recording unpack to over {to}, which no real records do"
            );
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        Ok(true)
    }

    fn next_outer(&mut self, out: &mut Vec<u8>) -> Result<bool, Error> {
        let Some((record, _)) = self.outer.next()? else {
            self.damage = unread(self.part, self.outer.position);
            return Ok(self.damage.is_none() && !self.pending.is_empty() && self.stop("end inside a record"));
        };
        let piece = match record.kind().0 {
            outer::COMPRESSED => Some(record.body()),
            outer::COMPRESSED2 => Input::new(record.body(), self.layout.byte_order()).block(),
            _ => {
                out.extend_from_slice(record.bytes());
                return Ok(true);
            }
        };
        let Some(piece) = piece else { return Ok(self.stop("have an impossible size")) };
        piece.clone_into(&mut self.piece);
        self.consumed = 0;
        self.bytes_in += piece.len() as u64;
        Ok(true)
    }

    /// Handles unpacked bytes that are no record. The rest of the piece shows whether they are damage or a bomb.
    fn refuse_or_stop(&mut self) -> Result<bool, Error> {
        while self.damage.is_none() && (self.has_more_output || self.consumed < self.piece.len()) {
            self.pending = 0..0;
            self.unpack()?;
        }
        Ok(self.stop("unpack to something other than records"))
    }

    /// Notes damage. Gives `false`, for there is no more to read.
    fn stop(&mut self, what: &str) -> bool {
        let position = self.outer.position.min(self.part.end);
        self.damage = Some(format!(
            "the compressed records before byte {position} {what}, and all from \
             there on was left out"
        ));
        false
    }
}
