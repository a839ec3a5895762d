//! Tests of the whole crate through its public names.

mod by_hand;
mod round_trip;
mod tracepoints;

use perfuse_sys::perf_event_attr;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{ByteOrder, Layout};

const ORDERS: [ByteOrder; 2] = [ByteOrder::Little, ByteOrder::Big];

/// The same cases on every run, so there is no failure to remember.
fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn any_order() -> impl Strategy<Value = ByteOrder> {
    prop::sample::select(&ORDERS[..])
}

fn layout(order: ByteOrder, sample_type: u64, edit: impl FnOnce(&mut perf_event_attr)) -> Layout {
    let mut attr = perf_event_attr::default();
    attr.sample_type = sample_type;
    edit(&mut attr);
    Layout::new(&attr).with_byte_order(order)
}
