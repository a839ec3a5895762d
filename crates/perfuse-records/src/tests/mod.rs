//! Tests of the whole crate through its public names.

mod by_hand;
mod round_trip;
mod tracepoints;

use perfuse_sys::perf_event_attr;

use crate::{ByteOrder, Layout};

const ORDERS: [ByteOrder; 2] = [ByteOrder::Little, ByteOrder::Big];

fn layout(order: ByteOrder, sample_type: u64, edit: impl FnOnce(&mut perf_event_attr)) -> Layout {
    let mut attr = perf_event_attr::default();
    attr.sample_type = sample_type;
    edit(&mut attr);
    Layout::new(&attr).with_byte_order(order)
}
