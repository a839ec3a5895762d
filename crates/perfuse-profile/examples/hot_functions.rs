//! Prints the hottest functions of a `perf.data` file, and who calls the first. With no argument it reads a small
//! recording from the repository.
//!
//! ```sh
//! cargo run --example hot_functions -- perf.data
//! ```

use perfuse_profile::{CallGraph, Filter, Key, Options, Profile};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../perfuse-cli/tests/it/report/version-1.data");

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).unwrap_or(SAMPLE.into());
    let profile = Profile::open(path, &Options::new())?;
    let event = profile.events().next().ok_or("the recording has no samples")?;
    let profile = profile.filtered(&Filter::new().event(event.name()));

    let table = profile.table(&[Key::Symbol]);
    for row in table.rows().iter().take(5) {
        println!("{:6.2}%  {}", row.percent(), row.symbol().unwrap_or_default().escape_debug());
    }
    if let Some(hottest) = table.rows()[0].symbol() {
        println!();
        profile.write_call_graph(&CallGraph::callers().of(hottest), std::io::stdout())?;
    }
    for doubt in profile.doubts() {
        eprintln!("note: {doubt}");
    }
    Ok(())
}
