//! What the endpoints give, as the real clients read it.

use super::*;
use crate::common::PERFUSE;
use std::time::Instant;
use testkit::assert_near;
use testkit::http::Prometheus;

const TOP: &str = "-top -sample_index=samples -nodefraction=0";

/// Faults once in each of as many pages as a line of its input says, and then echoes the line.
#[testkit::workload]
fn serve_faults(_: &[String]) {
    #[inline(never)]
    fn touch_pages(pages: &mut testkit::FreshPages) {
        pages.touch();
    }
    for line in std::io::stdin().lines().map(Result::unwrap) {
        touch_pages(&mut testkit::FreshPages::new(line.parse().unwrap()));
        println!("{line}");
    }
}

fn cause_faults(target: &mut Running, pages: u32) {
    use std::io::{BufRead, BufReader, Write};
    writeln!(target.0.stdin.as_mut().unwrap(), "{pages}").unwrap();
    BufReader::new(target.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
}

#[testkit::test(Native, TimeShares, Tool("go"))]
fn pprof_fetches_the_known_shares_by_url() {
    let target = busy();
    let served = Served::on(&target, "-F 997");
    let top = served.pprof(TOP, 3.0);
    let parts = ["sixty", "thirty", "ten"].map(|name| samples_in(&top, &format!("split::{name}")));
    for (part, share) in parts.iter().zip([60.0, 30.0, 10.0]) {
        assert_near(&top, 100.0 * part / parts.iter().sum::<f64>(), share, 5.0);
    }
    assert!(top.contains("Duration: 3") && top.contains("Time: 20"), "{top}");
}

#[testkit::test(Native, Tool("go"))]
fn overlapping_profiles_each_have_exactly_the_events_of_their_time() {
    let mut target = Running::piped(&mut testkit::command("serve_faults"));
    cause_faults(&mut target, 1);
    let mut served = Served::on(&target, "-e page-faults -c 1 --call-graph fp -m 4M");
    let mut windows = Vec::new();
    for pages in [1000, 200, 30] {
        cause_faults(&mut target, pages);
        windows.push(http::ask(served.address, "/debug/pprof/profile?seconds=170", ""));
        wait_until("the request has a thread", || served.requests() == windows.len());
        // The first is ahead of the profile's order at worst, and the second then comes after it.
        (0..2).for_each(|_| drop(served.get("/metrics")));
        wait_until("the metrics are done", || served.requests() == windows.len());
    }
    cause_faults(&mut target, 4);
    // The end of the target ends all profiles.
    drop(target);
    let faults = |window| samples_in(&read_profile(&Answer::read(window).unwrap(), TOP), "touch_pages");
    assert_eq!(windows.into_iter().map(faults).collect::<Vec<_>>(), [234.0, 34.0, 4.0]);
    assert!(served.process.wait().success());
}

#[testkit::test(Tool("go"))]
fn the_profile_of_an_idle_process_has_the_usual_columns_and_says_that_it_is_empty() {
    let target = idle();
    let raw = Served::on(&target, "").pprof("-raw", 0.1);
    assert!(raw.contains("samples/count cpu/nanoseconds") && raw.contains("PeriodType: cpu nanoseconds"), "{raw}");
    assert!(raw.contains("no samples"), "{raw}");
}

#[testkit::test(Native, Root, Tool("go"))]
fn an_ordinary_user_serves_a_program_of_their_own() {
    let [program, flag] = testkit::program("serve_busy");
    let target = Running::start(testkit::nobody(program).arg(flag));
    let served = Served::start(testkit::nobody(PERFUSE).args(["serve", "--listen=0", "-p", &target.pid().to_string()]));
    wait_until("it has samples", || samples_in(&served.pprof(TOP, 0.5), "split::sixty") > 0.0);
}

#[testkit::test(Native, Arch(&["x86_64", "aarch64"]), Tool("go"))]
fn where_perf_is_forbidden_it_stops_threads() {
    let mut command = perfuse("serve --listen 0 --duration 100s --");
    let mut served = Served::start(testkit::forbid_perf(command.args(testkit::program("serve_busy"))));
    wait_until("it has samples", || samples_in(&served.pprof(TOP, 0.5), "split::sixty") > 0.0);
    served.process.signal(libc::SIGTERM);
    assert_eq!(served.process.wait().code(), Some(128 + libc::SIGTERM));
}

#[testkit::test(Native, Tool("go"), Tool("python3"))]
fn python_functions_are_named() {
    let script = "def crunch():\n while True: sum(range(99))\ncrunch()";
    let target = Running::start(Command::new("/usr/bin/python3").args(["-c", script]));
    let served = Served::on(&target, "");
    wait_until("it has the function", || samples_in(&served.pprof(TOP, 0.5), " crunch") > 0.0);
}

#[testkit::test(Native, Tool("go"), Tool("cc"), Tool("chromium"))]
fn the_page_works_in_a_browser_and_nothing_has_source_or_arguments() {
    let source = "int main(int n, char **words) { for (volatile int i = 0;; i++); /* private_remark */ }";
    let mut command = perfuse("serve --listen 0 --debug-info -F 997 --duration 100s --");
    let mut served = Served::start(command.arg(testkit::cc("looper", source, &[])).arg("private_argument"));
    wait_until("it has samples", || served.get("/metrics").metric("perfuse_cpu_seconds_total", "looper") > 0.0);
    let page = served.get("/debug/pprof/viewer?seconds=0.5");
    let flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --no-proxy-server \
                 --user-data-dir=browser --virtual-time-budget=5000 --dump-dom";
    let url = format!("http://{}/debug/pprof/viewer?seconds=0.5", served.address);
    let shown = run(Command::new("chromium").args(flags.split_whitespace()).arg(url)).stdout;
    let texts = [page.text(), served.pprof("-raw", 0.5), served.get("/metrics").text()];
    served.process.signal(libc::SIGTERM);
    served.process.wait();

    assert!(texts[1].contains("looper.c:1"), "{}", texts[1]);
    for text in texts {
        assert!(text.contains("looper") && !text.contains("private_"), "{text}");
    }
    assert!(!page.head.contains("-src"), "a second policy would stop the worker that searches: {}", page.head);
    assert!(!page.text().contains(">main<") && shown.contains(">main<"), "{shown}");
}

#[testkit::test(Native, TimeShares, Tool("prometheus"), Tool("promtool"))]
fn prometheus_scrapes_with_the_shipped_config_and_has_the_cpu_time_under_a_hostile_name() {
    const NAME: &str = "a\"} 1\n\\<b>";
    let target = Running::start(testkit::command("serve_busy").arg(NAME));
    let stat = || perfuse::system::TaskStat::of_process(target.pid()).unwrap();
    wait_until("it has its name", || perfuse::system::thread_name(target.pid()).as_deref() == Some(NAME));
    let pause = || {
        target.signal(libc::SIGSTOP);
        wait_until("it has stopped", || stat().state == b'T');
        stat().cpu_time as f64 / 1e9
    };
    let before = pause();
    write_token();
    let served = Served::on(&target, "-F 997 --token-file token");
    target.signal(libc::SIGCONT);
    wait_until("it has run", || stat().cpu_time as f64 / 1e9 > before + 1.0);
    let used = pause() - before;

    let config = include_str!("../../../../../dist/scrape/prometheus.yml").replace("/etc/perfuse/", "");
    let prometheus =
        Prometheus::start(&config.replace("127.0.0.1:6060", &served.address.to_string()).replace("15s", "1s"));
    let seconds = prometheus.value(&format!("sum(perfuse_cpu_seconds_total{{process={NAME:?}}})"));
    assert_near("CPU seconds", seconds, used, 0.05 * used);
    http::lint_metrics(&served.get("/metrics"));
}

#[testkit::test]
fn a_profile_lasts_as_long_as_was_asked_within_the_limit() {
    let target = idle();
    let served = Served::on(&target, "--max-profile 300ms");
    let start = Instant::now();
    served.get("/debug/pprof/profile");
    assert!(start.elapsed() >= Duration::from_millis(300));
    let refused = http::fetch(served.address, "/debug/pprof/profile?seconds=1", "");
    assert!(refused.status == 400 && refused.text().contains("at most 0.3"), "{refused:?}");
}
