//! What the CPUs are.

use crate::system::{field, read_text};
use std::collections::BTreeMap;

/// The first CPU's model, under the name that its architecture has for that.
pub fn cpu_model() -> Option<String> {
    let names = ["model name", "Model Name", "cpu model", "cpu", "uarch", "CPU part", "machine"];
    names.into_iter().find_map(|name| field("/proc/cpuinfo", name))
}

/// The fields that `/proc/cpuinfo` has for each CPU, by its number.
pub fn cpu_descriptions() -> BTreeMap<u32, BTreeMap<String, String>> {
    let describe = |block: &str| {
        let pairs = block.lines().filter_map(|line| line.split_once(':'));
        let fields: BTreeMap<String, String> =
            pairs.map(|(name, value)| (name.trim().into(), value.trim().into())).collect();
        Some((fields.get("processor")?.parse().ok()?, fields))
    };
    read_text("/proc/cpuinfo").unwrap_or_default().split("\n\n").filter_map(describe).collect()
}
