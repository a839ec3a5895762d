//! Quantities as people read them, and names as spreadsheets must.

use crate::Printable;

/// `1,234,567`.
pub fn grouped(number: u64) -> String {
    with_commas(number.to_string())
}

/// `1,234,567.89`.
pub fn grouped_decimal(number: f64, decimals: usize) -> String {
    with_commas(format!("{number:.decimals$}"))
}

fn with_commas(mut number: String) -> String {
    let sign = usize::from(number.starts_with('-'));
    let digits = number[sign..].bytes().take_while(u8::is_ascii_digit).count();
    for position in (1..digits.saturating_sub(2)).rev().step_by(3) {
        number.insert(sign + position, ',');
    }
    number
}

/// Nanoseconds in the largest unit that they fill: `1.50 µs`.
pub fn duration(nanos: u64) -> String {
    if nanos < 1_000 {
        return format!("{nanos} ns");
    }
    let step = Step::fitting(nanos as f64, "ns");
    format!("{:.2} {}", nanos as f64 / step.divisor, step.name)
}

/// Bytes in the largest unit that they fill: `64 KiB`, `1.5 MiB`.
pub fn size(bytes: u64) -> String {
    let step = Step::fitting(bytes as f64, "bytes");
    let value = bytes as f64 / step.divisor;
    let decimals = usize::from(value.fract() != 0.0);
    format!("{value:.decimals$} {}", step.name)
}

/// A measured value with about four digits: `1.235 ms`, `3.000 MiB`, `25.00 M`. `unit` is as for [`Step::fitting`].
pub fn quantity(value: f64, unit: &str) -> String {
    if unit.is_empty() && value < 1e5 && value.fract() == 0.0 {
        return value.to_string();
    }
    let step = Step::fitting(value, unit);
    let value = value / step.divisor;
    let decimals = 1 + usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$} {}", step.name).trim_end().into()
}

/// A multiple of a unit.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step<'a> {
    /// How many of the unit it is.
    pub divisor: f64,
    /// `ms`, `MiB`, or for a plain count `M`.
    pub name: &'a str,
}

impl<'a> Step<'a> {
    /// The largest that `value` fills. `unit` is `ns`, `bytes`, or empty for a plain count; any other has no multiples.
    pub fn fitting(value: f64, unit: &'a str) -> Self {
        let (base, names): (f64, &[&str]) = match unit {
            "ns" => (1000.0, &["ns", "µs", "ms", "s"]),
            "bytes" => (1024.0, &["B", "KiB", "MiB", "GiB", "TiB"]),
            "" => (1000.0, &["", "k", "M", "G", "T"]),
            name => return Self { divisor: 1.0, name },
        };
        let power = (1..names.len()).take_while(|&power| value >= base.powi(power as i32)).count();
        Self { divisor: base.powi(power as i32), name: names[power] }
    }
}

/// `1 sample`, `1,200 samples`.
pub fn counted(number: u64, thing: &str) -> String {
    format!("{} {thing}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// A share from 0 to 1 as `12.5%`. One that is too small to show is not called zero.
pub fn share(share: f64) -> String {
    if share > 0.0 && share < 0.001 { "under 0.1%".into() } else { format!("{:.1}%", 100.0 * share) }
}

/// The [`share`] that `part` is of `whole`.
pub fn share_of(part: u64, whole: u64) -> String {
    share(part as f64 / whole.max(1) as f64)
}

/// A name as a cell of a CSV file, before quoting: [`Printable`], and after an apostrophe if a spreadsheet would run it as
/// a formula or a parser skip it as a comment. Numbers need none of this.
pub fn csv_cell(name: impl AsRef<[u8]>) -> String {
    let text = Printable(name).to_string();
    if text.trim_start().starts_with(['=', '+', '-', '@', '#']) { format!("'{text}") } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        assert_eq!([0, 999, 1000, 123_456, 1_234_567].map(grouped), ["0", "999", "1,000", "123,456", "1,234,567"]);
        let decimals = [999.0, -123.0, -1234.5, 1_234_567.891].map(|number| grouped_decimal(number, 2));
        assert_eq!(decimals, ["999.00", "-123.00", "-1,234.50", "1,234,567.89"]);
        assert_eq!([0.0, 0.0004, 0.125].map(share), ["0.0%", "under 0.1%", "12.5%"]);
        assert_eq!([share_of(1, 8), share_of(0, 0)], ["12.5%", "0.0%"]);
    }

    #[test]
    fn quantities_get_a_fitting_unit() {
        assert_eq!([5, 1500, 2_000_000, 61_500_000_000].map(duration), ["5 ns", "1.50 µs", "2.00 ms", "61.50 s"]);
        assert_eq!([0, 1023, 65_536, 1_572_864].map(size), ["0 B", "1023 B", "64 KiB", "1.5 MiB"]);
        for (value, unit, text) in [
            (1_234_567.0, "ns", "1.235 ms"),
            (4.5e12, "ns", "4500.0 s"),
            (3_145_728.0, "bytes", "3.000 MiB"),
            (101.0, "", "101"),
            (0.25, "", "0.250"),
            (2.5e7, "", "25.00 M"),
            (1250.0, "Joules", "1250.0 Joules"),
        ] {
            assert_eq!(quantity(value, unit), text);
        }
    }

    #[test]
    fn no_cell_is_a_formula() {
        let cells = ["=1+1", " @x", "-a", "+a", "#a", "\t=a", "a=b"].map(csv_cell);
        assert_eq!(cells, ["'=1+1", "' @x", "'-a", "'+a", "'#a", r"\x09=a", "a=b"]);
    }
}
