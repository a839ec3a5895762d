//! Readable names for Rust and C++ symbols.

use cpp_demangle::DemangleOptions;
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

/// The language whose scheme a symbol is mangled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mangling {
    Rust,
    /// It has a hash where generic arguments would be.
    LegacyRust,
    Cpp,
    None,
}

impl Mangling {
    pub(crate) fn of(symbol: &[u8]) -> Self {
        // Rust's old scheme is a part of C++'s, in which a function has no parameters after its name.
        let is_rust = |symbol: &str| rustc_demangle::try_demangle(symbol).is_ok() && !symbol.contains("_GLOBAL__N");
        match symbol {
            [b'_', b'R', ..] => Self::Rust,
            [b'_', b'Z', ..] if str::from_utf8(symbol).is_ok_and(is_rust) => Self::LegacyRust,
            [b'_', b'Z', ..] => Self::Cpp,
            _ => Self::None,
        }
    }
}

/// Leaves out Rust's hashes, and as perf does the parameters and return types of C++.
pub(crate) fn demangle(symbol: &[u8]) -> Arc<str> {
    let text = String::from_utf8_lossy(symbol);
    let mut name = Capped(String::new());
    let is_readable = match Mangling::of(symbol) {
        Mangling::Rust | Mangling::LegacyRust => {
            rustc_demangle::try_demangle(&text).is_ok_and(|rust| write!(name, "{rust:#}").is_ok())
        }
        Mangling::Cpp => write_cpp(&text, DemangleOptions::new().no_params(), &mut name),
        Mangling::None => false,
    };
    if is_readable { name.0.into() } else { text.into() }
}

/// Like [`demangle`], but a C++ function has its parameters, and what the optimizer added to its name.
pub(crate) fn full_name(symbol: &[u8]) -> Arc<str> {
    let text = String::from_utf8_lossy(symbol);
    let mut name = Capped(String::new());
    if Mangling::of(symbol) != Mangling::Cpp || !write_cpp(&text, DemangleOptions::new(), &mut name) {
        return demangle(symbol);
    }
    match text.split_once('.') {
        Some((_, suffix)) => format!("{} [clone .{suffix}]", name.0).into(),
        None => name.0.into(),
    }
}

fn write_cpp(symbol: &str, options: DemangleOptions, name: &mut Capped) -> bool {
    // After a dot comes what the optimizer added: `.cold`, `.isra.0`.
    let parsed = cpp_demangle::Symbol::new(symbol.split('.').next().unwrap_or_default().as_bytes());
    parsed.is_ok_and(|parsed| parsed.structured_demangle(name, &options.no_return_type()).is_ok())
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
