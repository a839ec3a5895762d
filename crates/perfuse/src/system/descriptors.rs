//! How many descriptors events may take.

use super::{FileLimits, file_limits};
use perfuse_records::text::{counted, grouped};
use std::fs;

/// No attachment takes more descriptors than this, whatever the limit. So many events take some seconds to open, and half
/// a gigabyte of the kernel's memory, which is charged to nobody.
pub const MOST_DESCRIPTORS: u64 = 1 << 18;

/// How many more descriptors this process may open.
pub fn free_descriptors() -> u64 {
    const FOLDER: &str = "/proc/self/fd";
    // From Linux 6.2 on, the folder's size is the number of its entries.
    let open = match fs::metadata(FOLDER).map_or(0, |folder| folder.len()) {
        0 => fs::read_dir(FOLDER).map_or(0, Iterator::count) as u64,
        size => size,
    };
    file_limits().soft.saturating_sub(open)
}

/// The descriptors that counters leave for procfs and for output: 16 under the usual limit.
pub(crate) fn reserved_descriptors() -> u64 {
    (file_limits().soft / 64).min(16)
}

/// Why `needed` descriptors cannot be had where events may take `available`, as the end of a sentence.
pub fn descriptor_shortage(needed: u64, available: u64) -> String {
    let amount = counted(needed, "descriptor");
    if needed > MOST_DESCRIPTORS {
        let most = grouped(MOST_DESCRIPTORS);
        return format!(
            "{amount}, and perfuse takes at most {most}; start the program under perfuse, or measure its \
             cgroup or fewer threads"
        );
    }
    let FileLimits { soft, hard } = file_limits();
    let cure = if soft < hard {
        "raise the limit of open files with `ulimit -n` or `perfuse::system::raise_file_limit`"
    } else {
        "raise the hard limit of open files (`ulimit -Hn`)"
    };
    format!("{amount}, and {} can be spared; {cure}", grouped(available))
}
