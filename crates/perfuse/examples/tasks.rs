//! What each async task costs, on whichever threads it ran.

use perfuse::measure::{Events, MeasureExt};
use std::error::Error;

async fn handle(mebibytes: usize) -> usize {
    let buffer = std::hint::black_box(vec![1u8; mebibytes << 20]);
    tokio::task::yield_now().await;
    buffer.len()
}

fn main() -> Result<(), Box<dyn Error>> {
    let events = Events::new("task-clock,page-faults")?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build()?;
    for task in [1, 4, 16].map(|size| runtime.spawn(handle(size).measured(&events))) {
        let (bytes, cost) = runtime.block_on(task)?;
        println!("{bytes} bytes, in {} polls:\n{cost}", cost.sections());
    }
    Ok(())
}
