//! Gives each open event its ring.

use super::{
    attach::{Home, Opened},
    plan::Plan,
};
use crate::ring::{Mapping, Ring, TraceArea};
use crate::{Error, ErrorKind, Result, open::ring_error, system};
use perfuse_records::doubt::{Doubt, Kind};
use std::{collections::BTreeMap, os::fd::AsFd};

/// The index of the first descriptor of each ring.
pub(super) fn owners(opened: &[Opened]) -> Vec<usize> {
    let mut first = BTreeMap::new();
    for (index, opened) in opened.iter().enumerate() {
        first.entry(opened.home).or_insert(index);
    }
    first.into_values().collect()
}

/// Maps a ring on each owner, all of one size: the largest, up to the plan's, at which they fit in locked memory.
pub(super) fn map(plan: &mut Plan, opened: &[Opened], owners: &[usize]) -> Result<Vec<Ring>> {
    let wanted = plan.ring_bytes;
    let mut cause = None;
    loop {
        match owners.iter().map(|&owner| map_one(plan, &opened[owner])).collect() {
            Err::<_, Error>(error)
                if error.kind() == ErrorKind::LockedMemory && plan.ring_bytes > plan.smallest_ring =>
            {
                plan.ring_bytes /= 2;
                cause = error.raw_os_error();
            }
            Ok(rings) if plan.ring_bytes < wanted => {
                let why = match cause {
                    Some(libc::ENOMEM) => "the kernel cannot find that much memory",
                    _ => "more does not fit in locked memory (raise `ulimit -l` or kernel.perf_event_mlock_kb)",
                };
                plan.doubt(Doubt::new(Kind::SMALL_RINGS).amount(plan.ring_bytes as u64).detail(why));
                return Ok(rings);
            }
            outcome => return outcome,
        }
    }
}

fn map_one(plan: &Plan, owner: &Opened) -> Result<Ring> {
    let length = system::page_size() + plan.ring_bytes;
    let cpu = owner.home.cpu();
    // A read-only mapping is what tells the kernel to ignore the tail.
    let mapping = Mapping::new(owner.descriptor.as_fd(), 0, length, !plan.options.overwrites)
        .map_err(|error| ring_error(&plan.parts[owner.part].attr, cpu, plan.ring_bytes, error))?;
    Ring::new(mapping, cpu)
}

/// Sends the records of the descriptors from `first` on to their rings, and maps the AUX areas that are missing.
pub(super) fn connect(
    plan: &Plan,
    opened: &[Opened],
    first: usize,
    owners: &[usize],
    rings: &mut [Ring],
) -> Result<()> {
    let by_home: BTreeMap<Home, usize> =
        owners.iter().enumerate().map(|(ring, &owner)| (opened[owner].home, ring)).collect();
    for (index, event) in opened.iter().enumerate().skip(first) {
        let owner = owners[by_home[&event.home]];
        let ring = &mut rings[by_home[&event.home]];
        if index != owner {
            event.descriptor.set_output(Some(opened[owner].descriptor.as_fd()))?;
        }
        if let Some(area) = plan.options.area.filter(|area| area.source == event.source && ring.trace.is_none()) {
            let mapped = TraceArea::map(event.descriptor.as_fd(), &ring.mapping, area.bytes, area.overwrites);
            ring.trace = Some(mapped.map_err(|error| match error.raw_os_error() {
                errno @ Some(libc::EOPNOTSUPP) => {
                    let message = format!(
                        "cannot map an AUX area for {}: its PMU writes no trace; use one that does, such as intel_pt, \
                         cs_etm or arm_spe",
                        plan.options.sources[event.source].event.name().escape_debug()
                    );
                    Error::new(ErrorKind::UnsupportedOption, message).with_errno(errno)
                }
                _ => ring_error(&plan.parts[event.part].attr, ring.cpu, area.bytes, error),
            })?);
        }
    }
    Ok(())
}
