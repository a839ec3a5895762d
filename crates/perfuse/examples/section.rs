//! What one piece of code costs: once, in a loop, and on all threads.

use perfuse::{
    Hardware::Instructions,
    Software::{PageFaults, TaskClock},
    measure::{Meter, measure},
};
use std::thread;

fn main() -> perfuse::Result<()> {
    let mut data: Vec<u32> = (0..200_000u32).map(|n| n.wrapping_mul(0x9e37_79b9)).collect();
    let ((), cost) = measure((Instructions, TaskClock, PageFaults), || data.sort())?;
    println!("sorting:\n{cost}\n");

    let mut meter = Meter::new(PageFaults)?;
    for size in [1 << 10, 1 << 20, 1 << 24] {
        let (_, cost) = meter.measure(|| vec![1u8; size])?;
        println!("filling {size} bytes: {} faults", cost["page-faults"]);
    }

    let elsewhere = || thread::spawn(|| vec![1u8; 1 << 26]).join().is_ok();
    println!("\non another thread, seen from this one:\n{}", meter.measure(elsewhere)?.1);
    println!("seen from the whole process:\n{}", Meter::whole_process(PageFaults)?.measure(elsewhere)?.1);
    Ok(())
}
