//! Parses events in `perf`'s syntax, and shows what each PMU would be asked for.
//!
//! ```sh
//! cargo run --example events -- '{cycles,instructions}:u,msr/tsc/'
//! ```

use perfuse::event::{EventGroup, parse_list};
use std::process::ExitCode;

fn main() -> ExitCode {
    let text = std::env::args().nth(1).unwrap_or("{cycles,LLC-load-misses}:u,r01c2,mem:0x404040/8:w".into());
    let groups = match parse_list(&text) {
        Ok(groups) => groups,
        Err(error) => {
            eprintln!("{error}");
            return ExitCode::FAILURE;
        }
    };
    for event in groups.iter().flat_map(EventGroup::events) {
        for encoding in event.encodings() {
            let (attr, pmu) = (encoding.attr(), encoding.pmu().unwrap_or(""));
            println!(
                "{event:24} type {:<3} config {:<#12x} config1 {:<#12x} {pmu}",
                attr.type_, attr.config, attr.config1
            );
        }
    }
    ExitCode::SUCCESS
}
