//! Futures.

use super::*;
use std::{
    pin::pin,
    sync::{Arc, Barrier, mpsc},
    thread,
    time::Instant,
};
use tokio::{runtime::Runtime, task::yield_now};

fn runtime() -> Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(3).on_thread_start(warm_up).build().unwrap()
}

fn run_all<T: Send + 'static>(
    runtime: &Runtime,
    tasks: impl Iterator<Item = impl Future<Output = T> + Send + 'static>,
) -> Vec<T> {
    let tasks: Vec<_> = tasks.map(|task| runtime.spawn(task)).collect();
    tasks.into_iter().map(|task| runtime.block_on(task).unwrap()).collect()
}

async fn toucher(pages: usize) {
    yield_now().await;
    touch(pages / 2);
    yield_now().await;
    touch(pages - pages / 2);
    yield_now().await;
}

#[testkit::test]
fn each_of_many_tasks_is_charged_its_own_faults() {
    let (events, runtime) = (fault_events(), runtime());
    let tasks = if testkit::in_guest() { 40 } else { 1000 };
    run_all(&runtime, (0..tasks).map(|_| toucher(2).measured(&events)));
    let costs = run_all(&runtime, (0..tasks).map(|pages| toucher(pages).measured(&events)));
    for (pages, ((), cost)) in costs.iter().enumerate() {
        assert_faults(cost, pages as u64, 2);
        assert_eq!(cost.sections(), 4);
    }
}

#[testkit::test(Native)]
fn tasks_are_charged_their_own_time() {
    #[derive(Debug, Default)]
    struct Spun {
        cpu: Duration,
        wall: Duration,
    }
    let spinner = |milliseconds: u64| async move {
        let mut spun = Spun::default();
        for _ in 0..4 {
            let wall_start = Instant::now();
            let cpu_start = testkit::thread_cpu_time();
            testkit::spin(Duration::from_millis(milliseconds) / 4);
            spun.cpu += testkit::thread_cpu_time() - cpu_start;
            spun.wall += wall_start.elapsed();
            yield_now().await;
        }
        spun
    };
    let events = Events::new(Software::TaskClock).unwrap();
    let tasks = (1..=8).map(|task| spinner(10 * task).measured(&events));
    // `task-clock` includes time that the hypervisor takes away and CPU time does not, so it lies between the two clocks.
    for (spun, cost) in run_all(&runtime(), tasks) {
        let charged = Duration::from_nanos(cost[0].value().unwrap());
        let allowed = spun.cpu.mul_f64(0.95)..=spun.wall.mul_f64(1.05);
        assert!(allowed.contains(&charged), "{charged:?} was charged for {spun:?}");
    }
}

#[testkit::test]
fn a_future_is_followed_from_thread_to_thread() {
    let events = fault_events();
    let work = async {
        for _ in 0..3 {
            touch(40);
            pause().await;
        }
    };
    let mut future = pin!(work.measured(&events));
    for _ in 0..3 {
        let step = || {
            warm_up();
            assert!(poll(future.as_mut()).is_pending());
            touch(100);
        };
        thread::scope(|scope| drop(scope.spawn(step)));
    }
    let Poll::Ready(((), cost)) = poll(future) else { panic!("it is not done") };
    assert_faults(&cost, 120, 6);
}

#[testkit::test]
fn a_nested_future_is_part_of_the_outer_one() {
    let events = fault_events();
    let outer = async {
        touch(30);
        let inner = async {
            pause().await;
            touch(20);
        };
        inner.measured(&events).await.1
    };
    let mut outer = pin!(outer.measured(&events));
    assert!(poll(outer.as_mut()).is_pending());
    touch(100);
    let Poll::Ready((inner, outer)) = poll(outer) else { panic!("it is not done") };
    assert_faults(&inner, 20, 2);
    assert_faults(&outer, 50, 6);
}

#[testkit::test]
fn cancelled_and_panicking_tasks_report_and_disturb_no_other() {
    let (events, runtime, (sender, reports)) = (fault_events(), runtime(), mpsc::channel());
    let report = || {
        let sender = sender.clone();
        move |cost| sender.send(cost).unwrap()
    };
    let started = Arc::new(Barrier::new(2));
    let endless = {
        let started = started.clone();
        async move {
            touch(50);
            started.wait();
            std::future::pending::<()>().await;
        }
    };
    let cancelled = runtime.spawn(endless.measured(&events).on_unfinished(report()));
    started.wait();
    cancelled.abort();
    assert_faults(&reports.recv().unwrap(), 50, 5);

    // The first panic of a process reads in the unwind tables.
    std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(()))).unwrap_err();
    let failing = async {
        touch(500);
        std::panic::resume_unwind(Box::new(()))
    };
    let failed = runtime.block_on(runtime.spawn(failing.measured(&events).on_unfinished(report())));
    assert!(matches!(failed, Err::<((), _), _>(error) if error.is_panic()));
    assert_faults(&reports.recv().unwrap(), 500, 100);

    for ((), cost) in run_all(&runtime, (0..20).map(|_| toucher(10).measured(&events).on_unfinished(report()))) {
        assert_faults(&cost, 10, 5);
    }
    assert!(reports.try_recv().is_err());
}

#[testkit::test(Native)]
fn live_tasks_need_no_descriptors() {
    let events = fault_events();
    let before = descriptors();
    let mut live: Vec<_> = (0..100_000).map(|_| Box::pin(pause().measured(&events))).collect();
    assert!(live.iter_mut().all(|task| poll(task.as_mut()).is_pending()));
    assert_eq!(descriptors(), before);
}

#[testkit::test]
fn futures_add_up_in_scopes() {
    let (scopes, runtime) = (Scopes::new(&fault_events()), runtime());
    let request = || {
        let scopes = scopes.clone();
        async move {
            toucher(30).await;
            toucher(20).in_scope(&scopes, "query").await;
        }
    };
    run_all(&runtime, (0..10).map(|_| request().in_scope(&scopes, "request")));
    let report = scopes.report();
    let (outer, inner) = (report.get(&["request"]).unwrap(), report.get(&["request", "query"]).unwrap());
    assert_eq!((outer.calls(), inner.calls(), inner.cost().sections()), (10, 10, 40));
    assert_faults(outer.cost(), 500, 40);
    assert_faults(inner.cost(), 200, 20);
}
