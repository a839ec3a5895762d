//! Turns a header into feature sections.

use std::collections::BTreeMap;

use perfuse_sys::{PERF_SAMPLE_BRANCH_STACK, perf_event_attr};

use super::*;
use crate::codec::Output;
use crate::{BuildId, Header};

/// The longest path that perf has room for.
const MAX_PATH: usize = 4000;

/// Writes attributes cut to `size`.
pub(crate) fn attr(attr: &perf_event_attr, size: u32, out: &mut Output) {
    let mut attr = *attr;
    attr.size = size;
    out.raw(&attr.to_bytes(out.order)[..size as usize]);
}

/// The sections by number.
pub(crate) fn sections(header: &Header, attr_size: u32) -> BTreeMap<u8, Vec<u8>> {
    // These describe how another file stored its records.
    let kept = header.features.iter().filter(|feature| ![AUXTRACE, DIRECTORY, COMPRESSED].contains(&feature.number));
    let mut sections: BTreeMap<_, _> = kept.map(|feature| (feature.number, feature.data.clone())).collect();
    for number in TRACING_DATA..=CLOCK_REFERENCE {
        let mut out = Output::new(header.byte_order);
        if section(number, header, attr_size, &mut out).is_some() && !out.bytes.is_empty() {
            sections.insert(number, out.bytes);
        }
    }
    if header.events.iter().any(|event| event.attr.sample_type & PERF_SAMPLE_BRANCH_STACK != 0) {
        sections.entry(BRANCH_STACK).or_default();
    }
    sections
}

/// Writes one section, unless the header has nothing for it.
fn section<'a>(number: u8, header: &Header, attr_size: u32, out: &'a mut Output) -> Option<&'a mut Output> {
    Some(match number {
        TRACING_DATA => {
            tracing::write(header, out);
            out
        }
        BUILD_ID => {
            for build in &header.build_ids {
                build_id(build, 0, out);
            }
            out
        }
        HOSTNAME => out.string(header.hostname.as_ref()?),
        OS_RELEASE => out.string(header.os_release.as_ref()?),
        VERSION => out.string(header.tool_version.as_ref()?),
        ARCH => out.string(header.arch.as_ref()?),
        CPU_COUNT => {
            let available = header.cpus_available.or(header.cpus_online)?;
            out.u32(available).u32(header.cpus_online.unwrap_or(available))
        }
        CPU_DESCRIPTION => out.string(header.cpu_description.as_ref()?),
        CPU_ID => out.string(header.cpu_id.as_ref()?),
        TOTAL_MEMORY => out.u64(header.total_memory? / 1024),
        COMMAND if !header.command.is_empty() => {
            out.count(header.command.len());
            for word in &header.command {
                out.string(word);
            }
            out
        }
        EVENT_NAMES => {
            out.count(header.events.len()).u32(attr_size);
            for event in &header.events {
                attr(&event.attr, attr_size, out);
                out.count(event.ids.len()).string(&event.name).words(&event.ids);
            }
            out
        }
        GROUPS if !header.groups.is_empty() => {
            out.count(header.groups.len());
            for group in &header.groups {
                out.string(&group.name).count(group.leader).count(group.size);
            }
            out
        }
        SAMPLE_TIMES => {
            let times = header.sample_times.as_ref()?;
            out.u64(*times.start()).u64(*times.end())
        }
        CLOCK_REFERENCE => {
            let clock = header.clock?;
            out.u32(1).u32(clock.clock_id).u64(clock.wall_time).u64(clock.time)
        }
        _ => return None,
    })
}

/// Writes a build id as a record of this type, unless its path is too long.
pub(crate) fn build_id(build: &BuildId, kind: u32, out: &mut Output) {
    if build.path.len() > MAX_PATH {
        return;
    }
    let length = build.id.len().min(BUILD_ID_ROOM);
    let mut room = [0; 24];
    room[..length].copy_from_slice(&build.id[..length]);
    room[BUILD_ID_ROOM] = length as u8;
    let size = 36 + (build.path.len() + 1).next_multiple_of(8);
    // The process number stands for the host, as opposed to one of its guests.
    out.u32(kind).u16(build.cpu_mode as u16 | BUILD_ID_HAS_SIZE).u16(size as u16).u32(u32::MAX);
    out.raw(&room).padded(&build.path);
}
