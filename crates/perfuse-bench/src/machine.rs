//! What a baseline remembers of its machine.

use perfuse::doubt::{Doubt, Kind};
use perfuse::system;
use std::collections::BTreeMap;
use std::fs;

/// Facts by name. They are compared as text, so later versions can add more.
pub(crate) type Machine = BTreeMap<String, String>;

pub(crate) fn this() -> Machine {
    let governor = fs::read_to_string("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor");
    let facts = [
        ("host", system::host_name()),
        ("arch", Some(std::env::consts::ARCH.into())),
        ("cpu", system::cpu_model()),
        ("cpus", std::thread::available_parallelism().ok().map(|count| count.to_string())),
        // The exact size moves a little from boot to boot.
        ("memory", system::total_memory().map(|bytes| format!("{:.0} GiB", bytes as f64 / f64::from(1 << 30)))),
        ("kernel", system::kernel_release()),
        ("governor", governor.ok().map(|name| name.trim().into())),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
}

/// A doubt on the facts that both have and that differ, if any do.
pub(crate) fn mismatch(then: &Machine, now: &Machine) -> Option<Doubt> {
    let differs = |(name, old): (&String, &String)| {
        Some(format!("{name} was {old:?} and is {:?}", now.get(name).filter(|new| *new != old)?))
    };
    let differences: Vec<_> = then.iter().filter_map(differs).collect();
    (!differences.is_empty()).then(|| Doubt::new(Kind::OTHER_MACHINE).detail(differences.join("; ")))
}
