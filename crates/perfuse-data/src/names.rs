//! The names that perf gives to events whose recording has none.

use perfuse_sys::*;

const HARDWARE: &str = "cycles instructions cache-references cache-misses branches branch-misses bus-cycles \
    stalled-cycles-frontend stalled-cycles-backend ref-cycles";
const SOFTWARE: &str = "cpu-clock task-clock page-faults context-switches cpu-migrations minor-faults major-faults \
    alignment-faults emulation-faults dummy bpf-output cgroup-switches";
const CACHES: &str = "L1-dcache L1-icache LLC dTLB iTLB branch node";

fn nth(names: &'static str, index: u64) -> Option<&'static str> {
    names.split(' ').nth(usize::try_from(index).ok()?)
}

/// The name of one of the kernel's generic events.
pub(crate) fn generic(attr: &perf_event_attr) -> Option<String> {
    // On hybrid CPUs the upper half selects the PMU.
    let config = attr.config & 0xffff_ffff;
    let name = match attr.type_ {
        PERF_TYPE_HARDWARE => nth(HARDWARE, config)?.to_owned(),
        PERF_TYPE_SOFTWARE => nth(SOFTWARE, attr.config)?.to_owned(),
        PERF_TYPE_HW_CACHE => {
            let operations = ["loads stores prefetches", "load-misses store-misses prefetch-misses"];
            format!(
                "{}-{}",
                nth(CACHES, config & 0xff)?,
                nth(operations.get(config as usize >> 16)?, config >> 8 & 0xff)?
            )
        }
        _ => return None,
    };
    Some(name + &modifiers(attr))
}

/// A name made of numbers, for any other event.
pub(crate) fn numeric(attr: &perf_event_attr) -> String {
    let name = match attr.type_ {
        PERF_TYPE_TRACEPOINT => return format!("tracepoint {}", attr.config),
        PERF_TYPE_RAW => format!("raw {:#x}", attr.config),
        PERF_TYPE_BREAKPOINT => {
            let access: String =
                "rwx".chars().zip(0..).filter(|kind| attr.bp_type >> kind.1 & 1 != 0).map(|kind| kind.0).collect();
            format!("mem:{:#x}:{access}", attr.bp_addr())
        }
        other => format!("type {other} config {:#x}", attr.config),
    };
    name + &modifiers(attr)
}

fn modifiers(attr: &perf_event_attr) -> String {
    let counted = |modes: &[(bool, char)]| modes.iter().filter(|mode| !mode.0).map(|mode| mode.1).collect::<String>();
    let mut letters = String::new();
    let limited = attr.exclude_kernel() || attr.exclude_user() || attr.exclude_hv();
    if limited {
        letters += &counted(&[(attr.exclude_kernel(), 'k'), (attr.exclude_user(), 'u'), (attr.exclude_hv(), 'h')]);
    }
    letters += &"p".repeat(attr.precise_ip().into());
    // perf leaves guests out of a plain event, but not out of one with modifiers, and spells out what differs from that.
    if attr.exclude_host() || attr.exclude_guest() == (limited || attr.precise_ip() != 0) {
        letters += &counted(&[(attr.exclude_host(), 'H'), (attr.exclude_guest(), 'G')]);
    }
    if letters.is_empty() { letters } else { format!(":{letters}") }
}
