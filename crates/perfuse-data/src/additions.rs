//! What perfuse adds to perf's format.
//!
//! Other tools read only what the fixed header points to, so all of ours lies in the gaps between. None of it is a
//! feature section: `perf inject` indexes a table by the number of every feature, known or not.

use perfuse_records::doubt::{Cure, Doubt, Kind};

use crate::codec::{Input, Output};
use crate::{Attachment, Header};

/// The format version that is written.
pub(crate) const VERSION: u32 = 2;
/// Starts the preface, which follows the fixed header and has a copy of the features as they were at the start.
pub(crate) const PREFACE_MAGIC: &[u8; 8] = b"PERFUSE^";
/// Starts the annex, which has the doubts and the attachments.
pub(crate) const ANNEX_MAGIC: &[u8; 8] = b"PERFUSE\0";
/// The annex's number among the features of the preface. Version 1 also has it among those at the end.
pub(crate) const ANNEX: u8 = 250;

const HAS_AMOUNT: u32 = 1;
const HAS_WHOLE: u32 = 2;

pub(crate) fn write_annex(header: &Header) -> Vec<u8> {
    let mut out = Output::new(header.byte_order);
    out.raw(ANNEX_MAGIC).u32(VERSION);
    out.count(header.doubts.len());
    for doubt in &header.doubts {
        write_doubt(doubt, &mut out);
    }
    out.count(header.attachments.len());
    for attachment in &header.attachments {
        out.string(&attachment.name).block(&attachment.data);
    }
    out.bytes
}

/// Reads what follows the magic and the version, which is at most [`VERSION`].
pub(crate) fn read_annex(at: &mut Input<'_>, version: u32, header: &mut Header) -> Option<()> {
    header.doubts = match version {
        1 => at.list(|at| Some(Doubt::new(Kind::RECORDED_NOTE).detail(at.string()?)))?,
        _ => at.list(read_doubt)?,
    };
    header.attachments = at.list(|at| Some(Attachment::new(at.string()?, at.block()?.to_vec())))?;
    Some(())
}

fn write_doubt(doubt: &Doubt, out: &mut Output) {
    let present = doubt.amount.map_or(0, |_| HAS_AMOUNT) | doubt.whole.map_or(0, |_| HAS_WHOLE);
    out.string(doubt.kind.code()).string(doubt.event.as_deref().unwrap_or_default());
    out.u32(present).u64(doubt.amount.unwrap_or(0)).u64(doubt.whole.unwrap_or(0));
    out.string(&doubt.detail).string(&doubt.message());
    out.count(doubt.cures.len());
    for cure in &doubt.cures {
        out.string(cure.code()).string(&cure.to_string());
    }
}

fn read_doubt(at: &mut Input<'_>) -> Option<Doubt> {
    let code = at.string()?;
    let event = at.string()?;
    let present = at.u32()?;
    let amount = at.u64()?;
    let whole = at.u64()?;
    let detail = at.string()?;
    let message = at.string()?;
    let mut doubt = match Kind::from_code(&code) {
        Some(kind) => Doubt::new(kind).detail(detail),
        None => Doubt::new(Kind::RECORDED_NOTE).detail(message),
    };
    doubt.event = (!event.is_empty()).then_some(event);
    doubt.amount = (present & HAS_AMOUNT != 0).then_some(amount);
    doubt.whole = (present & HAS_WHOLE != 0).then_some(whole);
    doubt.cures = at.list(read_cure)?;
    Some(doubt)
}

fn read_cure(at: &mut Input<'_>) -> Option<Cure> {
    let code = at.string()?;
    let text = at.string()?;
    Some(match Cure::from_code(&code) {
        Cure::Other(_) => Cure::other(text),
        known => known,
    })
}
