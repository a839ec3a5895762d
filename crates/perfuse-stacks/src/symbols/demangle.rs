//! Readable names for Rust and C++ symbols.

use std::fmt::Write;
use std::sync::Arc;

/// A short symbol can stand for a name of any length. One that grows past this stays mangled.
const MAX_NAME: usize = 16 << 10;

struct Capped(String);

impl Write for Capped {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_NAME { Err(std::fmt::Error) } else { Ok(()) }
    }
}

/// Leaves out Rust's hashes, and as perf does the parameters and return types of C++.
pub(super) fn demangle(symbol: &[u8]) -> Arc<str> {
    let symbol = String::from_utf8_lossy(symbol);
    let mut name = Capped(String::new());
    // Rust's old scheme is a part of C++'s, in which a function has no parameters after its name.
    let rust = rustc_demangle::try_demangle(&symbol).ok().filter(|_| symbol.starts_with('_'));
    let is_readable = match rust {
        Some(rust) if symbol.starts_with("_R") || !symbol.contains("_GLOBAL__N") => write!(name, "{rust:#}").is_ok(),
        _ if symbol.starts_with("_Z") => {
            let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
            // After a dot comes what the optimizer added: `.cold`, `.isra.0`.
            let parsed = cpp_demangle::Symbol::new(symbol.split('.').next().unwrap_or_default().as_bytes());
            parsed.is_ok_and(|parsed| parsed.structured_demangle(&mut name, &options).is_ok())
        }
        _ => false,
    };
    if is_readable { name.0.into() } else { symbol.into() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_read_as_in_the_source() {
        for (symbol, name) in [
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.1234567", "core::fmt::write"),
            ("_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"),
            ("_ZN5shape4AreaIiE3sumEPKii", "shape::Area<int>::sum"),
            ("_ZN12_GLOBAL__N_13runEv.cold", "(anonymous namespace)::run"),
            ("_Z4pickIiET_S0_", "pick<int>"),
            ("main.cold", "main.cold"),
            ("Render", "Render"),
            ("_Z", "_Z"),
        ] {
            assert_eq!(&*super::demangle(symbol.as_bytes()), name);
        }
    }
}
