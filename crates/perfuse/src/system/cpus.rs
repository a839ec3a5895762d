//! The CPUs, and lists of them.

use crate::{Error, ErrorKind, Result};
use std::{fmt::Write, fs};

/// Well above what any kernel can be built for. It bounds the memory that a list can ask for.
const MAX_CPUS: u32 = 65_536;

/// The CPUs that are online, in order. The list can have holes, and need not start at 0.
pub fn online_cpus() -> Result<Vec<u32>> {
    // Some sandboxes have no sysfs.
    listed("online").or_else(|error| {
        let cpus = fs::read_to_string("/proc/stat").map(|text| cpus_in_stat(&text)).unwrap_or_default();
        if cpus.is_empty() { Err(error) } else { Ok(cpus) }
    })
}

/// The CPUs that are online or could be brought online, in order.
#[doc(hidden)]
pub fn possible_cpus() -> Result<Vec<u32>> {
    listed("possible").or_else(|_| online_cpus())
}

/// The CPUs that are installed. A virtual machine may have room for hundreds more.
pub fn present_cpus() -> Result<Vec<u32>> {
    listed("present").or_else(|_| online_cpus())
}

fn listed(name: &str) -> Result<Vec<u32>> {
    let path = format!("/sys/devices/system/cpu/{name}");
    parse_cpu_list(&fs::read_to_string(&path).map_err(|error| Error::os(&format!("cannot read {path}"), error))?)
}

fn cpus_in_stat(text: &str) -> Vec<u32> {
    text.lines().filter_map(|line| line.strip_prefix("cpu")?.split(' ').next()?.parse().ok()).collect()
}

/// Reads a list such as `0,2-5` into ordered numbers with no repeats. Numbers stop at 65,535.
#[doc(hidden)]
pub fn parse_cpu_list(text: &str) -> Result<Vec<u32>> {
    let text = text.trim();
    let mut cpus = Vec::new();
    for range in text.split_terminator(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        match (first.trim().parse::<u32>(), last.trim().parse::<u32>()) {
            (Ok(first), Ok(last)) if first <= last && last < MAX_CPUS => {
                cpus.resize(cpus.len().max(last as usize + 1), false);
                cpus[first as usize..=last as usize].fill(true);
            }
            _ => {
                let message = format!(
                    "{range:?} is no CPU or range of CPUs; write a list such as 0,2-5, with numbers below {MAX_CPUS}"
                );
                return Err(Error::new(ErrorKind::InvalidOption, message));
            }
        }
    }
    Ok((0..cpus.len() as u32).filter(|&cpu| cpus[cpu as usize]).collect())
}

/// Writes ordered numbers as a list such as `0,2-5`.
#[doc(hidden)]
pub fn format_cpu_list(cpus: &[u32]) -> String {
    let mut text = String::new();
    for run in cpus.chunk_by(|a, b| a.checked_add(1) == Some(*b)) {
        _ = write!(text, "{}{}", if text.is_empty() { "" } else { "," }, run[0]);
        if let [_, .., last] = run {
            _ = write!(text, "-{last}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_with_holes_are_read_and_written() {
        for (text, cpus) in [("0", &[0][..]), ("1-3,8,10-11", &[1, 2, 3, 8, 10, 11]), ("", &[])] {
            assert_eq!(parse_cpu_list(&format!("{text}\n")).unwrap(), cpus);
            assert_eq!(format_cpu_list(cpus), text);
        }
        assert_eq!(parse_cpu_list("5,1-2,2").unwrap(), [1, 2, 5]);
        assert_eq!(cpus_in_stat("cpu  1 2\ncpu1 1 2\ncpu12 3 4\nintr 5\n"), [1, 12]);
    }

    #[test]
    fn bad_lists_are_refused() {
        for text in ["a", "3-1", "1,,2", "-1", "1-", "0-4294967295", "1-2-3", ","] {
            assert_eq!(parse_cpu_list(text).unwrap_err().kind(), ErrorKind::InvalidOption, "{text}");
        }
    }
}
