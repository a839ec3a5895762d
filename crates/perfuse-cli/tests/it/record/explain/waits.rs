//! Kinds of wait, blocked and runnable time, and wakers.

use super::*;
use crate::record::targets::postgres;
use testkit::Running;

/// Records a scene, and returns what it printed.
fn play(perfuse: &dyn Fn(&str) -> Command, scene: &str) -> String {
    testkit::cc("waits", include_str!("programs/waits.c"), &[AS_WRITTEN]);
    run(&mut perfuse(&format!("record --off-cpu ./waits {scene}"))).stdout.trim().into()
}

#[testkit::test(Root, Native, Tool("cc"), Arch(SIXTY_FOUR))]
fn a_wait_for_a_mutex_is_shown_with_the_function_that_held_it() {
    let waited: f64 = play(&perfuse, "mutex").parse().unwrap();
    let wakers = report("--wakers");
    let wait = list(&wakers, "waits").iter().find(|wait| wait["symbol"] == "victim").unwrap();
    assert!(passes(&wait["stack"], &["other", "victim"]) && passes(&wait["waker"], &["main", "hoarder"]), "{wait}");
    assert!(wait["kind"] == "lock" && wait["count"] == 1 && wait["waker_symbol"] == "hoarder", "{wait}");
    assert_within("the wait", number(&wait["ns"]), waited, 5.0);
    let nap = list(&wakers, "waits").iter().find(|wait| wait["kind"] == "sleep").unwrap();
    assert!(nap["symbol"] == "hoarder" && nap["waker"].is_null() && nap["count"] == 5, "{nap}");
    let text = run(&mut perfuse("report --wakers --no-inline")).stdout;
    assert!(text.contains("(lock) at victim") && text.contains("main > hoarder"), "{text}");
}

#[testkit::test(Root, Native, Tool("cc"), Tool("chromium"), Tool("node"), Arch(SIXTY_FOUR))]
fn the_viewer_follows_a_wait_to_its_waker() {
    play(&perfuse, "mutex");
    run(&mut perfuse("report --no-inline -o page.html"));
    crate::viewer::play("wakers");
}

#[testkit::test(Native, Tool("cc"), Arch(SIXTY_FOUR))]
fn an_idle_pool_comes_after_the_waits_that_matter_for_every_user() {
    for_each_user(|perfuse| {
        let waited: f64 = play(perfuse, "mutex").parse().unwrap();
        let waits = report("--weight off-cpu");
        let rows = list(&waits, "rows");
        let mut leading = [&rows[0], &rows[1]].map(|row| format!("{} {}", row["symbol"], row["wait"]));
        leading.sort();
        assert_eq!(leading, [r#""hoarder" "sleep""#, r#""victim" "lock""#], "{waits}");
        assert_within("the lock", period(&waits, &[("wait", "lock"), ("symbol", "victim")]), waited, 5.0);
        assert!(period(&waits, &[("wait", "idle"), ("symbol", "pool_worker")]) > 7.0 * waited, "{waits}");
        assert_eq!(share(&folded("--weight blocked --no-idle"), "pool_worker").round(), 0.0);
        assert!(share(&folded("--weight blocked --wait lock"), "victim") > 95.0);

        let wakers = report("--wakers");
        let has_wakers = list(&wakers, "waits").iter().any(|wait| !wait["waker"].is_null());
        assert_eq!(has_wakers, !has_doubt(&wakers, "waits_seen_from_outside"), "{wakers}");
    });
}

#[testkit::test(Native, Tool("cc"), Arch(SIXTY_FOUR))]
fn each_wait_has_its_kind_at_the_programs_function_for_every_user() {
    for_each_user(|perfuse| {
        play(perfuse, "kinds");
        let waits = report("--weight blocked");
        for kind in ["pipe", "network", "poll", "sleep", "child"] {
            let blocked = period(&waits, &[("wait", kind), ("symbol", &format!("on_{kind}"))]);
            assert!(blocked > 0.1e9, "{kind}: {waits}");
        }
    });
}

#[testkit::test(Native, Tool("cc"), Arch(SIXTY_FOUR), TimeShares)]
fn four_busy_threads_on_one_cpu_are_runnable_for_three_quarters_of_their_time() {
    for_each_user(|perfuse| {
        play(perfuse, "crowd");
        let total =
            |weight| folded(&format!("--weight {weight}")).iter().map(|(_, micros)| *micros as f64).sum::<f64>();
        assert_near("runnable", 100.0 * total("runnable") / total("wall"), 75.0, 5.0);
        assert_within("both parts", total("blocked") + total("runnable"), total("off-cpu"), 0.1);
        assert_within(
            "the table",
            period(&report("--weight wall"), &[("event", "wall-time")]),
            1e3 * total("wall"),
            0.1,
        );
    });
}

#[testkit::test(Native, Tool("cc"), Arch(&["x86_64"]), TimeShares)]
fn so_they_are_where_perf_events_are_forbidden() {
    let forbidden = |args: &str| {
        let mut command = perfuse(args);
        testkit::forbid_perf(&mut command);
        command
    };
    play(&forbidden, "crowd");
    let total = |weight| period(&report(&format!("--weight {weight}")), &[]);
    assert_near("runnable", 100.0 * total("runnable") / total("wall"), 75.0, 10.0);
}

#[testkit::test(Root, Native, Tool("cc"), Arch(SIXTY_FOUR), TimeShares)]
fn no_waiting_time_is_lost_in_a_flood_of_switches() {
    let life: f64 = play(&perfuse, "ping").parse().unwrap();
    let waits = report("--weight wall --sort pid,tid");
    let main = list(&waits, "rows").iter().find(|row| row["pid"] == row["tid"]).unwrap();
    assert_within("the main thread's wall time", number(&main["period"]), life, 5.0);
    // How many stacks the recorder keeps up with is a matter of speed, which `cargo xtask bench waits` measures.
    let blocked = folded("--weight off-cpu");
    let placed = share(&blocked, "ping") + share(&blocked, "echo");
    assert!(placed > 50.0, "{blocked:#?}");
    assert!(placed + share(&blocked, "[no stack]") > 95.0, "{blocked:#?}");
}

#[testkit::test(Root, Native, Tool("python3"), Arch(&["x86_64"]))]
fn pythons_waits_and_wakers_have_pythons_functions() {
    let script = "import threading, time\nlock = threading.Lock()\ndef victim():\n with lock: pass\n\
                  def hoarder():\n with lock:\n  thread.start()\n  time.sleep(0.5)\n\
                  thread = threading.Thread(target=victim)\ntime.sleep(0.2)\nhoarder()\nthread.join()\ntime.sleep(0.1)\n";
    std::fs::write("app.py", script).unwrap();
    run(&mut perfuse("record --off-cpu /usr/bin/python3 app.py"));
    let waits = report("--weight blocked");
    assert!(period(&waits, &[("wait", "lock"), ("symbol", "victim")]) > 0.4e9, "{waits}");
    assert!(period(&waits, &[("wait", "sleep"), ("symbol", "hoarder")]) > 0.4e9, "{waits}");
    let wakers = report("--wakers --wait lock");
    assert!(!list(&wakers, "waits")[0]["waker"].is_null(), "{wakers}");
}

#[testkit::test(File("/usr/lib/postgresql"), Native)]
fn the_lock_waits_of_a_database_with_a_hot_row_lead() {
    open_folder("server");
    run(&mut postgres("initdb", "--no-sync --auth trust --username test --no-locale data"));
    let socket = std::fs::canonicalize("server").unwrap();
    let settings = "-D data -F -c listen_addresses= -c dynamic_shared_memory_type=mmap -k";
    let mut server = Running::start(postgres("postgres", settings).arg(socket));
    testkit::wait_until("it answers", || finish(&mut postgres("pg_isready", "-q")).status.success());
    run(&mut postgres("pgbench", "--initialize --quiet"));
    let script = "BEGIN;\nUPDATE pgbench_branches SET bbalance = bbalance + 1;\nSELECT pg_sleep(0.01);\nEND;\n";
    std::fs::write("server/hot.sql", script).unwrap();
    let load = Running::start(&mut postgres("pgbench", "--file hot.sql --no-vacuum --client 8 --time 120"));
    testkit::wait_until("clients queue", || {
        let query = "select count(*) >= 5 from pg_stat_activity where wait_event_type = 'Lock'";
        run(postgres("psql", "--no-psqlrc -Atc").arg(query)).stdout.trim() == "t"
    });
    run(&mut perfuse(&format!("record --off-cpu --tree --duration 1s -p {}", server.pid())));
    drop(load);
    server.signal(libc::SIGINT);
    assert!(server.wait().success());

    let waits = report("--weight off-cpu");
    assert_eq!(list(&waits, "rows")[0]["wait"], "lock", "{waits}");
    assert!(share(&folded("--weight off-cpu --no-idle"), "ProcSleep") > 60.0);
}

#[testkit::test]
fn a_recording_without_waits_or_calls_says_how_to_make_one() {
    run(&mut perfuse("record true"));
    for (flags, cure) in [
        ("--wakers", "record --off-cpu"),
        ("--weight runnable", "record --off-cpu"),
        ("--weight live --format pprof -o heap.pprof", "record --heap"),
        ("--latency", "record --latency"),
    ] {
        let done = finish(&mut perfuse(&format!("report {flags}")));
        assert_eq!(done.status.code(), Some(1));
        assert_says(&done, cure);
    }
    assert_eq!(names_here(), ["perf.data"]);
}
