//! Counts the stores to a variable with a hardware breakpoint, then moves the breakpoint to another.

use perfuse::{Counter, ErrorKind, event::Breakpoint};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static FIRST: AtomicU32 = AtomicU32::new(0);
static SECOND: AtomicU32 = AtomicU32::new(0);

fn work() {
    (0..100).for_each(|n| FIRST.store(n, Relaxed));
    (0..7).for_each(|n| SECOND.store(n, Relaxed));
}

fn main() -> perfuse::Result<()> {
    let counter = match Counter::open(Breakpoint::writes_to(FIRST.as_ptr())) {
        Err(error) if error.kind() == ErrorKind::UnsupportedEvent => {
            eprintln!("{error}");
            return Ok(());
        }
        other => other?,
    };
    println!("stores to the first: {}", counter.measure(work)?.1);
    counter.set_breakpoint(Breakpoint::writes_to(SECOND.as_ptr()))?;
    println!("stores to the second: {}", counter.measure(work)?.1);
    Ok(())
}
