//! The readers against a stand-in for the kernel.

use super::{Batch, SampledEvent, catalog::Catalog};
use crate::ErrorKind;
use crate::ring::{self, Mapping, Ring, TraceArea};
use perfuse_records::Layout;
use perfuse_sys::{perf_event_attr, perf_event_mmap_page as Page};
use std::{mem::ManuallyDrop, mem::offset_of, thread};
use testkit::Random;

const PAGE: usize = 4096;
const SIZE: usize = 256;
const HEAD: usize = offset_of!(Page, data_head);
const TAIL: usize = offset_of!(Page, data_tail);

struct Kernel {
    page: ManuallyDrop<Mapping>,
    head: u64,
}

impl Kernel {
    /// Writes a record as the kernel does, unless the ring is full.
    fn write(&mut self, record: &[u8]) -> bool {
        if (self.head as usize).wrapping_sub(self.page.load_low(TAIL)) + record.len() > SIZE {
            return false;
        }
        self.page.write_around(PAGE, SIZE, self.head, record);
        self.head = self.head.wrapping_add(record.len() as u64);
        self.page.store(HEAD, self.head);
        true
    }

    fn write_backward(&mut self, record: &[u8]) {
        self.head = self.head.wrapping_sub(record.len() as u64);
        self.page.write_around(PAGE, SIZE, self.head, record);
        self.page.store(HEAD, self.head);
    }
}

fn mapping(offset: u64, size: u64) -> Mapping {
    let mapping = Mapping::blank(PAGE + SIZE);
    mapping.store(offset_of!(Page, data_offset), offset);
    mapping.store(offset_of!(Page, data_size), size);
    mapping
}

fn ring_at(position: u64) -> (Kernel, Ring) {
    let mapping = mapping(PAGE as u64, SIZE as u64);
    mapping.store(HEAD, position);
    mapping.store(TAIL, position);
    (Kernel { page: mapping.alias(), head: position }, Ring::new(mapping, None).unwrap())
}

fn record(random: &mut Random, size: usize) -> Vec<u8> {
    let mut bytes = random.bytes(size);
    bytes[6..8].copy_from_slice(&(size as u16).to_ne_bytes());
    bytes
}

fn any_record(random: &mut Random) -> Vec<u8> {
    let size = 8 + 8 * random.below(12);
    record(random, size)
}

/// Reads a ring in both ways that a batch offers, which must agree.
fn read(ring: &mut Ring) -> crate::Result<Vec<Vec<u8>>> {
    let (name, pmu, ids) = Default::default();
    let mut catalog = Catalog::default();
    catalog.events.push(SampledEvent {
        name,
        pmu,
        source: 0,
        attr: perf_event_attr::default(),
        layout: Layout::default(),
        ids,
    });
    ring.acquire()?;
    let batch = Batch { catalog: &catalog, rings: std::slice::from_mut(ring), sorted: None };
    let records: Vec<Vec<u8>> = batch.iter().map(|entry| entry.raw().bytes().to_vec()).collect();
    assert_eq!(batch.chunks().flat_map(|(_, run)| ring::split(run)).collect::<Vec<_>>(), records);
    Ok(records)
}

#[test]
fn every_size_survives_every_wrap_position() {
    let mut random = Random(1);
    // The positions themselves wrap too: at 2^32 on a 32-bit kernel, and at 2^64.
    for base in [0, (1 << 32) - SIZE as u64, 0u64.wrapping_sub(SIZE as u64)] {
        for (offset, size) in (0..SIZE).step_by(8).flat_map(|at| (8..=SIZE).step_by(8).map(move |size| (at, size))) {
            let (mut kernel, mut ring) = ring_at(base + offset as u64);
            let mut written = vec![record(&mut random, size)];
            assert!(kernel.write(&written[0]));
            written.extend(std::iter::repeat_with(|| any_record(&mut random)).take_while(|next| kernel.write(next)));
            assert_eq!(read(&mut ring).unwrap(), written, "{size} bytes at {offset}");
            assert_eq!(kernel.page.load_low(TAIL), kernel.head as usize);
        }
    }
}

#[test]
fn a_writer_on_another_thread_is_followed_exactly() {
    const RECORDS: usize = 3000;
    let (mut kernel, mut ring) = ring_at(0);
    let writer = thread::spawn(move || {
        let mut random = Random(2);
        for record in (0..RECORDS).map(|_| any_record(&mut random)) {
            while !kernel.write(&record) {
                thread::park_timeout(std::time::Duration::from_micros(20));
            }
        }
    });
    let (mut random, mut seen, mut wrong) = (Random(2), 0, 0);
    while seen < RECORDS {
        let mut check = |record: &[u8]| {
            wrong += usize::from(record != any_record(&mut random));
            seen += 1;
        };
        ring.drain(&mut check).unwrap();
        thread::park_timeout(std::time::Duration::from_micros(20));
    }
    writer.join().unwrap();
    assert_eq!(wrong, 0);
}

#[test]
fn the_tail_stays_while_records_are_lent() {
    let (mut kernel, mut ring) = ring_at(64);
    assert!(kernel.write(&record(&mut Random(3), SIZE)));
    ring.drain(&mut |_| assert!(!kernel.write(&record(&mut Random(4), 8)))).unwrap();
    assert!(kernel.write(&record(&mut Random(4), 8)));
}

#[test]
fn impossible_sizes_are_an_error_and_the_ring_recovers() {
    let mut random = Random(5);
    for (position, size) in [0, 216, 232].into_iter().flat_map(|at| [0u16, 4, 40, u16::MAX].map(|size| (at, size))) {
        let (mut kernel, mut ring) = ring_at(position);
        let (good, mut bad) = (record(&mut random, 16), record(&mut random, 32));
        bad[6..8].copy_from_slice(&size.to_ne_bytes());
        assert!(kernel.write(&good) && kernel.write(&bad));
        assert_eq!(read(&mut ring).unwrap(), [&good[..]]);
        assert_eq!(read(&mut ring).unwrap_err().kind(), ErrorKind::CorruptRing);
        assert!(kernel.write(&good));
        assert_eq!(read(&mut ring).unwrap(), [good]);
    }
    let (kernel, mut ring) = ring_at(0);
    kernel.page.store(HEAD, SIZE as u64 + 8);
    assert_eq!(read(&mut ring).unwrap_err().kind(), ErrorKind::CorruptRing);
}

#[test]
fn a_data_area_outside_the_mapping_is_refused() {
    for (offset, size) in [(4096, 512), (4096, 200), (4096, 0), (0, 256), (u64::MAX - 7, 256)] {
        assert_eq!(Ring::new(mapping(offset, size), None).unwrap_err().kind(), ErrorKind::CorruptRing);
    }
}

#[test]
fn an_overwriting_ring_gives_the_newest_whole_records() {
    let ((mut kernel, ring), mut random, mut written) = (ring_at(0), Random(6), Vec::new());
    assert_eq!(ring.copy_backward(), []);
    for _ in 0..300 {
        written.insert(0, any_record(&mut random));
        kernel.write_backward(&written[0]);
        while written.iter().map(Vec::len).sum::<usize>() > SIZE {
            written.pop();
        }
        assert_eq!(ring.copy_backward(), written.concat());
    }
}

#[test]
fn aux_data_comes_in_order_through_every_wrap() {
    let (control, area, mut random) = (Mapping::blank(PAGE), Mapping::blank(SIZE), Random(7));
    let (hardware, mut head) = (area.alias(), 0);
    let mut area = TraceArea::new(area, false);
    for _ in 0..1000 {
        let length = random.below(SIZE + 1);
        let bytes = random.bytes(length);
        hardware.write_around(0, SIZE, head, &bytes);
        control.store(offset_of!(Page, aux_head), head + length as u64);
        area.acquire(&control);
        let [first, second] = area.lent(None);
        assert_eq!([first.bytes(), second.bytes()].concat(), bytes);
        assert_eq!((first.offset(), second.offset()), (head, head + first.bytes().len() as u64));
        area.release(&control);
        head += length as u64;
        assert_eq!(control.load(offset_of!(Page, aux_tail)), head);
    }
}

#[test]
fn an_aux_snapshot_is_the_newest_bytes_oldest_first() {
    // Drivers differ in whether the head goes on past the size.
    for mask in [u64::MAX, SIZE as u64 - 1] {
        let (control, area, mut trace) = (Mapping::blank(PAGE), Mapping::blank(SIZE), Vec::new());
        let hardware = area.alias();
        let area = TraceArea::new(area, true);
        for turn in 1..=20u8 {
            hardware.write_around(0, SIZE, trace.len() as u64, &[turn; 37]);
            trace.extend([turn; 37]);
            control.store(offset_of!(Page, aux_head), trace.len() as u64 & mask);
            let (mut copy, oldest) = (Vec::new(), trace.len().saturating_sub(SIZE));
            assert_eq!(area.snapshot(&control, &mut copy), oldest as u64 & mask);
            assert_eq!(copy, trace[oldest..]);
        }
    }
}
