//! Quantities as users type them.

use std::time::Duration;

/// Parses `2s`, `1.5m`, `250ms` and the like. A bare number is seconds.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let seconds = match unit {
        "ns" => 1e-9,
        "us" | "µs" => 1e-6,
        "ms" => 1e-3,
        "" | "s" => 1.0,
        "m" | "min" => 60.0,
        "h" => 3600.0,
        _ => f64::NAN,
    };
    const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 86_400);
    let parsed = number.trim().parse::<f64>().ok().and_then(|n| Duration::try_from_secs_f64(n * seconds).ok());
    parsed
        .filter(|time| !time.is_zero() && *time <= TEN_YEARS)
        .ok_or_else(|| "expected a time above zero and below ten years, such as 500ms, 2s, 5m or 1h".into())
}

/// Parses a size with one of the suffixes B, K, M and G.
pub(crate) fn bytes(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let shift = 10 * ["B", "K", "M", "G"].iter().position(|&known| known == unit)?;
    number.parse::<u64>().ok()?.checked_mul(1 << shift).filter(|&bytes| bytes > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_parse_or_are_refused() {
        for (text, millis) in [("2s", 2000), ("2", 2000), ("1.5m", 90_000), ("250 ms", 250), ("1h", 3_600_000)] {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "s", "0", "-1s", "2 weeks", "nan", "inf", "99999999999999999999h"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
