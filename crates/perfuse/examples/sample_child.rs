//! Samples a program with all its threads and children, and prints the instructions that fault most.
//!
//! `cargo run --example sample_child -- PROGRAM [ARGUMENT]…`

use perfuse::{Sampler, Software, child::HeldChild};
use std::{collections::BTreeMap, env, error::Error, process::Command, time::Duration};

fn main() -> Result<(), Box<dyn Error>> {
    let mut command = Command::new(env::args_os().nth(1).unwrap_or("true".into()));
    command.args(env::args_os().skip(2));
    let child = HeldChild::spawn(command)?;
    let mut sampler = Sampler::builder(Software::PageFaults).target(&child).open()?;
    let mut child = child.release()?;

    let mut faults = BTreeMap::<u64, u64>::new();
    while let Some(batch) = sampler.wait(Duration::from_secs(1))? {
        for ip in batch.iter().filter_map(|entry| entry.sample()?.ip()) {
            *faults.entry(ip).or_default() += 1;
        }
    }
    child.wait()?;

    let mut faults = Vec::from_iter(faults);
    faults.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    for (ip, count) in faults.iter().take(5) {
        println!("{count:>8} at {ip:#x}");
    }
    println!("{:>8} lost", sampler.lost()?.records());
    sampler.notes().iter().for_each(|note| println!("note: {note}"));
    Ok(())
}
