//! Quantities as people read them.

/// `1,234,567`.
pub fn grouped(number: u64) -> String {
    let mut text = number.to_string();
    for position in (1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(position, ',');
    }
    text
}

/// Nanoseconds in the largest unit that they fill: `1.50 µs`.
pub fn duration(nanos: u64) -> String {
    let (scale, unit) = match nanos {
        0..1_000 => return format!("{nanos} ns"),
        1_000..1_000_000 => (1e3, "µs"),
        1_000_000..1_000_000_000 => (1e6, "ms"),
        _ => (1e9, "s"),
    };
    format!("{:.2} {unit}", nanos as f64 / scale)
}

/// `1 sample`, `1,200 samples`.
pub fn counted(number: u64, thing: &str) -> String {
    format!("{} {thing}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// A share from 0 to 1 as `12.5%`. One that is too small to show is not called zero.
pub fn share(share: f64) -> String {
    if share > 0.0 && share < 0.001 { "under 0.1%".into() } else { format!("{:.1}%", 100.0 * share) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        assert_eq!([0, 999, 1000, 123_456, 1_234_567].map(grouped), ["0", "999", "1,000", "123,456", "1,234,567"]);
        assert_eq!([5, 1500, 2_000_000, 61_500_000_000].map(duration), ["5 ns", "1.50 µs", "2.00 ms", "61.50 s"]);
        assert_eq!([0.0, 0.0004, 0.125].map(share), ["0.0%", "under 0.1%", "12.5%"]);
    }
}
