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

/// When a measurement that starts switched off is switched on, off again, and so on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Delay {
    /// Times after the start, in rising order.
    pub(crate) switches: Vec<Duration>,
}

/// Parses perf's `-D`: a time, or ranges such as `10-20,30-40`. A bare number is milliseconds.
pub(crate) fn delay(text: &str) -> Result<Delay, &'static str> {
    const EXPECTED: &str = "expected milliseconds, a time such as 2s, or rising ranges such as 100-200,500-600";
    if text == "-1" {
        return Err("there is no --control to end the wait; give a time, or mark the program's regions for --regions");
    }
    let time = |text: &str| {
        if text == "0" {
            Ok(Duration::ZERO)
        } else if text.ends_with(char::is_alphabetic) {
            duration(text)
        } else {
            duration(&format!("{text}ms"))
        }
    };
    let mut switches = Vec::new();
    for range in text.split(',') {
        match range.split_once('-') {
            Some((start, end)) => switches.extend([time(start), time(end)]),
            None if range == text => switches.push(time(text)),
            None => return Err(EXPECTED),
        }
    }
    let switches: Vec<_> = switches.into_iter().collect::<Result<_, _>>().map_err(|_| EXPECTED)?;
    if switches.is_sorted_by(|earlier, later| earlier < later) { Ok(Delay { switches }) } else { Err(EXPECTED) }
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
    fn delays_parse_or_are_refused() {
        for (text, millis) in [("500", &[500][..]), ("0", &[0]), ("2s", &[2000]), ("0-20,30-1s", &[0, 20, 30, 1000])] {
            assert_eq!(
                delay(text).unwrap().switches,
                Vec::from_iter(millis.iter().copied().map(Duration::from_millis))
            );
        }
        for text in ["", "-1", "soon", "20-10", "10,20", "10-20,15-30", "10-"] {
            assert!(delay(text).is_err(), "{text}");
        }
    }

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
