//! The viewer, in real Chromium. Each test makes pages, and its scene, which `scenes.mjs` names, uses them.

use crate::common::perfuse;
use crate::report::made::{self, MILLISECOND, Made};
use perfuse_records::{Lost, Record};
use perfuse_sys::{PERF_COUNT_SW_BPF_OUTPUT, PERF_COUNT_SW_CPU_CLOCK};
use serde_json::json;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::{Duration, SystemTime};
use testkit::run;

fn page(made: &Made, name: &str) {
    made.write("perf.data");
    run(&mut perfuse(&format!("report -o {name}.html")));
}

pub(crate) fn play(scene: &str) {
    let scripts = [
        ("browser.mjs", include_str!("browser.mjs")),
        ("checks.mjs", include_str!("checks.mjs")),
        ("example.mjs", include_str!("example.mjs")),
        ("program.mjs", include_str!("program.mjs")),
        ("scenes.mjs", include_str!("scenes.mjs")),
    ];
    scripts.into_iter().for_each(|(name, text)| fs::write(name, text).unwrap());
    run(Command::new("node").args(["scenes.mjs", scene]));
}

#[testkit::test(Tool("chromium"), Tool("node"))]
fn every_view_shows_the_right_numbers_by_mouse_and_by_keyboard() {
    let mut made = Made::new();
    made.stack(&["main", "parse", "read"], 40).stack(&["main", "parse"], 10).stack(&["main", "write"], 5);
    made.stack(&["main", "parse", "nest", "parse", "read"], 20);
    made.add(Record::Lost(Lost::new(1, 7)));
    made.switch_to(20, 21, "worker");
    made.stack(&["start", "read"], 20);
    made.status = made::TRUNCATED;
    page(made.stack(&["nest", "write"], 5), "page");
    play("example");
}

#[testkit::test(Tool("chromium"), Tool("node"))]
fn the_page_and_the_flame_graph_search_alike_and_never_freeze() {
    let mut made = Made::new();
    made.stack(&["main", "parse", "read"], 60).stack(&["main", "write"], 30);
    page(made.stack(&["main", &format!("{}b", "a".repeat(60))], 10), "page");
    run(&mut perfuse("report -o graph.svg"));
    play("search");
}

#[testkit::test(Tool("chromium"), Tool("node"))]
fn markup_in_names_stays_text() {
    let functions = [
        "</script><script>alert(1)</script>",
        "<!--<script>",
        "<img src=x onerror=alert(2)>",
        "\"'&amp;${a}\\",
        "__proto__",
    ];
    let (thread, title) = ("<svg/onload=f()", "</title><iframe src=x>");
    let mut made = Made::new();
    made.switch_to(10, 10, thread);
    made.stack(&functions, 3).write("perf.data");
    run(perfuse("report -o page.html --title").arg(title));
    fs::write("names.json", json!({"functions": functions, "thread": thread, "title": title}).to_string()).unwrap();
    play("markup");
}

#[testkit::test(Tool("chromium"), Tool("node"))]
fn no_samples_a_deep_stack_and_many_threads_all_open() {
    page(&Made::new(), "empty");
    page(Made::new().stack(&["again"; 8000], 1), "deep");
    let mut made = Made::new();
    for thread in 100..300 {
        made.switch_to(10, thread, "worker");
        made.stack(&[&format!("job{thread}")], 1);
    }
    page(&made, "threads");
    let mut made = Made::new();
    for function in 0..1000 {
        made.stack(&["main", &format!("small{function}")], 1);
    }
    page(made.stack(&["main", "large"], 1000), "narrow");
    play("extremes");
}

#[testkit::test(Tool("chromium"), Tool("node"))]
fn a_range_takes_its_part_of_a_long_wait() {
    let events = [("cpu-clock", PERF_COUNT_SW_CPU_CLOCK), ("offcpu-time", PERF_COUNT_SW_BPF_OUTPUT)];
    let mut made = Made::of(&events.map(|(name, config)| (name, made::attr(config))));
    made.stack(&["main", "work"], 100);
    // Samples without weight pass the time until the wait ends.
    made.period = 0;
    made.stack(&["main"], 300);
    (made.event, made.period) = (1, 300 * MILLISECOND);
    made.stack(&["main", "sleep"], 1);
    (made.event, made.period) = (0, 0);
    made.switch_to(10, 11, "a-long-named-io");
    made.stack(&["idle"], 1);
    made.switch_to(20, 20, "child");
    page(made.stack(&["idle"], 1), "page");
    play("waiting");
}

/// Records a program whose hottest line has markup in it.
fn record_hot_line() {
    let source = "#include <time.h>\nint main(void) {\n    while (clock() < CLOCKS_PER_SEC / 10)\n\
        \tfor (volatile int i = 0; i < 1000000; i++); /* <b>hot</b> */\n}\n";
    fs::write("hot.c", source).unwrap();
    run(Command::new("cc").args(["-O1", "-g", "hot.c", "-o", "hot"]));
    run(&mut perfuse("record -e cpu-clock:u -- ./hot"));
}

#[testkit::test(Tool("chromium"), Tool("node"), Tool("cc"))]
fn hot_lines_quote_only_the_source_that_was_built() {
    record_hot_line();
    run(&mut perfuse("report -o page.html"));
    fs::write("hot.c", "int main(void) {\n\n\n    return 0; /* today */\n}\n").unwrap();
    let later = SystemTime::now() + Duration::from_secs(5);
    File::options().write(true).open("hot.c").unwrap().set_modified(later).unwrap();
    run(&mut perfuse("report -o changed.html"));
    play("lines");
}

/// Nearly all of its time is in code that is inlined into `mix`, and in the C library, which `fill` calls.
const MIXED_C: &str = "#include <string.h>
#include <time.h>
static char bytes[1 << 20];
static inline __attribute__((always_inline)) unsigned long step(unsigned long x) {
    for (int i = 0; i < 300000; i++) x = x * x + 12345;
    return x;
}
__attribute__((noinline)) unsigned long mix(unsigned long x) {
    return step(x) + 1;
}
__attribute__((noinline)) int fill(int byte) {
    memset(bytes, byte, sizeof bytes);
    return bytes[byte];
}
int main(void) {
    volatile unsigned long x = 3;
    while (clock() < CLOCKS_PER_SEC / 5) for (int i = 0; i < 20; i++) x = mix(x);
    while (clock() < CLOCKS_PER_SEC * 3 / 10) for (int i = 0; i < 100; i++) x = x + fill(i);
}
";

#[testkit::test(Tool("chromium"), Tool("node"), Tool("cc"))]
fn the_page_agrees_with_report_and_annotate() {
    fs::write("mixed.c", MIXED_C).unwrap();
    run(Command::new("cc").args(["-O1", "-g", "mixed.c", "-o", "mixed"]));
    run(&mut perfuse("record -e cpu-clock:u -- ./mixed"));
    for command in ["report -o page.html", "report -o graph.svg", "report -o report.json", "report --own -o own.json"] {
        run(&mut perfuse(command));
    }
    fs::write("mix.json", run(&mut perfuse("annotate --format json mix")).stdout).unwrap();
    play("program");
}

#[testkit::test(Tool("chromium"), Tool("node"), Tool("cc"))]
fn a_page_holds_source_only_on_request() {
    record_hot_line();
    run(&mut perfuse("report -o changed.html"));
    for private in ["volatile", r#""address":"#] {
        assert!(!fs::read_to_string("changed.html").unwrap().contains(private), "{private}");
        assert!(fs::read_to_string(".changed.html.source.js").unwrap().contains(private), "{private}");
    }
    assert_eq!(fs::metadata(".changed.html.source.js").unwrap().permissions().mode() & 0o777, 0o600);

    // The private file beside a page that was mailed is that of another profile, if any.
    fs::rename("changed.html", "mailed").unwrap();
    run(&mut perfuse("report -o changed.html --title other"));
    fs::rename("mailed", "changed.html").unwrap();
    run(&mut perfuse("report -o page.html --include source"));
    assert!(!fs::exists(".page.html.source.js").unwrap());
    play("lines");
}
