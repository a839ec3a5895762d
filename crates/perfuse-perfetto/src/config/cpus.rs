//! Which CPUs are measured.

use super::not_followed;
use perfuse::system;
use perfuse_records::doubt::Doubt;
use std::collections::BTreeMap;

/// The CPUs that `target_cpu` and `cpuid` leave, online or not, or `None` if neither is set.
pub(super) fn choose(
    numbers: &[u32],
    prefixes: &[String],
    doubts: &mut Vec<Doubt>,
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
            doubts.push(not_followed(format!(
                "target_cpu {} is left out while it is not online",
                system::format_cpu_list(&absent)
            )));
        }
        cpus.retain(|cpu| numbers.contains(cpu));
    }
    if !prefixes.is_empty() {
        let descriptions = system::cpu_descriptions();
        let id = |cpu: &u32| arm_id(descriptions.get(cpu)?);
        cpus.retain(|cpu| id(cpu).is_some_and(|id| prefixes.iter().any(|prefix| id.starts_with(prefix))));
    }
    if !cpus.iter().any(|cpu| online.contains(cpu)) {
        let field = if prefixes.is_empty() { "target_cpu" } else { "cpuid, which only Arm CPUs have," };
        return Err(format!("{field} matches none of the online CPUs, {}", system::format_cpu_list(&online)));
    }
    Ok(Some(cpus))
}

/// Perfetto's id of a CPU: its implementer, part, variant and revision in hexadecimal, run together.
fn arm_id(description: &BTreeMap<String, String>) -> Option<String> {
    let hexadecimal = |field: &str| {
        let value = description.get(field)?;
        let number = value.strip_prefix("0x").map_or_else(|| value.parse(), |digits| u32::from_str_radix(digits, 16));
        Some(format!("{:x}", number.ok()?))
    };
    ["CPU implementer", "CPU part", "CPU variant", "CPU revision"].into_iter().map(hexadecimal).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_arm_cpus_have_ids() {
        let id = |fields: &[(&str, &str)]| {
            arm_id(&fields.iter().map(|&(name, value)| (name.into(), value.into())).collect())
        };
        let arm = [("CPU implementer", "0x41"), ("CPU variant", "0x1"), ("CPU part", "0xd05"), ("CPU revision", "10")];
        assert_eq!(id(&arm).as_deref(), Some("41d051a"));
        assert_eq!(id(&[("vendor_id", "GenuineIntel")]), None);
    }
}
