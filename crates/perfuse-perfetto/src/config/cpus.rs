//! Which CPUs are measured.

use perfuse::system;
use std::collections::BTreeMap;

/// The CPUs that `target_cpu` and `cpuid` leave, online or not, or `None` if neither is set.
pub(super) fn choose(
    numbers: &[u32],
    prefixes: &[String],
    notes: &mut Vec<String>,
) -> Result<Option<Vec<u32>>, String> {
    if numbers.is_empty() && prefixes.is_empty() {
        return Ok(None);
    }
    let online = system::online_cpus().map_err(|error| error.to_string())?;
    let mut cpus = system::possible_cpus().map_err(|error| error.to_string())?;
    if !numbers.is_empty() {
        let mut absent: Vec<_> = numbers.iter().copied().filter(|cpu| !online.contains(cpu)).collect();
        absent.sort_unstable();
        absent.dedup();
        if !absent.is_empty() {
            notes.push(format!("target_cpu {} is left out while it is not online", system::format_cpu_list(&absent)));
        }
        cpus.retain(|cpu| numbers.contains(cpu));
    }
    if !prefixes.is_empty() {
        let ids = arm_ids(&std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default());
        cpus.retain(|cpu| ids.get(cpu).is_some_and(|id| prefixes.iter().any(|prefix| id.starts_with(prefix))));
    }
    if !cpus.iter().any(|cpu| online.contains(cpu)) {
        let field = if prefixes.is_empty() { "target_cpu" } else { "cpuid, which only Arm CPUs have," };
        return Err(format!("{field} matches none of the online CPUs, {}", system::format_cpu_list(&online)));
    }
    Ok(Some(cpus))
}

/// Perfetto's id of each CPU: its implementer, part, variant and revision in hexadecimal, run together.
fn arm_ids(cpuinfo: &str) -> BTreeMap<u32, String> {
    let describe = |block: &str| {
        let number = |key: &str| {
            let mut pairs = block.lines().filter_map(|line| line.split_once(':'));
            let value = pairs.find(|(name, _)| name.trim() == key)?.1.trim();
            value.strip_prefix("0x").map_or_else(|| value.parse(), |digits| u32::from_str_radix(digits, 16)).ok()
        };
        let parts = ["CPU implementer", "CPU part", "CPU variant", "CPU revision"].map(number);
        let id: Option<String> = parts.iter().map(|part| part.map(|part| format!("{part:x}"))).collect();
        number("processor").zip(id)
    };
    cpuinfo.split("\n\n").filter_map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_arm_cpus_have_ids() {
        let block = |cpu, part| {
            let id = format!("CPU implementer\t: 0x41\nCPU variant\t: 0x1\nCPU part\t: {part}\nCPU revision\t: 10");
            format!("processor\t: {cpu}\nCPU architecture: 8\n{id}\n\n")
        };
        let ids = arm_ids(&(block(0, "0xd05") + &block(4, "0xd44")));
        assert_eq!(Vec::from_iter(ids), [(0, "41d051a".into()), (4, "41d441a".into())]);
        assert!(arm_ids("processor\t: 0\nvendor_id\t: GenuineIntel\n\n").is_empty());
    }
}
