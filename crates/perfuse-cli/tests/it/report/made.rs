//! Recordings that are made up, so that every number in their reports is known.

use perfuse_data::{Event, Header, Writer};
use perfuse_records::{Comm, CpuMode, Ksymbol, KsymbolKind, Layout, Record, SampleBuilder, SampleId};
use perfuse_sys::*;
use std::fs::File;

const CODE: u64 = 0xffff_ffff_c000_0000;
pub(crate) const MILLISECOND: u64 = 1_000_000;
/// What our recorder says of a stack in a sample's `misc` field.
pub(crate) const COMPLETE: u16 = 1 << 9;
pub(crate) const TRUNCATED: u16 = 3 << 9;
pub(crate) const ESTIMATED: u16 = 5 << 9;

/// Functions get their names from the records of kernel symbols, so no binary is needed.
pub(crate) struct Made {
    header: Header,
    records: Vec<Vec<u8>>,
    functions: Vec<String>,
    /// The fields of the records to come. Each sample is a millisecond after the last.
    pub(crate) event: usize,
    pub(crate) thread: (u32, u32),
    pub(crate) cpu: u32,
    pub(crate) period: u64,
    pub(crate) status: u16,
    time: u64,
}

pub(crate) fn attr(config: u64) -> perf_event_attr {
    let mut attr = perf_event_attr::new(PERF_TYPE_SOFTWARE, config);
    attr.sample_period = MILLISECOND;
    attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attr.sample_type |= PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
    attr.set_sample_id_all(true);
    attr
}

impl Made {
    /// A recording of cpu-clock, in a thread called `app`.
    pub(crate) fn new() -> Self {
        Self::of(&[("cpu-clock", attr(PERF_COUNT_SW_CPU_CLOCK))])
    }

    /// The id of each event is its position plus one.
    pub(crate) fn of(events: &[(&str, perf_event_attr)]) -> Self {
        let mut header = Header::default();
        header.events = (1..).zip(events).map(|(id, &(name, attr))| Event::new(name, attr, vec![id])).collect();
        let mut made = Self {
            header,
            records: Vec::new(),
            functions: Vec::new(),
            event: 0,
            thread: (0, 0),
            cpu: 0,
            period: MILLISECOND,
            status: COMPLETE,
            time: 100_000 * MILLISECOND,
        };
        made.switch_to(10, 10, "app");
        made
    }

    /// Sets the command line that made the recording.
    pub(crate) fn command(&mut self, line: &str) -> &mut Self {
        self.header.command = line.split(' ').map(String::from).collect();
        self
    }

    pub(crate) fn layout(&self) -> Layout {
        Layout::new(&self.header.events[self.event].attr)
    }

    pub(crate) fn add(&mut self, record: Record) {
        let mut id = SampleId::default();
        (id.pid, id.tid, id.time) = (Some(self.thread.0), Some(self.thread.1), Some(self.time));
        (id.cpu, id.id) = (Some(self.cpu), Some(self.event as u64 + 1));
        let mut bytes = Vec::new();
        record.encode(&self.layout(), &id, &mut bytes).unwrap();
        self.records.push(bytes);
    }

    pub(crate) fn switch_to(&mut self, pid: u32, tid: u32, name: &str) {
        self.thread = (pid, tid);
        self.add(Record::Comm(Comm::new(pid, tid, name.as_bytes())));
    }

    /// An address inside the function.
    pub(crate) fn address(&mut self, function: &str) -> u64 {
        let known = self.functions.iter().position(|name| name == function);
        let address = CODE + 0x100 * known.unwrap_or(self.functions.len()) as u64;
        if known.is_none() {
            self.functions.push(function.into());
            self.add(Record::Ksymbol(Ksymbol::new(address, 0x80, KsymbolKind::OutOfLine, function.as_bytes())));
        }
        address + 0x10
    }

    pub(crate) fn sample(&mut self, sample: SampleBuilder) {
        let sample = sample.thread(self.thread.0, self.thread.1).time(self.time).id(self.event as u64 + 1);
        let mut bytes = Vec::new();
        sample.cpu(self.cpu).period(self.period).encode(&self.layout(), &mut bytes).unwrap();
        self.records.push(bytes);
        self.time += MILLISECOND;
    }

    /// Adds `count` samples of a stack, whose functions are given outermost first.
    pub(crate) fn stack(&mut self, functions: &[&str], count: usize) -> &mut Self {
        let mut chain = vec![PERF_CONTEXT_KERNEL];
        chain.extend(functions.iter().rev().map(|function| self.address(function)));
        let sample = SampleBuilder::new().misc(self.status).cpu_mode(CpuMode::Kernel);
        (0..count).for_each(|_| self.sample(sample.ip(chain[1]).callchain(&chain)));
        self
    }

    pub(crate) fn write(&self, path: &str) {
        let mut writer = Writer::new(File::create(path).unwrap(), &self.header).unwrap();
        self.records.iter().for_each(|record| writer.write(record).unwrap());
        writer.finish(&self.header).unwrap();
    }
}

/// Writes `perf.data`: 100 samples of two processes, with recursion and five truncated stacks.
pub(crate) fn example() {
    let mut made = Made::new();
    made.stack(&["main", "parse", "read"], 40).stack(&["main", "parse"], 10).stack(&["main", "write"], 5);
    made.stack(&["main", "parse", "nest", "parse", "read"], 20);
    made.switch_to(20, 21, "worker");
    made.cpu = 1;
    made.stack(&["start", "read"], 20);
    made.status = TRUNCATED;
    made.stack(&["nest", "write"], 5);
    made.write("perf.data");
}

pub(crate) const HOSTILE: [&str; 4] =
    ["</text><script>alert(1)</script>&amp;]]>", "=cmd|' /C calc'!A0", "a\u{1b}[2J\nb\u{ffff}", "f<[u8; 4], \"x\">"];

/// Writes `perf.data`, with [`HOSTILE`] as the names of a thread and of functions.
pub(crate) fn hostile() {
    let mut made = Made::new();
    made.switch_to(10, 10, "<b>;\u{7}\"");
    made.stack(&HOSTILE, 3).write("perf.data");
}
