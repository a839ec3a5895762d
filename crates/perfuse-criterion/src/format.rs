//! The units in criterion's output.

use criterion::{Throughput, measurement::ValueFormatter};
use perfuse::records::text::Step;
use perfuse::{Event, count::is_clock};
use std::sync::{Mutex, PoisonError};

#[derive(Debug)]
pub(crate) struct Units {
    /// What one is called, after multiplying a count by `scale`.
    name: String,
    scale: f64,
    is_clock: bool,
}

impl Units {
    pub(crate) fn of(event: &Event) -> Self {
        let is_clock = is_clock(event);
        let name = if is_clock { "ns" } else { event.unit().unwrap_or(event.name()) };
        Self { name: name.escape_debug().to_string(), scale: event.scale().unwrap_or(1.0), is_clock }
    }

    fn divide(&self, values: &mut [f64], divisor: f64) {
        values.iter_mut().for_each(|value| *value *= self.scale / divisor);
    }
}

/// Criterion wants its units to live for ever. Each different one is leaked once.
fn forever(text: &str) -> &'static str {
    static KEPT: Mutex<Vec<&str>> = Mutex::new(Vec::new());
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = kept.iter().find(|other| **other == text) {
        return known;
    }
    let leaked = String::from(text).leak();
    kept.push(leaked);
    leaked
}

impl ValueFormatter for Units {
    fn scale_values(&self, typical: f64, values: &mut [f64]) -> &'static str {
        let step = Step::fitting(typical * self.scale, if self.is_clock { "ns" } else { "" });
        self.divide(values, step.divisor);
        if self.is_clock { step.name } else { forever(format!("{} {}", step.name, self.name).trim_start()) }
    }

    fn scale_throughputs(&self, _: f64, throughput: &Throughput, values: &mut [f64]) -> &'static str {
        let (amount, each) = match *throughput {
            Throughput::Bits(bits) => (bits, "bit"),
            Throughput::Bytes(bytes) | Throughput::BytesDecimal(bytes) => (bytes, "byte"),
            Throughput::Elements(elements) | Throughput::ElementsAndBytes { elements, .. } => (elements, "element"),
        };
        self.divide(values, amount.max(1) as f64);
        forever(&format!("{}/{each}", self.name))
    }

    fn scale_for_machines(&self, values: &mut [f64]) -> &'static str {
        self.divide(values, 1.0);
        forever(&self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use perfuse::Software;

    #[test]
    fn values_get_a_fitting_unit() {
        let (faults, clock) = (Units::of(&Software::PageFaults.into()), Units::of(&Software::TaskClock.into()));
        let mut values = [4000.0];
        assert_eq!((faults.scale_values(999.0, &mut values), values), ("page-faults", [4000.0]));
        assert_eq!((faults.scale_values(4000.0, &mut values), values), ("k page-faults", [4.0]));
        assert_eq!(
            (faults.scale_throughputs(4.0, &Throughput::Bytes(8), &mut values), values),
            ("page-faults/byte", [0.5])
        );
        assert_eq!(clock.scale_values(2e6, &mut values), "ms");
    }
}
