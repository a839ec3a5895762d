//! Guards that are held across an `await`.

use super::*;
use tokio::task::{LocalSet, spawn_local, yield_now};

fn run_locally(tasks: impl Future<Output = ()>) {
    LocalSet::new().block_on(&tokio::runtime::Builder::new_current_thread().build().unwrap(), tasks);
}

fn is_doubted(scopes: &Scopes, path: &[&str]) -> bool {
    scopes.report().get(path).unwrap().cost()[0].count().has(Doubt::HeldAcrossAwait)
}

async fn hold(scopes: Scopes, name: &str) {
    let _scope = scopes.enter(name);
    yield_now().await;
}

#[testkit::test]
fn a_guard_in_a_task_is_doubted_even_if_no_other_task_is_measured() {
    let scopes = Scopes::new(&fault_events());
    run_locally(async {
        let held = spawn_local(hold(scopes.clone(), "held"));
        spawn_local(async { touch(500) }).await.unwrap();
        held.await.unwrap();
    });
    assert!(is_doubted(&scopes, &["held"]), "{}", scopes.report());
}

#[testkit::test]
fn a_guard_in_a_measured_future_ends_with_the_poll() {
    let scopes = Scopes::new(&fault_events());
    run_locally(async {
        let held = spawn_local(hold(scopes.clone(), "held").in_scope(&scopes, "request"));
        spawn_local(async { touch(500) }).await.unwrap();
        held.await.unwrap();
    });
    assert!(is_doubted(&scopes, &["request", "held"]) && !is_doubted(&scopes, &["request"]));
    assert_faults(scopes.report().get(&["request"]).unwrap().cost(), 0, 50);
    assert_faults(scopes.report().get(&["request", "held"]).unwrap().cost(), 0, 50);
}

#[testkit::test]
fn a_guard_that_ends_before_the_await_has_no_doubt() {
    let scopes = Scopes::new(&fault_events());
    let inside = scopes.clone();
    let task = async move {
        {
            let _scope = inside.enter("brief");
            touch(10);
        }
        yield_now().await;
    };
    run_locally(async { spawn_local(task).await.unwrap() });
    assert!(!is_doubted(&scopes, &["brief"]));
}
