//! Counts several events at once on all threads of this process, and goes on without those that the machine lacks.

use perfuse::{Group, Hardware, Software, Target};

fn main() -> perfuse::Result<()> {
    let mut builder = Group::builder();
    let cycles = builder.add(Hardware::Cycles);
    let instructions = builder.add(Hardware::Instructions);
    builder.add(Software::PageFaults);
    builder.add(Software::ContextSwitches);
    let group = builder.target(Target::ThisProcess).skip_unavailable(true).open()?;

    let sort = || (0..100_000u64).map(|n| n * 7919 % 10_007).collect::<Vec<_>>().sort();
    let ((), counts) = group.measure(|| std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(sort)))))?;

    println!("{counts}");
    if let (Some(cycles @ 1..), Some(instructions)) = (counts[cycles].value(), counts[instructions].value()) {
        println!("{:.2} instructions a cycle", instructions as f64 / cycles as f64);
    }
    for error in group.members().filter_map(|member| group.error(member)) {
        eprintln!("{error}");
    }
    Ok(())
}
