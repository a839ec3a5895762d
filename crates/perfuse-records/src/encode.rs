//! Writes records as the kernel would.

use perfuse_sys::*;

use crate::bytes::Numbers;
use crate::layout::HEADER;
use crate::parse::BUILD_ID_ROOM;
use crate::*;

/// One record that is being appended to a buffer.
pub(crate) struct Encoder<'o> {
    out: &'o mut Vec<u8>,
    start: usize,
    order: ByteOrder,
}

impl Encoder<'_> {
    /// Appends the record whose body `fill` writes, and whose type and `misc` field it returns; or, on failure, nothing.
    pub(crate) fn record(
        out: &mut Vec<u8>,
        order: ByteOrder,
        fill: impl FnOnce(&mut Encoder<'_>) -> Result<(RecordType, u16), Error>,
    ) -> Result<(), Error> {
        let start = out.len();
        out.extend_from_slice(&[0; HEADER]);
        let mut encoder = Encoder { out, start, order };
        let result = fill(&mut encoder).and_then(|(kind, misc)| encoder.close(kind, misc));
        if result.is_err() {
            out.truncate(start);
        }
        result
    }

    fn close(&mut self, kind: RecordType, misc: u16) -> Result<(), Error> {
        let size = self.out.len() - self.start;
        let size = u16::try_from(size).map_err(|_| Error::TooLarge(size))?;
        let header = &mut self.out[self.start..];
        // Reading native bytes in the target order swaps them exactly when the orders differ.
        header[..4].copy_from_slice(&self.order.u32(kind.0.to_ne_bytes()).to_ne_bytes());
        header[4..6].copy_from_slice(&self.order.u16(misc.to_ne_bytes()).to_ne_bytes());
        header[6..8].copy_from_slice(&self.order.u16(size.to_ne_bytes()).to_ne_bytes());
        Ok(())
    }

    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        self.out.extend_from_slice(bytes);
    }

    fn u16(&mut self, value: u16) {
        self.bytes(&self.order.u16(value.to_ne_bytes()).to_ne_bytes());
    }

    pub(crate) fn u32(&mut self, value: u32) {
        self.bytes(&self.order.u32(value.to_ne_bytes()).to_ne_bytes());
    }

    #[inline]
    pub(crate) fn u64(&mut self, value: u64) {
        self.out.extend_from_slice(&self.order.u64(value.to_ne_bytes()).to_ne_bytes());
    }

    pub(crate) fn u64_if(&mut self, present: bool, value: u64) {
        if present {
            self.u64(value);
        }
    }

    pub(crate) fn pair(&mut self, first: u32, second: u32) {
        self.u32(first);
        self.u32(second);
    }

    pub(crate) fn words(&mut self, words: Words<'_>) {
        words.iter().for_each(|word| self.u64(word));
    }

    /// Adds zeros up to the next multiple of 8 bytes.
    pub(crate) fn pad(&mut self) {
        let size = (self.out.len() - self.start).next_multiple_of(8);
        self.out.resize(self.start + size, 0);
    }

    fn string(&mut self, text: &[u8]) -> Result<(), Error> {
        if text.contains(&0) {
            return Err(Error::Unrepresentable("name, which has a NUL byte in it"));
        }
        self.bytes(text);
        self.bytes(&[0]);
        self.pad();
        Ok(())
    }

    fn trailer(&mut self, layout: &Layout, id: &SampleId) {
        if layout.trailer_size == 0 {
            return;
        }
        if layout.has(PERF_SAMPLE_TID) {
            self.pair(id.pid.unwrap_or(0), id.tid.unwrap_or(0));
        }
        self.u64_if(layout.has(PERF_SAMPLE_TIME), id.time.unwrap_or(0));
        self.u64_if(layout.has(PERF_SAMPLE_ID), id.id.unwrap_or(0));
        self.u64_if(layout.has(PERF_SAMPLE_STREAM_ID), id.stream_id.unwrap_or(0));
        if layout.has(PERF_SAMPLE_CPU) {
            self.pair(id.cpu.unwrap_or(0), 0);
        }
        self.u64_if(layout.has(PERF_SAMPLE_IDENTIFIER), id.id.unwrap_or(0));
    }
}

impl Record<'_> {
    /// Appends the record to `out` in the given layout, which need not be the one it was read by.
    ///
    /// `id` fills the fields at the end of the record, with 0 for those it lacks. A sample has its own and ignores it.
    ///
    /// # Errors
    /// If the record would pass 65535 bytes, or holds what the layout cannot express. `out` is then as it was.
    pub fn encode(&self, layout: &Layout, id: &SampleId, out: &mut Vec<u8>) -> Result<(), Error> {
        if let Record::Sample(sample) = self {
            return SampleBuilder::from(*sample).encode(layout, out);
        }
        Encoder::record(out, layout.order, |to| {
            let (kind, misc) = body(self, layout, to)?;
            if kind.is_kernel() {
                to.trailer(layout, id);
            }
            Ok((kind, misc))
        })
    }
}

fn bit(set: bool, bit: u16) -> u16 {
    if set { bit } else { 0 }
}

fn body(record: &Record<'_>, layout: &Layout, to: &mut Encoder<'_>) -> Result<(RecordType, u16), Error> {
    let mut misc = 0;
    let kind = match *record {
        Record::Sample(_) => RecordType::SAMPLE,
        Record::Mmap(map) => return mmap(&map, to),
        Record::Comm(comm) => {
            misc = bit(comm.exec, PERF_RECORD_MISC_COMM_EXEC);
            to.pair(comm.pid, comm.tid);
            to.string(comm.name)?;
            RecordType::COMM
        }
        Record::Fork(task) | Record::Exit(task) => {
            misc = bit(task.synthesized, PERF_RECORD_MISC_FORK_EXEC);
            to.pair(task.pid, task.parent_pid);
            to.pair(task.tid, task.parent_tid);
            to.u64(task.time);
            if matches!(record, Record::Fork(_)) { RecordType::FORK } else { RecordType::EXIT }
        }
        Record::Lost(lost) => {
            to.u64(lost.id);
            to.u64(lost.count);
            RecordType::LOST
        }
        Record::LostSamples(count) => {
            to.u64(count);
            RecordType::LOST_SAMPLES
        }
        Record::Throttle(change) | Record::Unthrottle(change) => {
            to.u64(change.time);
            to.u64(change.id);
            to.u64(change.stream_id);
            if matches!(record, Record::Throttle(_)) { RecordType::THROTTLE } else { RecordType::UNTHROTTLE }
        }
        Record::Read(read) => {
            to.pair(read.pid, read.tid);
            read.counts.encode(layout.read_format, to)?;
            RecordType::READ
        }
        Record::Aux(aux) => {
            to.u64(aux.offset);
            to.u64(aux.size);
            to.u64(aux.flags);
            RecordType::AUX
        }
        Record::ItraceStart(start) => {
            to.pair(start.pid, start.tid);
            RecordType::ITRACE_START
        }
        Record::Switch(switch) => {
            misc = bit(switch.out, PERF_RECORD_MISC_SWITCH_OUT);
            misc |= bit(switch.preempted, PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
            let Some(crate::Thread { pid, tid }) = switch.other else { return Ok((RecordType::SWITCH, misc)) };
            to.pair(pid, tid);
            RecordType::SWITCH_CPU_WIDE
        }
        Record::Namespaces(namespaces) => {
            let count = namespaces.links.len() / 2;
            to.pair(namespaces.pid, namespaces.tid);
            to.u64(count as u64);
            to.words(namespaces.links.part(0, count * 2));
            RecordType::NAMESPACES
        }
        Record::Ksymbol(symbol) => {
            to.u64(symbol.address);
            to.u32(symbol.length);
            to.u16(symbol.kind.into());
            to.u16(symbol.unregistered.into());
            to.string(symbol.name)?;
            RecordType::KSYMBOL
        }
        Record::Bpf(program) => {
            to.u16(program.action.into());
            to.u16(program.flags);
            to.u32(program.id);
            to.bytes(&program.tag);
            RecordType::BPF_EVENT
        }
        Record::Cgroup(cgroup) => {
            to.u64(cgroup.id);
            to.string(cgroup.path)?;
            RecordType::CGROUP
        }
        Record::TextPoke(poke) => {
            misc = CpuMode::Kernel as u16;
            to.u64(poke.address);
            // A length that does not fit makes the whole record too large.
            to.u16(poke.old.len() as u16);
            to.u16(poke.new.len() as u16);
            to.bytes(poke.old);
            to.bytes(poke.new);
            to.pad();
            RecordType::TEXT_POKE
        }
        Record::AuxOutputHardwareId(id) => {
            to.u64(id);
            RecordType::AUX_OUTPUT_HW_ID
        }
        Record::DeferredCallchain(deferred) => {
            misc = CpuMode::User as u16;
            to.u64(deferred.cookie);
            to.u64(deferred.callchain.len() as u64);
            to.words(deferred.callchain.words());
            RecordType::CALLCHAIN_DEFERRED
        }
        Record::Unknown(raw) => {
            if raw.layout().order != layout.order {
                return Err(Error::Unrepresentable("record of unknown type in the other byte order"));
            }
            let trailer = if raw.kind().is_kernel() { usize::from(raw.layout().trailer_size) } else { 0 };
            let size = raw.body().len().checked_sub(trailer).ok_or(Error::Malformed(raw.kind()))?;
            to.bytes(&raw.body()[..size]);
            misc = raw.misc();
            raw.kind()
        }
    };
    Ok((kind, misc))
}

fn mmap(map: &Mmap<'_>, to: &mut Encoder<'_>) -> Result<(RecordType, u16), Error> {
    let mut misc = map.cpu_mode as u16 | bit(!map.executable, PERF_RECORD_MISC_MMAP_DATA);
    to.pair(map.pid, map.tid);
    to.u64(map.address);
    to.u64(map.length);
    to.u64(map.offset);
    match map.file {
        FileId::Unknown => return to.string(map.path).map(|()| (RecordType::MMAP, misc)),
        FileId::Inode { major, minor, inode, generation } => {
            to.pair(major, minor);
            to.u64(inode);
            to.u64(generation);
        }
        FileId::BuildId(id) => {
            let mut room = [0; BUILD_ID_ROOM];
            room.get_mut(..id.len()).ok_or(Error::Unrepresentable("build id of over 20 bytes"))?.copy_from_slice(id);
            misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
            to.bytes(&[id.len() as u8, 0, 0, 0]);
            to.bytes(&room);
        }
    }
    to.pair(map.protection, map.flags);
    to.string(map.path).map(|()| (RecordType::MMAP2, misc))
}
