//! Named scopes, summed over threads and printed as a tree.

use perfuse::measure::{Events, Scopes};
use std::thread;

fn request(scopes: &Scopes) {
    let _request = scopes.enter("request");
    let mut numbers: Vec<u32> = {
        let _load = scopes.enter("load");
        (0..100_000u32).map(|n| n.wrapping_mul(0x9e37_79b9)).collect()
    };
    let _sort = scopes.enter("sort");
    numbers.sort_unstable();
    std::hint::black_box(numbers);
}

fn main() -> perfuse::Result<()> {
    let scopes = Scopes::new(&Events::new("task-clock,page-faults")?);
    thread::scope(|threads| (0..3).for_each(|_| drop(threads.spawn(|| request(&scopes)))));
    println!("{}", scopes.report());
    Ok(())
}
