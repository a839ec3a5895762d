//! Sections, scopes, futures, labels and regions, against the real kernel.

#![allow(unsafe_code)]

mod allocations;
mod awaits;
mod budgets;
#[cfg(target_arch = "aarch64")]
mod hardware;
mod labels;
#[cfg(feature = "tracing")]
mod layer;
mod limits;
mod regions;
mod requests;
mod scopes;
mod sections;
mod tasks;
mod times;

use perfuse::{
    Software,
    count::{Doubt, Status},
    measure::{Cost, Events, MeasureExt, Meter, Scopes, measure},
};
use std::{
    pin::Pin,
    task::{Context, Poll, Waker},
    time::Duration,
};
use testkit::FreshPages;

#[inline(never)]
fn touch(pages: usize) {
    FreshPages::new(pages).touch();
}

/// Page faults, on a thread whose stack and code for them are warm.
fn fault_events() -> Events {
    warm_up();
    Events::new(Software::PageFaults).unwrap()
}

fn warm_up() {
    std::hint::black_box([1u8; 64 << 10]);
    touch(1);
}

fn faults(cost: &Cost) -> u64 {
    cost["page-faults"].value().unwrap()
}

/// The first use of some code or memory faults too, which `spare` allows for.
#[track_caller]
fn assert_faults(cost: &Cost, pages: u64, spare: u64) {
    assert!((pages..=pages + spare).contains(&faults(cost)), "{cost:?} for {pages} pages");
}

fn poll<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// Is pending once, under any executor.
async fn pause() {
    let mut paused = false;
    let once = |context: &mut Context<'_>| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending }
    };
    std::future::poll_fn(once).await;
}

fn descriptors() -> usize {
    std::fs::read_dir("/proc/self/fd").unwrap().count()
}
