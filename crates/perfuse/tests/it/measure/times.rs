//! Where the wall time of tasks goes, on tokio.

use super::*;
use perfuse::measure::in_current_scope;
use std::{pin::pin, thread, time::Instant};
use tokio::task::spawn_blocking;

const PAUSE: Duration = Duration::from_millis(30);

/// It holds each part to a least value only, so that it passes on a machine of any speed.
#[testkit::test]
fn each_kind_of_pause_goes_to_its_own_part() {
    let events = fault_events();
    let start = Instant::now();
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let work = async {
        testkit::spin(PAUSE);
        receiver.await.unwrap();
        thread::sleep(4 * PAUSE);
    };
    let mut task = pin!(work.measured(&events));
    assert!(poll(task.as_mut()).is_pending());
    thread::sleep(2 * PAUSE);
    sender.send(()).unwrap();
    thread::sleep(3 * PAUSE);
    let Poll::Ready(((), cost)) = poll(task) else { panic!("it is not done") };

    let times = cost.times().unwrap();
    let parts = [times.running(), times.idle(), times.waiting(), times.blocked()];
    assert!(parts.iter().zip(1..).all(|(part, pauses)| *part >= (pauses * PAUSE).mul_f64(0.95)), "{cost}");
    assert!(times.longest_poll() >= 4 * PAUSE && times.wall() <= start.elapsed(), "{cost}");
    assert_eq!(times.parts().map(|(_, part)| part).sum::<Duration>(), times.wall());
}

/// The CPU time that it really took.
fn spin() -> Duration {
    let start = testkit::thread_cpu_time();
    testkit::spin(Duration::from_millis(10));
    testkit::thread_cpu_time() - start
}

/// A route returns the time that it really took in its own way, which under load is more than it meant to.
async fn route(name: &str, arrival: Instant) -> Duration {
    match name {
        "spin" => spin(),
        "spawn" => {
            let task = tokio::spawn(async { spin() }.in_current_scope());
            let blocking = spawn_blocking(in_current_scope(spin));
            task.await.unwrap() + blocking.await.unwrap()
        }
        "sleep" => {
            tokio::time::sleep(Duration::from_millis(300)).await;
            arrival.elapsed()
        }
        _ => {
            let start = Instant::now();
            thread::sleep(Duration::from_millis(20));
            start.elapsed()
        }
    }
}

fn routes_are_charged_their_times() {
    const REQUESTS: usize = 20;
    const ROUTES: [&str; 4] = ["spin", "sleep", "block", "spawn"];
    let scopes = Scopes::new(&Events::new("task-clock").unwrap());
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap();
    let client = |name: &'static str| {
        let scopes = scopes.clone();
        async move {
            let mut requests = Vec::new();
            for _ in 0..REQUESTS {
                requests.push(tokio::spawn(route(name, Instant::now()).in_scope(&scopes, name)));
                tokio::time::sleep(Duration::from_millis(30)).await;
            }
            let mut took = Duration::ZERO;
            for request in requests {
                took += request.await.unwrap();
            }
            took
        }
    };
    let [spin, sleep, block, spawn] =
        ROUTES.map(|name| runtime.spawn(client(name))).map(|client| runtime.block_on(client).unwrap());

    let report = scopes.report();
    println!("{report}");
    let scope = |name| report.get(&[name]).unwrap();
    let clock = |cost: &Cost| Duration::from_nanos(cost["task-clock"].value().unwrap());
    let assert_charged = |what, charged: Duration, truth: Duration| {
        println!("{what}: {charged:?} for {truth:?}");
        testkit::assert_near(what, charged.div_duration_f64(truth), 1.0, 0.05);
    };
    assert_charged("spinning", scope("spin").times().running(), spin);
    assert_charged("the clock of spinning", clock(scope("spin").cost()), spin);
    assert_charged("blocking", scope("block").times().blocked(), block);
    assert_charged("spawned work", clock(scope("spawn").cost()) - clock(scope("spawn").own()), spawn);
    // A sleep also lasts for as long as its task waits for a worker, which the route cannot tell apart.
    let slept = scope("sleep").times();
    assert!(slept.idle() >= Duration::from_millis(300) * REQUESTS as u32 && slept.idle() <= sleep, "{slept}");
    assert_charged("sleeping", slept.idle() + slept.waiting(), sleep);

    assert!(clock(scope("spawn").own()) < spawn / 20 && clock(scope("block").cost()) < block / 20);
    assert!(scope("spin").times().blocked() < spin / 20 && slept.running() < sleep / 20);
    assert!(ROUTES.iter().all(|name| scope(name).calls() == REQUESTS as u64));
}

#[testkit::test(Native, TimeShares)]
fn routes_that_spin_sleep_block_and_spawn_are_charged_that() {
    routes_are_charged_their_times();
}

#[testkit::test(Native, TimeShares, Root)]
fn an_ordinary_users_routes_are_charged_the_same() {
    testkit::become_nobody();
    routes_are_charged_their_times();
}
