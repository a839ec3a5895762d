//! Drains and decodes a ring of samples with 20-frame call chains, and reads every frame.

use peers::{cpu_time, medians};
use perfuse_sys::*;
use std::{hint::black_box, sync::atomic::AtomicU64, sync::atomic::Ordering, time::Duration};
use testkit::{FreshPages, Goal, figure, page_size};

const SAMPLES: usize = 20_000;
const FRAMES: usize = 20;
const RING: usize = 8 << 20;
const ROUNDS: usize = 21;

/// Stores to `address` while the frame pointer is `frame`.
unsafe fn store_with_frames(address: u64, frame: *const [usize; 2]) {
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("xchg rbp, {f}", "mov byte ptr [{a}], 1", "mov rbp, {f}", f = inout(reg) frame => _, a = in(reg) address);
    }
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("mov {t}, x29", "mov x29, {f}", "strb wzr, [{a}]", "mov x29, {t}", t = out(reg) _, f = in(reg) frame, a = in(reg) address);
    }
}

/// Makes page faults under a made-up chain of frames, so that every contestant gets the same samples.
fn fill() {
    let mut frames = [[0; 2]; FRAMES - 1];
    for index in 0..frames.len() {
        let next = frames.get(index + 1).map_or(0, |next| next.as_ptr() as usize);
        frames[index] = [next, 0x40_0000 + 16 * index];
    }
    for _ in 0..SAMPLES / 100 {
        let pages = FreshPages::new(100);
        for page in 0..100 {
            unsafe { store_with_frames(pages.address() + (page * page_size()) as u64, frames.as_ptr()) };
        }
    }
}

/// What a contestant has read.
#[derive(Default)]
struct Sum {
    samples: usize,
    words: usize,
    total: u64,
}

impl Sum {
    #[inline(always)]
    fn add(&mut self, ip: u64, tid: u32, time: u64) {
        self.samples += 1;
        self.total = self.total.wrapping_add(ip ^ u64::from(tid) ^ time);
    }

    #[inline(always)]
    fn add_frames(&mut self, frames: impl ExactSizeIterator<Item = u64>) {
        self.words += frames.len();
        self.total = frames.fold(self.total, u64::wrapping_add);
    }
}

fn timed(drain: impl FnOnce() -> Sum) -> Duration {
    let mut sum = Sum::default();
    let time = cpu_time(|| sum = black_box(drain()));
    assert!(sum.samples >= SAMPLES && sum.words >= SAMPLES * FRAMES, "{} samples, {} words", sum.samples, sum.words);
    time
}

fn by_hand() -> impl FnMut() -> Duration {
    let mut attr = perf_event_attr::new(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
    attr.size = perf_event_attr::SIZE as u32;
    attr.sample_period = 1;
    attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN;
    attr.set_disabled(true);
    attr.set_exclude_kernel(true);
    attr.set_exclude_callchain_kernel(true);
    let (fd, access) = (unsafe { perf_event_open(&mut attr, 0, -1, -1, 0) }, libc::PROT_READ | libc::PROT_WRITE);
    let page = unsafe { libc::mmap(std::ptr::null_mut(), page_size() + RING, access, libc::MAP_SHARED, fd, 0) };
    assert_ne!(page, libc::MAP_FAILED, "a ring of 8 MiB needs root, or a higher `ulimit -l`");
    let (data, page) = (unsafe { page.byte_add(page_size()) }.cast::<u64>(), page.cast::<perf_event_mmap_page>());
    move || unsafe {
        ioctl::enable(fd, 0);
        fill();
        ioctl::disable(fd, 0);
        timed(|| {
            let head = AtomicU64::from_ptr(&raw mut (*page).data_head).load(Ordering::Acquire);
            let (mut tail, mut sum, mut scratch) = ((*page).data_tail, Sum::default(), [0u64; 256]);
            while tail < head {
                let first = tail as usize % RING / 8;
                let mut record = data.add(first).cast_const();
                let header = record.cast::<perf_event_header>().read();
                if first * 8 + usize::from(header.size) > RING {
                    (0..usize::from(header.size) / 8)
                        .for_each(|word| scratch[word] = *data.add((first + word) % (RING / 8)));
                    record = scratch.as_ptr();
                }
                if header.type_ == PERF_RECORD_SAMPLE {
                    sum.add(*record.add(1), *record.cast::<u32>().add(5), *record.add(3));
                    sum.add_frames(std::slice::from_raw_parts(record.add(5), *record.add(4) as usize).iter().copied());
                }
                tail += u64::from(header.size);
            }
            AtomicU64::from_ptr(&raw mut (*page).data_tail).store(tail, Ordering::Release);
            sum
        })
    }
}

fn ours() -> impl FnMut() -> Duration {
    let builder = perfuse::Sampler::builder(perfuse::Event::from(perfuse::Software::PageFaults).user_only());
    let mut sampler = builder.user_callchain_only().ring_bytes(RING).enabled(false).open().unwrap();
    move || {
        sampler.enable().unwrap();
        fill();
        sampler.disable().unwrap();
        timed(|| {
            let mut sum = Sum::default();
            for entry in &sampler.drain().unwrap() {
                if let Some(sample) = entry.sample() {
                    sum.add(sample.ip().unwrap(), sample.tid().unwrap(), sample.time().unwrap());
                    sum.add_frames(sample.callchain().unwrap().iter());
                }
            }
            sum
        })
    }
}

fn perf_event2() -> impl FnMut() -> Duration {
    use perf_event::{Builder, SampleFlag, data::Record, events::Software};
    let fields = SampleFlag::IP | SampleFlag::TID | SampleFlag::TIME | SampleFlag::CALLCHAIN;
    let counter =
        Builder::new(Software::PAGE_FAULTS).sample(fields).sample_period(1).exclude_callchain_kernel(true).build();
    let mut sampler = counter.unwrap().sampled(RING).unwrap();
    move || {
        sampler.enable().unwrap();
        fill();
        sampler.disable().unwrap();
        timed(|| {
            let mut sum = Sum::default();
            while let Some(record) = sampler.next_record() {
                if let Record::Sample(sample) = record.parse_record().unwrap() {
                    sum.add(sample.ip().unwrap(), sample.tid().unwrap(), sample.time().unwrap());
                    sum.add_frames(sample.callchain().unwrap().iter().copied());
                }
            }
            sum
        })
    }
}

fn perf_event_open_crate() -> impl FnMut() -> Duration {
    use ::perf_event_open::{
        config::{self, Cpu, Opts, Proc, SampleOn},
        count::Counter,
        event::sw::Software,
        sample::record::{Record, sample::CallChain},
    };
    let mut opts = Opts { sample_on: SampleOn::Count(1), ..Opts::default() };
    opts.exclude.kernel = true;
    opts.sample_format.code_addr = true;
    opts.sample_format.call_chain =
        Some(config::CallChain { exclude_user: false, exclude_kernel: true, defer_user: false, max_stack_frames: 0 });
    (opts.record_id_format.task, opts.record_id_format.time) = (true, true);
    let counter = Counter::new(Software::PageFault, (Proc::CURRENT, Cpu::ALL), opts).unwrap();
    let sampler = counter.sampler((RING / page_size()).ilog2() as u8).unwrap();
    move || {
        counter.enable().unwrap();
        fill();
        counter.disable().unwrap();
        timed(|| {
            let mut sum = Sum::default();
            for (_, record) in sampler.iter().unwrap() {
                if let Record::Sample(sample) = record {
                    let id = &sample.record_id;
                    sum.add(sample.code_addr.unwrap().0, id.task.as_ref().unwrap().tid, id.time.unwrap());
                    for chain in sample.call_chain.as_ref().unwrap() {
                        if let CallChain::User(frames) = chain {
                            sum.add_frames(frames.iter().copied());
                        }
                    }
                }
            }
            sum
        })
    }
}

fn main() {
    let times = medians(ROUNDS, [&mut ours(), &mut by_hand(), &mut perf_event2(), &mut perf_event_open_crate()]);
    let [ours, by_hand, second, third] = times.map(|time| time.as_nanos() as f64 / SAMPLES as f64);
    let detail = format!("{ours:.1} ns a sample; perf-event2 {second:.1}, perf-event-open {third:.1}");
    figure(
        "drain and decode: times as fast as the faster crate",
        second.min(third) / ours,
        Goal::AtLeast(4.0),
        &detail,
    );
    let detail = format!("{ours:.1} ns a sample; by hand {by_hand:.1}");
    figure("drain and decode: time over an unchecked loop's", ours / by_hand, Goal::AtMost(2.5), &detail);
}
