//! Where the time of each route goes, with the work that it spawns.

use perfuse::measure::{CountingAllocator, Events, MeasureExt, Scopes, in_current_scope};
use std::{error::Error, hint::black_box, time::Duration};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator::system();

fn render() -> usize {
    (0..20_000).map(|number| black_box(number.to_string()).len()).sum()
}

async fn handle(route: &str) {
    match route {
        "GET /wait" => tokio::time::sleep(Duration::from_millis(30)).await,
        "GET /block" => std::thread::sleep(Duration::from_millis(5)),
        _ => _ = tokio::task::spawn_blocking(in_current_scope(render)).await,
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let scopes = Scopes::new(&Events::new("task-clock,allocations")?);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build()?;
    for _ in 0..10 {
        let routes = ["GET /wait", "GET /block", "GET /render"];
        for request in routes.map(|route| runtime.spawn(handle(route).in_scope(&scopes, route))) {
            runtime.block_on(request)?;
        }
    }
    println!("{}", scopes.report());
    Ok(())
}
