//! Sampling, against the real kernel. Page faults are the ground truth: each fresh page gives one, at its address.

#![allow(unsafe_code)]

mod bpf;
mod control;
mod fields;
mod machine;
mod rings;
#[cfg(feature = "tokio")]
mod stream;
mod targets;

use perfuse::{
    event::Software,
    sample::{Batch, Builder, Fields, Sampler},
};
use perfuse_records::OwnedRecord;
use std::time::Duration;
use testkit::{FreshPages, page_size};

const LONG: Duration = Duration::from_secs(3600);

/// A sample with its address for each page fault.
fn faults() -> Builder {
    Sampler::builder(Software::PageFaults).fields(Fields::ADDR)
}

/// Fresh pages that know their addresses.
struct Pages {
    pages: FreshPages,
    addresses: Vec<u64>,
}

impl Pages {
    fn new(count: usize) -> Self {
        let pages = FreshPages::new(count);
        Self { addresses: (0..count).map(|page| pages.address() + (page * page_size()) as u64).collect(), pages }
    }

    fn touched(count: usize) -> Self {
        let mut pages = Self::new(count);
        pages.touch();
        pages
    }

    #[inline(never)]
    fn touch(&mut self) {
        self.pages.touch();
    }

    fn holds(&self, address: Option<u64>) -> bool {
        address.is_some_and(|address| self.addresses.binary_search(&address).is_ok())
    }

    /// The addresses of the samples that are in these pages.
    fn hits(&self, batch: &Batch<'_>) -> Vec<u64> {
        batch.iter().filter_map(|entry| entry.sample()?.address()).filter(|&at| self.holds(Some(at))).collect()
    }
}

/// Makes at least this many faults, in little memory even where pages are large.
fn flood(faults: usize) {
    (0..faults.div_ceil(64)).for_each(|_| FreshPages::new(64).touch());
}

fn samples(batch: &Batch<'_>) -> u64 {
    batch.iter().filter_map(|entry| entry.sample()).count() as u64
}

fn read_to_end(sampler: &mut Sampler) -> Vec<OwnedRecord> {
    let mut records = Vec::new();
    while let Some(batch) = sampler.wait(LONG).unwrap() {
        records.extend(batch.iter().map(|entry| entry.to_owned()));
    }
    records
}

/// The CPUs that this thread may run on.
fn allowed_cpus() -> Vec<u32> {
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
    let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    let online = perfuse::system::online_cpus().unwrap();
    perfuse::system::parse_cpu_list(list.trim()).unwrap().into_iter().filter(|cpu| online.contains(cpu)).collect()
}
