//! Profiles this very program, and prints where each kind of work spent its time.

use perfuse_inprocess::{Key, Label, Profiler};
use std::{collections::BTreeSet, error::Error, hint::black_box, io};

fn main() -> Result<(), Box<dyn Error>> {
    let numbers = || (0..200_000u32).map(|n| n.wrapping_mul(0x9e37_79b9));
    let profiler = Profiler::start()?;
    {
        let _label = Label::new("vector").enter();
        black_box(Vec::from_iter(numbers())).sort();
    }
    {
        let _label = Label::new("tree").enter();
        black_box(BTreeSet::from_iter(numbers()));
    }
    let profile = profiler.stop()?;
    profile.table(&[Key::Label, Key::Symbol]).write_text(io::stdout(), Some(10))?;
    Ok(())
}
