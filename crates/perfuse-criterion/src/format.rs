//! The units in criterion's output.

use criterion::{Throughput, measurement::ValueFormatter};
use perfuse::{Event, Software};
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
        let is_clock = event.is_software(Software::TaskClock) || event.is_software(Software::CpuClock);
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
    kept.iter().copied().find(|other| *other == text).unwrap_or_else(|| {
        kept.push(String::from(text).leak());
        kept[kept.len() - 1]
    })
}

impl ValueFormatter for Units {
    fn scale_values(&self, typical: f64, values: &mut [f64]) -> &'static str {
        let steps = [(1e9, "G", "s"), (1e6, "M", "ms"), (1e3, "k", "µs")];
        let Some((divisor, prefix, time)) = steps.into_iter().find(|step| typical * self.scale >= step.0) else {
            return self.scale_for_machines(values);
        };
        self.divide(values, divisor);
        if self.is_clock { time } else { forever(&format!("{prefix} {}", self.name)) }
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
