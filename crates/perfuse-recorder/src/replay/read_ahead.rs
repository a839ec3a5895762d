//! Where records in time order come from: the file itself, or a thread that reads ahead in it.

use perfuse_data::{Error, Header, Records};
use perfuse_records::doubt::Doubt;
use perfuse_records::{Layout, RawRecord};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread::{self, Scope};

/// Large enough that waking a thread costs little, and small enough for the processor's cache.
const BLOCK_BYTES: usize = 256 << 10;
/// How many blocks may wait for the caller.
const BACKLOG: usize = 6;
/// The same for samples with dumps, of which a block must have enough for several threads.
const BLOCK_BYTES_OF_DUMPS: usize = 4 << 20;
const BACKLOG_OF_DUMPS: usize = 1;

pub(super) trait Feed {
    /// The next record, and the number of its event.
    fn next(&mut self) -> Result<Option<(usize, RawRecord<'_>)>, Error>;

    /// The records that come next, if they have just been read as a block. They stay in place until all have been taken.
    fn new_block(&mut self) -> Result<Option<Vec<RawRecord<'_>>>, Error> {
        Ok(None)
    }

    /// Which part of the file has been read, from 0 to 1.
    fn progress(&self) -> f64;

    /// The doubts about the file, once it has all been read.
    fn doubts(&self) -> Vec<Doubt>;
}

impl Feed for Records<'_> {
    #[inline]
    fn next(&mut self) -> Result<Option<(usize, RawRecord<'_>)>, Error> {
        Ok(Records::next(self)?.map(|entry| (entry.event, entry.record)))
    }

    fn progress(&self) -> f64 {
        Records::progress(self)
    }

    fn doubts(&self) -> Vec<Doubt> {
        Records::doubts(self)
    }
}

/// Records, one after the other.
#[derive(Default)]
struct Block {
    bytes: Vec<u8>,
    events: Vec<u32>,
    progress: f64,
    /// Only the last block has them.
    doubts: Vec<Doubt>,
}

impl Block {
    #[inline]
    fn record<'a>(&'a self, offset: usize, layout: &'a Layout) -> RawRecord<'a> {
        RawRecord::new(&self.bytes[offset..], layout).expect("a block holds whole records")
    }
}

/// The records that another thread has read and put in order. Dropping it ends that thread.
pub(super) struct Ahead {
    full: Receiver<Result<Block, Error>>,
    emptied: Sender<Block>,
    layouts: Vec<Layout>,
    block: Block,
    /// How many of the block's records and bytes have been handed out.
    taken: usize,
    offset: usize,
}

impl Ahead {
    /// Starts a thread that goes on with the walk that is sent to it. The header must have an event.
    pub(super) fn spawn<'scope, 'a: 'scope>(
        scope: &'scope Scope<'scope, '_>,
        header: &Header,
        has_dumps: bool,
    ) -> Option<(Self, Sender<Records<'a>>)> {
        let (bytes, backlog) =
            if has_dumps { (BLOCK_BYTES_OF_DUMPS, BACKLOG_OF_DUMPS) } else { (BLOCK_BYTES, BACKLOG) };
        let ((filled, full), (emptied, spare)) = (mpsc::sync_channel(backlog), mpsc::channel());
        let (hand_over, handed) = mpsc::channel();
        let work = move || handed.recv().map(|records| copy(records, bytes, &filled, &spare));
        thread::Builder::new().name("perfuse-read".into()).spawn_scoped(scope, work).ok()?;
        let layouts = header.events.iter().map(|event| header.layout(event)).collect();
        Some((Self { full, emptied, layouts, block: Block::default(), taken: 0, offset: 0 }, hand_over))
    }

    /// Returns false if there is no other block.
    #[inline(never)]
    fn change_block(&mut self) -> Result<bool, Error> {
        let Ok(block) = self.full.recv() else { return Ok(false) };
        _ = self.emptied.send(std::mem::replace(&mut self.block, block?));
        (self.taken, self.offset) = (0, 0);
        Ok(!self.block.events.is_empty())
    }
}

fn copy(mut records: Records, bytes: usize, filled: &SyncSender<Result<Block, Error>>, spare: &Receiver<Block>) {
    loop {
        let mut block = spare.try_recv().unwrap_or_default();
        let more = fill(&mut block, &mut records, bytes);
        let is_last = !matches!(more, Ok(true));
        if filled.send(more.map(|_| block)).is_err() || is_last {
            return;
        }
    }
}

/// Returns false at the end of the walk.
fn fill(block: &mut Block, records: &mut Records, bytes: usize) -> Result<bool, Error> {
    block.bytes.clear();
    block.events.clear();
    block.progress = records.progress();
    while block.bytes.len() < bytes {
        let Some(entry) = records.next()? else {
            block.doubts = records.doubts();
            return Ok(false);
        };
        block.bytes.extend_from_slice(entry.record.bytes());
        block.events.push(entry.event as u32);
    }
    Ok(true)
}

impl Feed for Ahead {
    #[inline]
    fn next(&mut self) -> Result<Option<(usize, RawRecord<'_>)>, Error> {
        if self.taken == self.block.events.len() && !self.change_block()? {
            return Ok(None);
        }
        let event = self.block.events[self.taken] as usize;
        let record = self.block.record(self.offset, &self.layouts[event]);
        self.taken += 1;
        self.offset += record.bytes().len();
        Ok(Some((event, record)))
    }

    fn new_block(&mut self) -> Result<Option<Vec<RawRecord<'_>>>, Error> {
        if self.taken < self.block.events.len() || !self.change_block()? {
            return Ok(None);
        }
        let mut offset = 0;
        let records = self.block.events.iter().map(|&event| {
            let record = self.block.record(offset, &self.layouts[event as usize]);
            offset += record.bytes().len();
            record
        });
        Ok(Some(records.collect()))
    }

    fn progress(&self) -> f64 {
        self.block.progress
    }

    fn doubts(&self) -> Vec<Doubt> {
        self.block.doubts.clone()
    }
}
