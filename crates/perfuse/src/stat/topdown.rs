//! The vendors' formulas for level 1 of the top-down method.
//!
//! They are those of Intel's perfmon metrics, AMD's Processor Programming References ("Pipeline Utilization"), and Arm's
//! telemetry specifications.

use crate::system::{self, PMUS};
use crate::{Error, ErrorKind, Result};
use std::collections::BTreeMap;
use std::path::Path;

/// The shares of one type of core.
pub(super) struct Level {
    pub(super) pmu: &'static str,
    /// Each name, with a formula for its fraction of the slots.
    pub(super) shares: Vec<(&'static str, String)>,
    /// Whether the PMU has room for all their events at once.
    pub(super) fits_in_one_group: bool,
}

struct Shares {
    retiring: String,
    bad_speculation: String,
    frontend: String,
    backend: String,
}

impl Shares {
    fn on(self, pmu: &'static str) -> Level {
        let shares = vec![
            ("retiring", self.retiring),
            ("bad_speculation", self.bad_speculation),
            ("frontend_bound", self.frontend),
            ("backend_bound", self.backend),
        ];
        // The watchdog holds a counter, so a group that needs them all would open and never count.
        let has_watchdog = system::number("/proc/sys/kernel/nmi_watchdog") == Some(1);
        Level { pmu, shares, fits_in_one_group: !has_watchdog }
    }
}

/// The first CPU's fields in `/proc/cpuinfo`.
struct Cpu(BTreeMap<String, String>);

impl Cpu {
    fn text(&self, field: &str) -> &str {
        self.0.get(field).map_or("", String::as_str)
    }

    fn number(&self, field: &str) -> Option<u32> {
        let text = self.text(field);
        text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u32::from_str_radix(digits, 16)).ok()
    }

    fn name(&self) -> String {
        let fields = ["vendor_id", "cpu family", "model", "CPU implementer", "CPU part"];
        let known = fields.iter().filter_map(|&field| Some(format!("{field} {}", self.0.get(field)?)));
        let model = system::cpu_model().unwrap_or_else(|| "this CPU".into());
        format!("{model} ({})", known.collect::<Vec<_>>().join(", "))
    }
}

pub(super) fn level_1() -> Result<Vec<Level>> {
    if !system::has_pmu() {
        let message = "the top-down metrics need a PMU, and this machine has none, as is usual in a virtual one";
        return Err(Error::new(ErrorKind::NoPmu, message));
    }
    let cpu = Cpu(system::cpu_descriptions().into_values().next().unwrap_or_default());
    let levels: Vec<Level> = match cpu.text("vendor_id") {
        "GenuineIntel" => ["cpu", "cpu_core", "cpu_atom"].into_iter().filter_map(|pmu| intel(&cpu, pmu)).collect(),
        "AuthenticAMD" => Vec::from_iter(amd(&cpu)),
        _ => Vec::from_iter(neoverse(&cpu)),
    };
    if levels.is_empty() {
        let message = format!(
            "no top-down formulas are known for {}; they are for Intel from Sandy Bridge on where the kernel has the \
             topdown-* events, AMD from Zen 4 on, and Neoverse N2, N3 and V1 to V3. The metrics frontend_cycles_idle and \
             backend_cycles_idle come nearest",
            cpu.name()
        );
        return Err(Error::new(ErrorKind::UnsupportedEvent, message));
    }
    Ok(levels)
}

/// The kernel's names for its events tell which of Intel's three methods a PMU has.
fn intel(cpu: &Cpu, pmu: &'static str) -> Option<Level> {
    let has = |event: &str| Path::new(PMUS).join(pmu).join("events").join(event).exists();
    let model = cpu.number("model").filter(|_| cpu.number("cpu family") == Some(6));
    if has("slots") && has("topdown-retiring") {
        Some(Level { fits_in_one_group: true, ..intel_metrics(pmu, model).on(pmu) })
    } else if has("topdown-bad-spec") {
        Some(intel_atom(pmu, model?)?.on(pmu))
    } else if !has("topdown-recovery-bubbles") {
        None
    } else if system::number("/sys/devices/system/cpu/smt/active") == Some(1) {
        // A thread has half of the slots while its sibling runs, and all of them while that is idle.
        let alone = "cpu@event=0x3c,umask=2,name=one_thread_active@ / cpu@event=0x3c,umask=1,name=ref_xclk@";
        Some(Level { fits_in_one_group: false, ..intel_bubbles(&format!("(2 * cycles * (1 + {alone}))")).on(pmu) })
    } else {
        Some(intel_bubbles("topdown-total-slots").on(pmu))
    }
}

/// The register PERF_METRICS, from Ice Lake on. Some cores put slots in the wrong share, which other events correct.
fn intel_metrics(pmu: &str, model: Option<u32>) -> Shares {
    let event = |name: &str| format!("{pmu}@topdown-{name}@");
    let all = ["retiring", "bad-spec", "fe-bound", "be-bound"].map(event).join(" + ");
    let share = |name: &str| format!("{} / ({all})", event(name));
    let per_slot = |terms: &str| format!("{pmu}@{terms}@ / {pmu}@slots@");
    let mut frontend = share("fe-bound");
    let mut backend = share("be-bound");
    match model {
        // Ice Lake, Tiger Lake and Rocket Lake.
        Some(0x6a | 0x6c | 0x7d | 0x7e | 0x8c | 0x8d | 0xa7) => {
            frontend += &format!(" - {}", per_slot("event=0x0d,umask=0x10,name=uop_dropping"));
            backend += &format!(" + 5 * {}", per_slot("event=0x0d,umask=1,cmask=1,edge=1,name=clears_count"));
        }
        // Sapphire, Emerald and Granite Rapids; Alder, Raptor and Meteor Lake.
        Some(0x8f | 0xcf | 0xad | 0xae | 0x97 | 0x9a | 0xb7 | 0xba | 0xbf | 0xaa | 0xac) => {
            frontend += &format!(" - {}", per_slot("event=0xad,umask=0x10,name=uop_dropping"));
        }
        _ => {}
    }
    let retiring = share("retiring");
    Shares {
        bad_speculation: format!("max(1 - ({frontend} + {backend} + {retiring}), 0)"),
        retiring,
        frontend,
        backend,
    }
}

/// The small cores count the slots of each share.
fn intel_atom(pmu: &str, model: u32) -> Option<Shares> {
    const GRACEMONT_WIDTH: u32 = 5;
    let width = match model {
        // Tremont.
        0x86 | 0x96 | 0x9c => 4,
        0x97 | 0x9a | 0xb7 | 0xba | 0xbe | 0xbf => GRACEMONT_WIDTH,
        // Crestmont.
        0xaa | 0xac | 0xaf | 0xb6 => 6,
        _ => return None,
    };
    let share = |name: &str| format!("{pmu}@topdown-{name}@ / ({width} * {pmu}@cpu-cycles@)");
    let [retiring, frontend, backend] = ["retiring", "fe-bound", "be-bound"].map(share);
    let bad_speculation =
        if width == GRACEMONT_WIDTH { format!("1 - ({frontend} + {backend} + {retiring})") } else { share("bad-spec") };
    Some(Shares { retiring, bad_speculation, frontend, backend })
}

/// Sandy Bridge to Cascade Lake. The kernel gives each event the scale that turns it into slots.
fn intel_bubbles(slots: &str) -> Shares {
    Shares {
        retiring: format!("topdown-slots-retired / {slots}"),
        bad_speculation: format!("(topdown-slots-issued - topdown-slots-retired + topdown-recovery-bubbles) / {slots}"),
        frontend: format!("topdown-fetch-bubbles / {slots}"),
        backend: format!("1 - (topdown-fetch-bubbles + topdown-slots-issued + topdown-recovery-bubbles) / {slots}"),
    }
}

fn amd(cpu: &Cpu) -> Option<Level> {
    let width = match (cpu.number("cpu family")?, cpu.number("model")?) {
        // Zen 4, which shares its family with Zen 3.
        (0x19, 0x10..=0x1f | 0x60..=0xaf) => 6,
        // Zen 5 and 6.
        (0x1a, _) => 8,
        _ => return None,
    };
    let slots = format!("({width} * cpu@event=0x76,name=ls_not_halted_cyc@)");
    let unused = |mask: u8, name: &str| format!("cpu@event=0x1a0,umask={mask:#x},name={name}@ / {slots}");
    let retired = "cpu@event=0xc1,name=ex_ret_ops@";
    let shares = Shares {
        retiring: format!("{retired} / {slots}"),
        bad_speculation: format!("(cpu@event=0xaa,umask=7,name=de_src_op_disp@ - {retired}) / {slots}"),
        frontend: unused(0x01, "no_ops_from_frontend"),
        backend: unused(0x1e, "backend_stalls"),
    };
    let mut level = shares.on("cpu");
    level.shares.push(("smt_contention", unused(0x60, "smt_contention")));
    Some(level)
}

/// The cycles that Arm moves to bad speculation from the two kinds of stall.
struct Recovery {
    event: &'static str,
    frontend_cycles: u32,
    backend_cycles: u32,
}

fn neoverse(cpu: &Cpu) -> Option<Level> {
    const ARM: u32 = 0x41;
    const V1: u32 = 0xd40;
    const N2: u32 = 0xd49;
    const V2: u32 = 0xd4f;
    const V3: u32 = 0xd84;
    const N3: u32 = 0xd8e;
    let part = cpu.number("CPU part").filter(|_| cpu.number("CPU implementer") == Some(ARM))?;
    let width = match part {
        N2 | N3 => 5,
        V1 | V2 => 8,
        V3 => 10,
        _ => return None,
    };
    let mispredicted = "r10@name=br_mis_pred@";
    let Recovery { event, frontend_cycles, backend_cycles } = match part {
        V1 => Recovery { event: mispredicted, frontend_cycles: 4, backend_cycles: 0 },
        N2 | V2 => Recovery { event: mispredicted, frontend_cycles: 1, backend_cycles: 3 },
        _ => Recovery { event: "r8162@name=stall_frontend_flush@", frontend_cycles: 1, backend_cycles: 0 },
    };
    let cycles = "r11@name=cpu_cycles@";
    // Before r0p3, the N2 counts one stalled slot of the front end too many in each cycle.
    let has_erratum = part == N2 && cpu.number("CPU variant") == Some(0) && cpu.number("CPU revision") < Some(3);
    let excess = u32::from(has_erratum);
    let stalled = |event: &str, excess: u32| format!("({event} / {cycles} - {excess}) / {width}");
    let used = format!("(1 - {})", stalled("r3f@name=stall_slot@", excess));
    let retired = "r3a@name=op_retired@ / r3b@name=op_spec@";
    let recovering = |length: u32| format!("{length} * {event} / {cycles}");
    let shares = Shares {
        retiring: format!("{used} * {retired}"),
        bad_speculation: format!("{used} * (1 - {retired}) + {}", recovering(frontend_cycles + backend_cycles)),
        frontend: format!("{} - {}", stalled("r3e@name=stall_slot_frontend@", excess), recovering(frontend_cycles)),
        backend: format!("{} - {}", stalled("r3d@name=stall_slot_backend@", 0), recovering(backend_cycles)),
    };
    Some(shares.on("cpu"))
}
