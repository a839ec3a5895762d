//! The kernel's symbols.

use std::fs::File;
use std::io::{self, BufRead, BufReader};

/// A line of `/proc/kallsyms`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelSymbol {
    /// Zero if it is hidden from this user.
    pub address: u64,
    /// Whether it is code.
    pub is_function: bool,
    /// Without its module.
    pub name: String,
}

/// The kernel's symbols, read as they are asked for: the whole list takes the kernel tens of milliseconds to print.
// Inline, so that a program which only counts compiles none of it.
#[inline]
pub fn kernel_symbols() -> io::Result<impl Iterator<Item = KernelSymbol>> {
    let parse = |line: String| {
        let mut fields = line.split_ascii_whitespace();
        let address = u64::from_str_radix(fields.next()?, 16).ok()?;
        let is_function = matches!(fields.next()?, "t" | "T" | "w" | "W");
        Some(KernelSymbol { address, is_function, name: fields.next()?.into() })
    };
    Ok(BufReader::new(File::open("/proc/kallsyms")?).lines().map_while(Result::ok).filter_map(parse))
}
