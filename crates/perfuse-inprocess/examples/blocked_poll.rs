//! Finds the call that keeps a worker of tokio from its other tasks.

use perfuse_inprocess::{MeasureExt, Profiler, Waits, Weight};
use std::{error::Error, io, time::Duration};

#[inline(never)]
fn read_settings() {
    std::thread::sleep(Duration::from_millis(200));
}

fn main() -> Result<(), Box<dyn Error>> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build()?;
    let profiler = Profiler::builder().waits(Waits::InPolls).start()?;
    runtime.block_on(runtime.spawn(async { read_settings() }.labelled("GET /settings")))?;
    profiler.take()?.write_folded(Weight::OffCpu, io::stdout())?;
    Ok(())
}
