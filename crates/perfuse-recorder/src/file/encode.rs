//! From the model to the records of a `perf.data`.

use super::FileOptions;
use super::followers::{Gains, events_with_followers};
use crate::model::{Context, EventInfo, Frame, Loss, Sample, Stack};
use crate::stages::{stored_detail, stored_frames, stored_status};
use perfuse_records::{CpuMode, Layout, Lost, RawRecord, Record, SampleBuilder, SampleId};
use perfuse_stacks::{Status, Tracker};
use perfuse_sys::*;
use std::io;

/// The most entries in a call chain, which must fit a record of 64 KiB beside a tracepoint's fields.
const MAX_CHAIN: usize = 7000;

/// The id in the records of the event at this place.
pub(super) fn id_of(event: usize) -> u64 {
    event as u64 + 1
}

/// An event as the file has it: with call chains in place of registers and dumps.
pub(super) fn stored_attr(index: usize, event: &EventInfo) -> perf_event_attr {
    let mut attr = *event.attr();
    attr.sample_type &= PERF_SAMPLE_ADDR | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;
    attr.sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attr.sample_type |= PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
    attr.sample_regs_user = 0;
    attr.sample_stack_user = 0;
    attr.read_format = 0;
    attr.wakeup_events = 0;
    attr.set_watermark(false);
    attr.set_sample_id_all(true);
    // The records that are not samples go by the first event.
    let is_first = index == 0;
    attr.set_mmap(is_first);
    attr.set_mmap2(is_first);
    attr.set_task(is_first);
    attr.set_comm(is_first);
    attr.set_comm_exec(is_first);
    attr
}

#[derive(Clone, Debug)]
pub(super) struct Encoder {
    /// For each event.
    layouts: Vec<Layout>,
    chain: Vec<u64>,
    gains: Gains,
}

impl Encoder {
    pub(super) fn new(context: &Context, options: &FileOptions) -> Self {
        let events = events_with_followers(context, options);
        Self {
            layouts: events.iter().enumerate().map(|(index, event)| Layout::new(&stored_attr(index, event))).collect(),
            chain: Vec::new(),
            gains: Gains::new(context, options),
        }
    }

    /// Appends a record for each of the sample's values, and for each follower that has counted.
    pub(super) fn sample(&mut self, sample: &Sample, out: &mut Vec<u8>) -> io::Result<()> {
        self.fill_chain(sample.stack);
        let status = if self.chain.len() > MAX_CHAIN { Status::Truncated } else { sample.stack.status };
        self.chain.truncate(MAX_CHAIN);
        let is_exact = sample.record.is_some_and(|record| record.is_exact_ip());
        let exact = if is_exact { PERF_RECORD_MISC_EXACT_IP } else { 0 };
        let leaf = sample.stack.frames.iter().find(|frame| frame.mode().is_some());
        let gains = self.gains.of(sample);
        let address = stored_detail::encode(sample.detail).or_else(|| sample.record?.address());
        for value in sample.values.iter().chain(&gains) {
            SampleBuilder::new()
                .misc(stored_status::encode(sample.stack, status) | exact)
                .cpu_mode(leaf.and_then(|leaf| leaf.mode()).unwrap_or(CpuMode::User))
                .id(id_of(value.event))
                .ip(leaf.and_then(|leaf| leaf.address()).unwrap_or(0))
                .thread(sample.pid().unwrap_or(u32::MAX), sample.task.map_or(u32::MAX, |task| task.tid))
                .time(sample.time.unwrap_or(0))
                .cpu(sample.cpu.unwrap_or(u32::MAX))
                .period(value.amount)
                .address(address.unwrap_or(0))
                .raw(sample.record.and_then(|record| record.raw()).unwrap_or_default())
                .callchain(&self.chain)
                .encode(&self.layouts[value.event], out)
                .map_err(io::Error::other)?;
        }
        Ok(())
    }

    /// A context marker comes before each instruction, which is how a chain tells it from a return address, and before
    /// the interpreted frames that the instruction runs.
    fn fill_chain(&mut self, stack: &Stack) {
        self.chain.clear();
        let mut after_machine_code = 0;
        for frame in &stack.frames {
            match *frame {
                Frame::Instruction { mode, address } => {
                    self.chain.insert(after_machine_code, context_marker(mode));
                    self.chain.push(address);
                }
                Frame::Return { address, .. } => self.chain.push(address),
                Frame::Interpreted(id) => self.chain.push(stored_frames::address_of(id)),
                Frame::Marker(_) => {}
            }
            if frame.mode().is_some() {
                after_machine_code = self.chain.len();
            }
        }
    }

    /// Appends a record that is no sample.
    pub(super) fn record(&mut self, record: &Record, origin: SampleId, out: &mut Vec<u8>) -> io::Result<()> {
        if let Record::Exit(task) = record {
            self.gains.thread_ended(task.tid);
        }
        self.append(record, origin, out)
    }

    fn append(&self, record: &Record, origin: SampleId, out: &mut Vec<u8>) -> io::Result<()> {
        record.encode(&self.layouts[0], &SampleId { id: Some(id_of(0)), ..origin }, out).map_err(io::Error::other)
    }

    /// Appends the records with which a file that starts in mid-recording must begin.
    pub(super) fn processes(&self, tracker: &Tracker, out: &mut Vec<u8>) -> io::Result<()> {
        tracker.describe(|record| self.append(record, SampleId::default(), out))
    }

    pub(super) fn loss(&self, loss: &Loss, out: &mut Vec<u8>) -> io::Result<()> {
        let origin = SampleId { time: Some(loss.time), cpu: Some(loss.cpu), ..SampleId::default() };
        self.append(&Record::Lost(Lost::new(id_of(0), loss.count)), origin, out)
    }

    /// The records in bytes that were encoded here. Of a sample only the kind, the size and the time may be read: our
    /// events differ in no field before the time, so one layout finds it for all.
    pub(super) fn split<'a>(&'a self, mut bytes: &'a [u8]) -> impl Iterator<Item = RawRecord<'a>> {
        std::iter::from_fn(move || {
            let raw = RawRecord::new(bytes, &self.layouts[0]).ok()?;
            bytes = &bytes[raw.bytes().len()..];
            Some(raw)
        })
    }
}

fn context_marker(mode: CpuMode) -> u64 {
    match mode {
        CpuMode::Kernel => PERF_CONTEXT_KERNEL,
        CpuMode::User => PERF_CONTEXT_USER,
        CpuMode::Hypervisor => PERF_CONTEXT_HV,
        CpuMode::GuestKernel => PERF_CONTEXT_GUEST_KERNEL,
        CpuMode::GuestUser => PERF_CONTEXT_GUEST_USER,
        _ => PERF_CONTEXT_GUEST,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Marker, Task, Value};
    use perfuse_stacks::Search;

    fn encoded(stack: &Stack) -> (u16, Vec<u64>) {
        let mut attr = perf_event_attr::new(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
        attr.sample_type = PERF_SAMPLE_CALLCHAIN;
        let context = Context::new(Tracker::new(Search::recorded()), vec![EventInfo::new("cpu-clock", attr); 2]);
        let mut sample = Sample::new(&[Value { event: 1, amount: 5 }], stack);
        sample.task = Some(Task { pid: 3, tid: 3 });
        sample.time = Some(4);
        sample.cpu = Some(0);
        let mut bytes = Vec::new();
        Encoder::new(&context, &FileOptions::new()).sample(&sample, &mut bytes).unwrap();
        let words = bytes[8..].chunks(8).map(|word| u64::from_ne_bytes(word.try_into().unwrap()));
        (u16::from_ne_bytes([bytes[4], bytes[5]]), words.collect())
    }

    /// Recordings that exist are read by these numbers.
    #[test]
    fn the_encoding_is_frozen() {
        let mut stack = Stack::default();
        stack.push_chain(CpuMode::Kernel, [0xf0]);
        stack.push_chain(CpuMode::User, [0x10, 0x20]);
        for (code, status) in (1..).zip([Status::Complete, Status::Joined, Status::Truncated, Status::None]) {
            stack.status = status;
            let words = vec![2, 0xf0, 3 << 32 | 3, 4, 0, 5, 5, -128i64 as u64, 0xf0, -512i64 as u64, 0x10, 0x20];
            assert_eq!(encoded(&stack), (code << 9 | 1, words));
        }
        assert_eq!(encoded(&Stack::marker(Marker::ShortLived)), (5 << 9 | 2, vec![2, 0, 3 << 32 | 3, 4, 0, 5, 0]));
    }

    #[test]
    fn a_stack_that_fits_no_record_is_cut_and_says_so() {
        let mut stack = Stack::new(Vec::new(), Status::Complete);
        stack.push_chain(CpuMode::User, 1..10_000);
        let (misc, words) = encoded(&stack);
        assert_eq!((misc >> 9, words[6]), (3, MAX_CHAIN as u64));
    }
}
