//! A function is its place in a binary, and not its name. Each function here touches a known number of fresh pages.

use super::{firefox_stacks, pprof, rows, stdout};
use crate::common::{json, perfuse, report};
use serde_json::Value;
use std::fs;
use std::process::Command;
use testkit::run;

/// The faults are spread over four instructions.
const TOUCH: &str = r"
#define TOUCH_IN(pages, hundreds) \
    for (int round = 0; round < hundreds * 25; round++) { \
        volatile char *at = pages + round * 4L * 65536; \
        at[0] = 1, at[65536] = 1, at[2 * 65536] = 1, at[3 * 65536] = 1; \
    }
#include <sys/mman.h>
#include <sys/prctl.h>
#define FRESH (prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0), (char *)mmap(0, 1 << 26, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))
#define TOUCH(hundreds) { char *pages = FRESH; TOUCH_IN(pages, hundreds) }
#define APART __attribute__((noinline))
";

/// Builds `app` from files with these names and texts.
fn build(compiler: &str, files: &[(&str, &str)]) {
    files.iter().for_each(|(name, text)| fs::write(name, format!("{TOUCH}{text}")).unwrap());
    let (compiler, flags) = compiler.split_once(' ').unwrap();
    run(Command::new(compiler).args(flags.split(' ')).args(files.iter().map(|file| file.0)).args(["-o", "app"]));
}

fn record(name: &str) {
    run(&mut perfuse(&format!("record -e page-faults:u -c 1 --call-graph fp -o {name} -- ./app")));
}

fn hundreds(samples: &Value) -> u64 {
    (samples.as_u64().unwrap() + 10) / 100
}

/// The program's functions that touched pages, with how many hundreds, the largest first.
fn heavy(flags: &str) -> Vec<String> {
    let report = report(&format!("-d app {flags}"));
    let heavy = rows(&report).iter().filter(|row| hundreds(&row["samples"]) > 0);
    heavy.map(|row| format!("{} {}", row["symbol"].as_str().unwrap(), hundreds(&row["samples"]))).collect()
}

fn build_statics(flags: &str, above: &str, [in_a, in_b]: [u32; 2]) {
    let a =
        format!("{above}static APART void work(void) TOUCH({in_a})\nvoid b(void);\nint main(void) {{ work(); b(); }}");
    let b = format!("{above}static APART void work(void) TOUCH({in_b})\nvoid b(void) {{ work(); }}");
    build(&format!("cc {flags}"), &[("a.c", &a), ("b.c", &b)]);
}

#[testkit::test(Tool("cc"), Tool("go"))]
fn static_functions_of_one_name_are_apart_in_every_view() {
    for flags in ["-O1", "-O1 -g"] {
        build_statics(flags, "", [3, 1]);
        record("perf.data");
        assert_eq!(heavy(""), ["work (a.c) 3", "work (b.c) 1"]);
    }
    assert_eq!(heavy("-S work").len(), 2);
    let one = json(&run(perfuse("report --format json -s symbol -S").arg("work (b.c)")).stdout);
    assert_eq!(hundreds(&one["samples"]), 1, "{one}");
    let lines = run(perfuse("script -G -S").arg("work (b.c)")).stdout.lines().count();
    assert_eq!(one["samples"], lines);
    stdout("report -o out.pprof");
    let others = ["--format folded", "--format svg", "--format html", "--callers work"];
    let others = others.map(|flags| stdout(&format!("report {flags}")));
    for view in others.into_iter().chain([pprof(&["-top"]), firefox_stacks(&json(&stdout("report --format firefox")))])
    {
        assert!(view.contains("work (a.c)") && view.contains("work (b.c)"), "{view}");
    }
}

#[testkit::test(Tool("cc"))]
fn diff_pairs_functions_of_one_name_across_a_rebuild() {
    build_statics("-O1 -g", "", [3, 1]);
    record("before");
    build_statics("-O0 -g", "static APART __attribute__((used)) void added(void) TOUCH(1)\n", [1, 2]);
    record("after");
    let diff = json(&stdout("diff before after -S work --format json"));
    let row = |row: &Value| {
        format!(
            "{} {} {}",
            row["symbol"].as_str().unwrap(),
            hundreds(&row["before"]["samples"]),
            hundreds(&row["after"]["samples"])
        )
    };
    let mut works: Vec<_> = rows(&diff).iter().map(row).filter(|row| row.starts_with("work")).collect();
    works.sort();
    assert_eq!(works, ["work (a.c) 3 1", "work (b.c) 1 2"]);
}

#[testkit::test(Tool("c++"))]
fn overloads_and_lambdas_have_a_row_each() {
    let source = "APART void area(int) TOUCH(5)
        APART void area(double) TOUCH(4)
        APART void alone(int) TOUCH(3)
        int main() {
            area(1), area(1.0), alone(1);
            []() APART TOUCH(2)();
            []() APART TOUCH(1)();
        }";
    build("c++ -O0 -g", &[("app.cc", source)]);
    record("perf.data");
    let rows = heavy("");
    assert_eq!(rows[..3], ["area(int) 5", "area(double) 4", "alone 3"]);
    assert!(rows.len() == 5 && rows[3].ends_with(" 2") && rows[4].ends_with(" 1"), "{rows:?}");
    assert_eq!(heavy("-S area(double)"), ["area(double) 4"]);
}

#[testkit::test(Tool("rustc"))]
fn instances_of_a_generic_have_a_row_each() {
    let source = "unsafe extern \"C\" { fn prctl(option: i32, a: usize, b: usize, c: usize, d: usize) -> i32; }
        #[inline(never)]
        fn touch<T: From<u8>>(pages: usize) {
            let mut memory = Vec::<T>::with_capacity((1 << 26) / size_of::<T>());
            for page in 1..=pages {
                unsafe { memory.as_mut_ptr().byte_add(page << 16).write_volatile(1.into()) };
            }
        }
        fn main() {
            const PR_SET_THP_DISABLE: i32 = 41;
            unsafe { prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) };
            touch::<u8>(300);
            touch::<u64>(100);
        }";
    testkit::rustc("app", source, &[]);
    record("perf.data");
    let rows = heavy("-S touch");
    assert!(rows.len() == 2 && rows[0].ends_with("<u8> 3") && rows[1].ends_with("<u64> 1"), "{rows:?}");
}

#[testkit::test(Tool("cc"), Tool("ld.gold"))]
fn folded_code_says_which_functions_it_may_be() {
    let source =
        "APART void first(void) TOUCH(1)\nAPART void second(void) TOUCH(1)\nint main(void) { first(); second(); }";
    build("cc -O1 -g -ffunction-sections -fuse-ld=gold -Wl,--icf=all", &[("app.c", source)]);
    record("perf.data");
    for name in ["first", "second"] {
        let rows = heavy(&format!("-S {name}"));
        assert!(rows == ["first (or second) 2"] || rows == ["second (or first) 2"], "{rows:?}");
    }
    assert_eq!(report("-d app")["rows"][0]["folded"].as_array().map(Vec::len), Some(2));
}

#[testkit::test(Tool("cc"))]
fn a_function_of_a_stripped_binary_is_one_row() {
    build_statics("-O1 -s", "", [3, 1]);
    record("perf.data");
    let rows = heavy("");
    assert!(
        rows.len() == 2 && rows[0].starts_with("app+0x") && rows[0].ends_with(" 3") && rows[1].ends_with(" 1"),
        "{rows:?}"
    );
}
