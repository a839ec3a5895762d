//! Where the kernel's code is.

use crate::system::{KernelSymbol, kernel_symbols, read_text};

/// The symbol at the start of the kernel's code, `_text` or else `_stext`, unless addresses are hidden from this user.
pub fn kernel_text() -> Option<KernelSymbol> {
    let mut found: Option<KernelSymbol> = None;
    // Only per-CPU variables come before it.
    for symbol in kernel_symbols().ok()?.take(5000).filter(|symbol| symbol.address != 0) {
        match symbol.name.as_str() {
            "_text" => return Some(symbol),
            "_stext" => found = Some(symbol),
            _ if found.as_ref().is_some_and(|start| symbol.address > start.address) => break,
            _ => {}
        }
    }
    found
}

/// A loaded module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelModule {
    /// Where it starts.
    pub address: u64,
    /// In bytes.
    pub size: u64,
    /// As `lsmod` shows it.
    pub name: String,
}

/// The modules whose addresses this user may know, by address.
pub fn kernel_modules() -> Vec<KernelModule> {
    let parse = |line: &str| {
        let [name, size, _, _, _, address, ..] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        let address = u64::from_str_radix(address.strip_prefix("0x")?, 16).ok().filter(|&address| address != 0)?;
        Some(KernelModule { address, size: size.parse().ok()?, name: name.into() })
    };
    let mut modules: Vec<_> = read_text("/proc/modules").unwrap_or_default().lines().filter_map(parse).collect();
    modules.sort_by_key(|module| module.address);
    modules
}
