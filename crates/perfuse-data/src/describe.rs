//! A header as text.

use std::fmt;

use perfuse_records::{ByteOrder, Printable};

use crate::codec::Input;
use crate::features::*;
use crate::{Event, Feature, Header};

/// The names of the `PERF_SAMPLE_*` bits, lowest first.
const SAMPLE_FIELDS: &str = "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER \
    STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE \
    WEIGHT_STRUCT";

type Lines = Vec<(&'static str, String)>;

/// Lines of the form `# key : value`, with perf's keys where it has them.
impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        lines(self).iter().try_for_each(|(key, value)| writeln!(f, "# {key} : {}", Printable(value)))
    }
}

fn lines(header: &Header) -> Lines {
    let seconds = |time: u64| format!("{}.{:06}", time / 1_000_000_000, time % 1_000_000_000 / 1000);
    let times = header.sample_times.clone().map(std::ops::RangeInclusive::into_inner);
    let single = [
        ("hostname", header.hostname.clone()),
        ("os release", header.os_release.clone()),
        ("perf version", header.tool_version.clone()),
        ("arch", header.arch.clone()),
        ("byte order", Some(if header.byte_order == ByteOrder::Big { "big-endian" } else { "little-endian" }.into())),
        ("nrcpus online", header.cpus_online.map(|count| count.to_string())),
        ("nrcpus avail", header.cpus_available.map(|count| count.to_string())),
        ("cpudesc", header.cpu_description.clone()),
        ("cpuid", header.cpu_id.clone()),
        ("total memory", header.total_memory.map(|bytes| format!("{} kB", bytes / 1024))),
        ("cmdline", Some(header.command.join(" "))),
        ("time of first sample", times.map(|times| seconds(times.0))),
        ("time of last sample", times.map(|times| seconds(times.1))),
        ("sample duration", times.map(|times| format!("{:.3} ms", times.1.saturating_sub(times.0) as f64 / 1e6))),
        (
            "reference time",
            header.clock.map(|at| {
                format!("{} since 1970 = {} on clock {}", seconds(at.wall_time), seconds(at.time), at.clock_id)
            }),
        ),
    ];
    let mut lines: Lines =
        single.into_iter().filter_map(|(key, value)| Some((key, value.filter(|value| !value.is_empty())?))).collect();
    lines.extend(header.events.iter().map(|one| ("event", event(one))));
    // Real groups do not overlap, so together they name each event once at most.
    let mut next = 0;
    for group in &header.groups {
        if group.leader >= next {
            next = group.leader.saturating_add(group.size);
            let names: Vec<_> =
                header.events.iter().take(next).skip(group.leader).map(|event| &event.name[..]).collect();
            lines.push(("group", format!("{{{}}}", names.join(","))));
        }
    }
    for feature in &header.features {
        if describe(feature, header.byte_order, &mut lines).is_none() && !feature.data.is_empty() {
            lines.push(("damaged feature", feature.number.to_string()));
        }
    }
    for build in &header.build_ids {
        let id: String = build.id.iter().map(|byte| format!("{byte:02x}")).collect();
        lines.push(("build id", format!("{id} {}", Printable(&build.path))));
    }
    lines
        .extend(header.attachments.iter().map(|one| ("attachment", format!("{}, {} bytes", one.name, one.data.len()))));
    lines.extend(header.doubts.iter().map(|doubt| ("note", doubt.to_string())));
    lines
}

fn event(event: &Event) -> String {
    let attr = &event.attr;
    let fields = SAMPLE_FIELDS.split(' ').zip(0..).filter(|field| attr.sample_type >> field.1 & 1 != 0);
    format!(
        "name = {}, type = {}, config = {:#x}, {} = {}, sample_type = {}, ids = {}",
        event.name,
        attr.type_,
        attr.config,
        if attr.freq() { "sample_freq" } else { "sample_period" },
        attr.sample_period,
        fields.map(|field| field.0).collect::<Vec<_>>().join("|"),
        event.ids.len()
    )
}

fn capabilities(at: &mut Input<'_>) -> Option<String> {
    Some(at.list(|at| Some(format!("{}={}", at.string()?, at.string()?)))?.join(", "))
}

fn cache(at: &mut Input<'_>) -> Option<String> {
    let (level, line, _sets, ways) = (at.u32()?, at.u32()?, at.u32()?, at.u32()?);
    Some(format!("L{level} {} {} [{}], {ways} ways, lines of {line} bytes", at.string()?, at.string()?, at.string()?))
}

fn numa_node(at: &mut Input<'_>) -> Option<String> {
    Some(format!("{}, total = {} kB, free = {} kB, cpus = {}", at.u32()?, at.u64()?, at.u64()?, at.string()?))
}

fn describe(feature: &Feature, order: ByteOrder, lines: &mut Lines) -> Option<()> {
    let at = &mut Input::new(&feature.data, order);
    let mut add = |key, values: Vec<String>| lines.extend(values.into_iter().map(|value| (key, value)));
    match feature.number {
        CPU_TOPOLOGY => {
            add("sibling sockets", vec![at.list(Input::string)?.join(" ")]);
            add("sibling threads", vec![at.list(Input::string)?.join(" ")]);
        }
        NUMA_TOPOLOGY => add("numa node", at.list(numa_node)?),
        BRANCH_STACK => add("contains", vec!["samples with branch stacks".into()]),
        PMU_MAPPINGS => {
            let pmus = at.list(|at| at.u32().zip(at.string()).map(|(number, name)| format!("{name} = {number}")))?;
            add("pmu mappings", vec![pmus.join(", ")]);
        }
        AUXTRACE => add("contains", vec!["AUX area data (a hardware trace)".into()]),
        STAT => add("contains", vec!["counts from `perf stat record`".into()]),
        CACHES => {
            let _version = at.u32()?;
            add("cache", at.list(cache)?);
        }
        MEMORY_TOPOLOGY => {
            let (_version, block, nodes) = (at.u64()?, at.u64()?, at.u64()?);
            add("memory nodes", vec![format!("{nodes}, in blocks of {block:#x} bytes")]);
        }
        CLOCK_RESOLUTION => add("clock resolution", vec![format!("{} ns", at.u64()?)]),
        DIRECTORY => add("directory data version", vec![at.u64()?.to_string()]),
        BPF_PROGRAMS => add("bpf programs", vec![at.u32()?.to_string()]),
        BPF_TYPES => add("bpf type tables", vec![at.u32()?.to_string()]),
        COMPRESSED => {
            let (_version, _method, level, ratio) = (at.u32()?, at.u32()?, at.u32()?, at.u32()?);
            add("compressed", vec![format!("Zstd, level = {level}, ratio = {ratio}")]);
        }
        CPU_PMU_CAPABILITIES => add("pmu capabilities", vec![format!("cpu: {}", capabilities(at)?)]),
        HYBRID_TOPOLOGY => add("hybrid cpus", at.list(|at| Some(format!("{}: {}", at.string()?, at.string()?)))?),
        PMU_CAPABILITIES => {
            add(
                "pmu capabilities",
                at.list(|at| capabilities(at).zip(at.string()).map(|(all, pmu)| format!("{pmu}: {all}")))?,
            );
        }
        SIMPLEPERF_META => {
            while let (Some(key), Some(value)) = (at.c_string(), at.c_string()) {
                add("simpleperf", vec![format!("{key} = {}", value.replace('\n', " "))]);
            }
        }
        SIMPLEPERF_FILES | SIMPLEPERF_FILES2 => add("contains", vec!["simpleperf's symbol tables".into()]),
        number => add("unknown feature", vec![format!("{number}, {} bytes", feature.data.len())]),
    }
    Some(())
}
