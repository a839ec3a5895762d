//! Decodes the records that are not samples.

use perfuse_sys::*;

use crate::bytes::{Cursor, until_nul};
use crate::*;

/// The room for a build id in `PERF_RECORD_MMAP2`.
pub(crate) const BUILD_ID_ROOM: usize = 20;

/// `None` if the record is too short.
pub(crate) fn other(raw: RawRecord<'_>) -> Option<Record<'_>> {
    let layout = raw.layout();
    let mut at = Cursor { rest: raw.body(), order: layout.order };
    let flag = |bit: u16| raw.misc() & bit != 0;
    let kind = raw.kind();
    Some(match kind {
        RecordType::MMAP | RecordType::MMAP2 => Record::Mmap(mmap(raw, at)?),
        RecordType::LOST => Record::Lost(Lost { id: at.u64()?, count: at.u64()? }),
        RecordType::COMM => Record::Comm(Comm {
            pid: at.u32()?,
            tid: at.u32()?,
            name: until_nul(at.rest),
            exec: flag(PERF_RECORD_MISC_COMM_EXEC),
        }),
        RecordType::EXIT | RecordType::FORK => {
            let task = Task {
                pid: at.u32()?,
                parent_pid: at.u32()?,
                tid: at.u32()?,
                parent_tid: at.u32()?,
                time: at.u64()?,
                synthesized: flag(PERF_RECORD_MISC_FORK_EXEC),
            };
            if kind == RecordType::FORK { Record::Fork(task) } else { Record::Exit(task) }
        }
        RecordType::THROTTLE | RecordType::UNTHROTTLE => {
            let change = Throttle { time: at.u64()?, id: at.u64()?, stream_id: at.u64()? };
            if kind == RecordType::THROTTLE { Record::Throttle(change) } else { Record::Unthrottle(change) }
        }
        RecordType::READ => {
            Record::Read(Read { pid: at.u32()?, tid: at.u32()?, counts: Counts::take(&mut at, layout.read_format)? })
        }
        RecordType::AUX => Record::Aux(Aux { offset: at.u64()?, size: at.u64()?, flags: at.u64()? }),
        RecordType::ITRACE_START => Record::ItraceStart(ItraceStart { pid: at.u32()?, tid: at.u32()? }),
        RecordType::LOST_SAMPLES => Record::LostSamples(at.u64()?),
        RecordType::SWITCH | RecordType::SWITCH_CPU_WIDE => Record::Switch(Switch {
            out: flag(PERF_RECORD_MISC_SWITCH_OUT),
            preempted: flag(PERF_RECORD_MISC_SWITCH_OUT_PREEMPT),
            other: if kind == RecordType::SWITCH {
                None
            } else {
                Some(crate::Thread { pid: at.u32()?, tid: at.u32()? })
            },
        }),
        RecordType::NAMESPACES => {
            let (pid, tid, count) = (at.u32()?, at.u32()?, at.u64()?);
            Record::Namespaces(Namespaces { pid, tid, links: at.words(count.checked_mul(2)?)? })
        }
        RecordType::KSYMBOL => Record::Ksymbol(Ksymbol {
            address: at.u64()?,
            length: at.u32()?,
            kind: at.u16()?.into(),
            unregistered: at.u16()? & 1 != 0,
            name: until_nul(at.rest),
        }),
        RecordType::BPF_EVENT => {
            Record::Bpf(Bpf { action: at.u16()?.into(), flags: at.u16()?, id: at.u32()?, tag: at.array()? })
        }
        RecordType::CGROUP => Record::Cgroup(Cgroup { id: at.u64()?, path: until_nul(at.rest) }),
        RecordType::TEXT_POKE => {
            let (address, old, new) = (at.u64()?, at.u16()?, at.u16()?);
            Record::TextPoke(TextPoke { address, old: at.bytes(old.into())?, new: at.bytes(new.into())? })
        }
        RecordType::AUX_OUTPUT_HW_ID => Record::AuxOutputHardwareId(at.u64()?),
        RecordType::CALLCHAIN_DEFERRED => Record::DeferredCallchain(DeferredCallchain {
            cookie: at.u64()?,
            callchain: Callchain::new(at.counted_words()?, CpuMode::User),
        }),
        _ => Record::Unknown(raw),
    })
}

fn mmap<'a>(raw: RawRecord<'a>, mut at: Cursor<'a>) -> Option<Mmap<'a>> {
    let mut map = Mmap {
        pid: at.u32()?,
        tid: at.u32()?,
        address: at.u64()?,
        length: at.u64()?,
        offset: at.u64()?,
        executable: raw.misc() & PERF_RECORD_MISC_MMAP_DATA == 0,
        cpu_mode: raw.cpu_mode(),
        ..Mmap::default()
    };
    if raw.kind() == RecordType::MMAP2 {
        // Decided for each record: the kernel falls back to the inode when it cannot read the build id.
        map.file = if raw.misc() & PERF_RECORD_MISC_MMAP_BUILD_ID != 0 {
            let [size, ..] = at.array::<4>()?;
            FileId::BuildId(at.bytes(BUILD_ID_ROOM as u64)?.get(..usize::from(size))?)
        } else {
            FileId::Inode { major: at.u32()?, minor: at.u32()?, inode: at.u64()?, generation: at.u64()? }
        };
        map.protection = at.u32()?;
        map.flags = at.u32()?;
    }
    map.path = until_nul(at.rest);
    Some(map)
}
