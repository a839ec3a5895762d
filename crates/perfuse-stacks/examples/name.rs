//! Names an offset in a binary: its function, what was inlined there, and the source lines.
//!
//! Usage: `name [FILE HEX_OFFSET]`

use perfuse_records::{Mmap, Record};
use perfuse_stacks::{Search, Symbolizer, Tracker};
use std::error::Error;
use std::{env, fs};

const PID: u32 = 1;
const DEFAULT_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/frozen/program");
const DEFAULT_OFFSET: &str = "0x378";

fn main() -> Result<(), Box<dyn Error>> {
    let file = env::args().nth(1).unwrap_or(DEFAULT_FILE.into());
    let offset = env::args().nth(2).unwrap_or(DEFAULT_OFFSET.into());
    let offset = u64::from_str_radix(offset.trim_start_matches("0x"), 16)?;

    // A process that has mapped the whole file at address 0.
    let mut tracker = Tracker::new(Search::recorded());
    tracker.observe(&Record::Mmap(Mmap::new(PID, 0, fs::metadata(&file)?.len(), file.as_bytes())));
    let location = tracker.space(PID).locate(offset);

    let mut symbolizer = Symbolizer::new();
    if let Some(symbol) = symbolizer.resolve(&tracker, location) {
        for frame in symbol.frames() {
            let file = frame.file().map_or("?", |file| file);
            println!("{} at {file}:{}", frame.function().full_name(), frame.line().unwrap_or(0));
        }
    }
    match symbolizer.function_range(&tracker, location) {
        Some(code) => println!("in the function at {:#x}..{:#x}", code.start, code.end),
        None => println!("in no known function"),
    }
    for doubt in symbolizer.doubts(&tracker) {
        eprintln!("note: {doubt}");
    }
    Ok(())
}
