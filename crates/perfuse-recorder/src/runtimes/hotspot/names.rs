//! The JVM's names, as a Java programmer writes them.

/// A symbol's text, which is in modified UTF-8: each UTF-16 unit is encoded by itself.
pub(super) fn decode(mut bytes: &[u8]) -> Option<String> {
    let mut units = Vec::with_capacity(bytes.len());
    while let Some(&first) = bytes.split_off_first() {
        let (bits, more) = match first {
            0x01..=0x7f => (first, 0),
            0xc0..=0xdf => (first & 0x1f, 1),
            0xe0..=0xef => (first & 0x0f, 2),
            _ => return None,
        };
        let rest = bytes.split_off(..more)?;
        units.push(rest.iter().fold(u16::from(bits), |unit, byte| unit << 6 | u16::from(byte & 0x3f)));
    }
    (!units.is_empty()).then(|| String::from_utf16_lossy(&units))
}

/// `java.util.HashMap.get`
pub(super) fn function(class: &str, method: &str) -> String {
    format!("{}.{method}", stable(class).replace('/', "."))
}

/// A class's name without what differs between runs: a hidden class has its address, and a lambda may have a number.
fn stable(class: &str) -> &str {
    let Some((class, _address)) = class.rsplit_once("+0x") else { return class };
    let unnumbered = class.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('$');
    unnumbered.filter(|class| class.ends_with("$$Lambda")).unwrap_or(class)
}

/// `java/util/HashMap.java`
pub(super) fn file(class: &str, source_file: &str) -> String {
    match class.rsplit_once('/') {
        Some((package, _)) if !source_file.contains('/') => format!("{package}/{source_file}"),
        _ => source_file.into(),
    }
}

/// `(int, String[])` for `(I[Ljava/lang/String;)V`.
pub(super) fn parameters(signature: &str) -> Option<String> {
    let mut rest = signature.strip_prefix('(')?;
    let mut parameters = Vec::new();
    while !rest.starts_with(')') {
        let element = rest.trim_start_matches('[');
        let dimensions = rest.len() - element.len();
        let (code, after) = element.split_at_checked(1)?;
        rest = after;
        let name = match code {
            "B" => "byte",
            "C" => "char",
            "D" => "double",
            "F" => "float",
            "I" => "int",
            "J" => "long",
            "S" => "short",
            "Z" => "boolean",
            "L" => {
                let (class, after) = rest.split_once(';')?;
                rest = after;
                class.rsplit('/').next()?
            }
            _ => return None,
        };
        parameters.push(format!("{name}{}", "[]".repeat(dimensions)));
    }
    Some(format!("({})", parameters.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_have_nothing_that_differs_between_runs() {
        assert_eq!(function("a/B$$Lambda$14+0x0000000800c03000", "run"), "a.B$$Lambda.run");
        assert_eq!(function("a/B$$Lambda+0x00007f0000001000", "run"), "a.B$$Lambda.run");
        assert_eq!(function("a/B$1", "run"), "a.B$1.run");
    }

    #[test]
    fn signatures_and_symbols_are_decoded_or_refused() {
        assert_eq!(parameters("(I[[JLjava/util/Map$Entry;)V").unwrap(), "(int, long[][], Map$Entry)");
        assert_eq!(decode(b"\xc3\xa9\xed\xa0\xb5\xed\xb1\xa5").unwrap(), "\u{e9}\u{1d465}");
        assert_eq!([parameters("(I"), parameters("(Lx"), parameters("(é)"), decode(b"\xe0")], [const { None }; 4]);
    }
}
