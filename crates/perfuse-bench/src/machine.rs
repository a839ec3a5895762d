//! What a baseline remembers of its machine.

use perfuse::system;
use std::collections::BTreeMap;
use std::fs;

/// Facts by name. They are compared as text, so later versions can add more.
pub(crate) type Machine = BTreeMap<String, String>;

pub(crate) fn this() -> Machine {
    let read = |path| fs::read_to_string(path).ok().map(|text| text.trim().to_string());
    let field = |path, names: &[&str]| {
        let text = read(path)?;
        let value =
            |name: &&str| text.lines().filter_map(|line| line.split_once(':')).find(|line| line.0.trim() == *name);
        Some(names.iter().find_map(value)?.1.trim().to_string())
    };
    // The exact size moves a little from boot to boot.
    let gibibytes =
        |text: String| Some(format!("{:.0} GiB", text.strip_suffix(" kB")?.parse::<f64>().ok()? / 1_048_576.0));
    let facts = [
        ("host", read("/proc/sys/kernel/hostname")),
        ("arch", Some(std::env::consts::ARCH.into())),
        (
            "cpu",
            field("/proc/cpuinfo", &["model name", "Model Name", "cpu model", "cpu", "uarch", "CPU part", "machine"]),
        ),
        ("cpus", std::thread::available_parallelism().ok().map(|count| count.to_string())),
        ("memory", field("/proc/meminfo", &["MemTotal"]).and_then(gibibytes)),
        ("kernel", system::kernel_release()),
        ("governor", read("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
}

/// A note on the facts that both have and that differ, if any do.
pub(crate) fn mismatch(then: &Machine, now: &Machine) -> Option<String> {
    let differs = |(name, old): (&String, &String)| {
        Some(format!("{name} was {old:?} and is {:?}", now.get(name).filter(|new| *new != old)?))
    };
    let differences: Vec<_> = then.iter().filter_map(differs).collect();
    (!differences.is_empty())
        .then(|| format!("the baseline is from a different machine or set-up: {}", differences.join("; ")))
}
