//! Charging libraries to the user's code. Native programs have libraries touch a known number of fresh pages.

use super::{doubts, firefox_stacks, pprof, rows, stdout};
use crate::common::{folded, json, perfuse, report};
use serde_json::Value;
use std::fs;
use std::process::Command;
use testkit::run;

/// Every fault is sampled, into rings that hold them all.
const FAULTS: &str = "-e page-faults:u -c 1 --call-graph dwarf,2048 -m 512";

const MAIN_C: &str = "\
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>
void clear(char *pages, size_t length);
static inline __attribute__((always_inline)) void fill(char *pages, size_t hundred) {
    memset(pages, 1, 3 * hundred); /* \x1b[2J */
    clear(pages + 3 * hundred, hundred);
}
int main(void) {
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    fill(mmap(0, 400L * getpagesize(), 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 100L * getpagesize());
    return 0;
}
";
const CLEAR_C: &str = "#include <string.h>\nvoid clear(char *pages, size_t length) { memset(pages, 2, length); }\n";

fn build_c(debug: &str) {
    fs::create_dir_all("helpers").unwrap();
    fs::write("main.c", MAIN_C).unwrap();
    fs::write("helpers/clear.c", CLEAR_C).unwrap();
    run(Command::new("cc").args(["-O1", "-fno-builtin", debug, "main.c", "helpers/clear.c", "-o", "app"]));
}

fn record() {
    run(&mut perfuse(&format!("record {FAULTS} -- ./app")));
}

fn hundreds(samples: u64) -> u64 {
    (samples + 10) / 100
}

/// The rows of the user's code that have a hundred samples or more, with how many hundreds.
fn heavy(key: &str, flags: &str) -> Vec<String> {
    let report = report(&format!("--own --sort kind,{key} {flags}"));
    let amount = |row: &Value| hundreds(row["samples"].as_u64().unwrap());
    let heavy = rows(&report).iter().filter(|row| row["kind"] == "own" && amount(row) > 0);
    heavy.map(|row| format!("{} {}", row[key].as_str().unwrap(), amount(row))).collect()
}

#[testkit::test(Root, Tool("cc"), Tool("go"))]
fn every_view_charges_a_library_to_the_line_that_called_it() {
    build_c("-g");
    record();
    assert_eq!(heavy("srcline", ""), ["main.c:7 3", "clear.c:2 1"]);
    assert_eq!(heavy("symbol", ""), ["fill 3", "clear 1"]);
    let charged = report("--own");
    assert_eq!(charged["samples"], report("")["samples"]);
    // The loader's faults come before `main`.
    assert!(doubts(&charged, "no_own_code")[0]["share"].as_f64().unwrap() < 0.5, "{charged}");

    let flags = "--own --through fill";
    let stacks = folded(flags).into_iter().map(|(frames, samples)| (frames.join(";"), hundreds(samples)));
    assert_eq!(stacks.collect::<Vec<_>>(), [("app;main;fill".into(), 3), ("app;main;fill;clear".into(), 1)]);
    let firefox = firefox_stacks(&json(&stdout(&format!("report {flags} --format firefox"))));
    assert_eq!(firefox, stdout(&format!("report {flags} --format folded")));
    stdout(&format!("report {flags} -o out.pprof"));
    let lines = pprof(&["-top", "-lines"]);
    assert!(lines.lines().find(|line| line.contains(".c:")).unwrap().ends_with("main.c:7"), "{lines}");
    for view in ["report --no-children", "report -g", "report -H", "report --format svg", "report --format html"]
        .into_iter()
        .chain(["report --format csv", "diff perf.data perf.data", "diff perf.data perf.data --format svg"])
    {
        let has_libc = |flags: &str| {
            let text = stdout(&format!("{view} {flags}"));
            text.contains("libc.so") || text.contains("memset_")
        };
        assert!(has_libc("--through fill") && !has_libc(flags), "{view}");
    }
}

#[testkit::test(Root, Tool("cc"))]
fn flags_move_the_boundary_and_filters_see_the_libraries() {
    build_c("-g");
    record();
    for flags in ["--library-code helpers", "--library-code clear", "--own-code main.c", "--own-code fill,main"] {
        assert_eq!(heavy("srcline", flags), ["main.c:7 3", "main.c:8 1"], "{flags}");
    }
    assert_eq!(heavy("srcline", "--own-code helpers/../helpers"), ["clear.c:2 1"]);
    assert_eq!(heavy("srcline", "-d libc.so.6"), ["main.c:7 3", "clear.c:2 1"]);
    let nothing = report("--own --own-code nowhere");
    assert!(doubts(&nothing, "no_own_code")[0]["share"] == 1.0 && rows(&nothing) == rows(&report("")), "{nothing}");
    for (flags, words) in [
        ("--own-code helpers", "add --own"),
        ("--own --no-inline", "leave --no-inline out"),
        ("--own -b", "needs call stacks"),
        ("--own --format perfetto", "--format firefox"),
    ] {
        let done = testkit::finish(&mut perfuse(&format!("report {flags}")));
        assert!(done.status.code() == Some(2) && done.stderr.contains(words), "{flags}: {done:?}");
    }
}

#[testkit::test(Root, Tool("rustc"), Tool("c++"))]
fn a_standard_library_that_is_inlined_is_charged_to_its_caller() {
    let rust = "\
unsafe extern \"C\" { safe fn getpagesize() -> i32; safe fn prctl(option: i32, a: usize, b: usize, c: usize, d: usize); }
fn main() {
    let hundred = { prctl(41, 1, 0, 0, 0); 100 * getpagesize() as usize };
    let large: Vec<u8> = (0..3 * hundred).fold(Vec::with_capacity(3 * hundred), push);
    let small = vec![1u8; hundred];
    std::hint::black_box((large, small));
}
#[inline(always)]
fn push(mut all: Vec<u8>, one: usize) -> Vec<u8> { all.push(one as u8); all }
";
    fs::write("app.rs", rust).unwrap();
    for debug in ["-Cdebuginfo=2", "-Cdebuginfo=line-tables-only"] {
        run(Command::new("rustc").args(["--edition=2024", "-O", debug, "app.rs"]));
        record();
        assert_eq!(heavy("srcline", ""), ["app.rs:9 3", "app.rs:5 1"], "{debug}");
    }

    let cpp = "\
#include <sys/prctl.h>
#include <unistd.h>
#include <vector>
int main() {
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    std::vector<int> large(75 * getpagesize(), 1);
    std::vector<int> small(25 * getpagesize(), 2);
    asm volatile(\"\" : : \"r\"(large.data()), \"r\"(small.data()) : \"memory\");
}
";
    fs::write("app.cc", cpp).unwrap();
    run(Command::new("c++").args(["-O2", "-g", "app.cc", "-o", "app"]));
    record();
    assert_eq!(heavy("srcline", ""), ["app.cc:6 3", "app.cc:7 1"]);
}

/// Profiles a program whose function `work` spends its time in libraries, called at `line`, which has `text`.
#[track_caller]
fn assert_charged(program: &str, args: &str, line: &str, text: &str) {
    let program = testkit::which(program).unwrap_or(program.into());
    let printed = run(perfuse("profile -e cpu-clock:u --").arg(program).args(args.split_whitespace())).stderr;
    let hottest: Vec<_> = printed.lines().skip_while(|line| !line.starts_with("Your hottest")).skip(2).collect();
    assert!(hottest[0].contains(line) && hottest[1].contains(text), "{printed}");
    let file = line.split(':').next().unwrap();
    let in_work = |frames: &[String]| frames.iter().any(|frame| frame == "work" || frame.ends_with(".work"));
    let weight = |flags: &str, holds: &dyn Fn(&[String]) -> bool| -> u64 {
        folded(&format!("--weight samples {flags}")).iter().filter(|(frames, _)| holds(frames)).map(|it| it.1).sum()
    };
    let is_leaf = |frames: &[String]| in_work(&frames[frames.len() - 1..]);
    let all = weight("", &in_work);
    assert!(weight("", &is_leaf) < all && weight("--own", &is_leaf) == all, "{:#?}", folded("--own"));
    let charged = report("--own --sort kind,srcline");
    let own: Vec<_> = rows(&charged).iter().filter(|row| row["kind"] == "own").map(|row| &row["srcline"]).collect();
    // Python does not say whose a string was that it has run, and its library runs some.
    let is_own = |place: &str| place.starts_with(file) || place.starts_with("<string>");
    assert!(own[0] == line && own.iter().all(|own| is_own(own.as_str().unwrap())), "{own:?}");
}

#[testkit::test(Native, Arch(&["x86_64"]), Tool("python3.12"))]
fn the_library_and_the_packages_of_python_are_charged() {
    fs::create_dir("site-packages").unwrap();
    fs::write("site-packages/dependency.py", "import statistics\ndef spread(n): statistics.stdev(range(n))\n").unwrap();
    let script = "import sys\nsys.path.append('site-packages')\nimport dependency\ndef work():\n dependency.spread(1000000)\nwork()\n";
    fs::write("app.py", script).unwrap();
    assert_charged("python3.12", "app.py", "app.py:5", "dependency.spread(");
}

#[testkit::test(Native, Arch(&["x86_64"]), Tool("node-22"))]
fn the_internals_and_the_modules_of_node_are_charged() {
    fs::create_dir("node_modules").unwrap();
    let module = "module.exports = (n) => { while (n--) require('util').inspect({ n, list: [1, 2, 3] }); };\n";
    fs::write("node_modules/dependency.js", module).unwrap();
    fs::write("app.js", "const show = require('dependency');\nfunction work() {\n  show(30000);\n}\nwork();\n")
        .unwrap();
    assert_charged("node-22", "app.js", "app.js:3", "show(");
}

#[testkit::test(Native, Arch(&["x86_64"]), Tool("java"), Tool("javac"))]
fn the_jdk_is_charged() {
    let class = "class App {\n static void work() {\n  java.math.BigInteger.valueOf(7).pow(300000).toString();\n }\n \
                 public static void main(String[] words) { work(); }\n}\n";
    fs::write("App.java", class).unwrap();
    run(Command::new("javac").args(["-J-XX:TieredStopAtLevel=1", "App.java"]));
    assert_charged("java", "-cp . App", "App.java:3", "BigInteger.valueOf(7)");
}

#[testkit::test(Native, Arch(&["x86_64", "aarch64"]), Tool("go"))]
fn the_root_of_go_is_charged() {
    let source = "package main\nimport \"strconv\"\nfunc work() {\n\
                  for n := 0; n < 2000000; n++ { strconv.Quote(strconv.Itoa(n)) }\n}\nfunc main() { work() }\n";
    fs::write("app.go", source).unwrap();
    run(Command::new(testkit::which("go").unwrap()).args(["build", "app.go"]));
    assert_charged("./app", "", "app.go:4", "strconv.Quote(");
}

/// What `profile` prints last, with single blanks and without shares.
fn ending(flags: &str, script: &str) -> Vec<String> {
    let printed = run(perfuse(&format!("profile {FAULTS} {flags} -- sh -c")).arg(script)).stderr;
    let after_totals = printed.rsplit_once(" lost").unwrap().1.split_once("\n\n").unwrap().1;
    let words = |line: &str| line.split_whitespace().filter(|word| !word.ends_with('%')).collect::<Vec<_>>().join(" ");
    after_totals.lines().filter(|line| !line.is_empty()).map(words).collect()
}

#[testkit::test(Root, Tool("cc"))]
fn profile_ends_with_the_hottest_lines_or_says_why_not() {
    build_c("-g");
    let quoted = [
        "Your hottest lines, with the libraries that they call:",
        "main.c:7 in fill",
        r"memset(pages, 1, 3 * hundred); /* \x1b[2J */",
        "helpers/clear.c:2 in clear",
        CLEAR_C.lines().nth(1).unwrap(),
    ];
    assert_eq!(ending("", "exec ./app")[..5], quoted);
    assert_eq!(ending("--own", "exec ./app")[..5], quoted);
    assert!(ending("--own-code nowhere", "exec ./app")[0].starts_with("No stack has code of your own"));

    fs::write("main.c", MAIN_C.replace("memset", "edited")).unwrap();
    let edited = ending("", "exec ./app");
    assert_eq!(edited[1..4], [quoted[1], quoted[3], quoted[4]]);
    assert!(edited.last().unwrap().contains("is not quoted"), "{edited:?}");

    build_c("-g0");
    let bare = ending("", "exec ./app");
    assert!(bare[1..3] == ["main", "clear"] && bare.last().unwrap().contains("build with -g"), "{bare:?}");
}
