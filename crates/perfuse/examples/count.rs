//! Counts the instructions of one print, or its CPU time on a machine without hardware counters.

use perfuse::{Counter, ErrorKind, Hardware, Software};

fn main() -> perfuse::Result<()> {
    let (counter, unit) = match Counter::open(Hardware::Instructions) {
        Ok(counter) => (counter, "instructions"),
        Err(error) if error.kind() == ErrorKind::NoPmu => {
            eprintln!("{error}");
            (Counter::open(Software::TaskClock)?, "nanoseconds")
        }
        Err(error) => return Err(error),
    };
    counter.enable()?;
    println!("Measuring this line");
    counter.disable()?;
    println!("{unit}: {}", counter.read()?);
    Ok(())
}
