//! Keeps the newest samples at no cost to a reader, and looks at them only after something was slow.

use perfuse::{Sampler, Software, sample::Clock};
use std::{hint::black_box, time::Instant};

fn main() -> perfuse::Result<()> {
    let builder = Sampler::builder(Software::CpuClock).clock(Clock::Monotonic).ring_bytes(4096);
    let mut recorder = builder.open_flight_recorder()?;

    let start = Instant::now();
    while start.elapsed().as_millis() < 200 {
        black_box((0..1000u64).map(black_box).sum::<u64>());
    }

    let (now, snapshot) = (Clock::Monotonic.now(), recorder.snapshot()?);
    let samples: Vec<_> = snapshot.iter().filter_map(|entry| entry.sample()).collect();
    println!("the ring holds the last {} samples, of which the newest are:", samples.len());
    for (time, ip) in samples.iter().rev().take(3).filter_map(|sample| sample.time().zip(sample.ip())) {
        println!("{:>8} µs ago at {ip:#x}", now.saturating_sub(time) / 1000);
    }
    Ok(())
}
