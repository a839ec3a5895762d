//! Unwinds one sample, from its registers and the bytes of its stack, and prints the functions that it passes through.

mod frozen;

use perfuse_records::Record;
use perfuse_stacks::{Search, Symbolizer, Tracker, Unwinder};
use perfuse_sys::Arch;
use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    // These two records would come from a ring or from a perf.data file.
    let mapping = frozen::mapping(frozen::PROGRAM);
    let sample = frozen::sample(8192);
    let Record::Sample(sample) = sample.parse()? else { return Err("the record is no sample".into()) };

    let mut tracker = Tracker::new(Search::recorded());
    tracker.observe(&mapping);

    let mut chain = Vec::new();
    let unwound = Unwinder::new(Arch::X86_64).unwind(&tracker, &sample, &mut chain);
    println!("{:?}, from {} bytes of stack", unwound.status(), unwound.stack_needed());

    let mut symbolizer = Symbolizer::new();
    for (depth, address) in chain.into_iter().enumerate() {
        // A return address is one past its call, which may be the end of the function.
        let instruction = if depth == 0 { address } else { address - 1 };
        let location = tracker.space(frozen::PID).locate(instruction);
        let symbol = symbolizer.resolve(&tracker, location).ok_or("an address has no name")?;
        println!("{address:#x} {}+{:#x}", symbol.name(), symbol.offset());
    }
    Ok(())
}
