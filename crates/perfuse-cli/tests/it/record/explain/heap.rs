//! `record --heap`.

use super::*;

const HEAP_C: &str = include_str!("programs/heap.c");
const MB: f64 = 1e6;

#[track_caller]
fn assert_known_amounts() -> Value {
    let heap = report("");
    let bytes = |event, symbol| period(&heap, &[("event", event), ("symbol", symbol)]);
    for (symbol, expected) in [("small_pieces", 320.0), ("large_pieces", 960.0), ("leak", 200.0)] {
        assert_within(symbol, bytes("heap-allocated", symbol), expected * MB, 10.0);
    }
    assert_within("the leak", bytes("heap-live", "leak"), 200.0 * MB, 10.0);
    assert!(period(&heap, &[("event", "heap-live")]) - bytes("heap-live", "leak") < MB, "{heap}");
    assert!(heap["lost"] == 0 && has_doubt(&heap, "heap_estimated"), "{heap}");
    heap
}

#[testkit::test(Breakpoints, Native, Tool("cc"), Arch(SIXTY_FOUR))]
fn known_amounts_come_out_and_only_the_leak_is_held_at_the_end_for_every_user() {
    for_each_user(|perfuse| {
        testkit::cc("heap", HEAP_C, &[AS_WRITTEN]);
        let printed = run(&mut perfuse("profile --heap ./heap")).stderr;
        assert!(printed.contains("by bytes allocated") && printed.contains("with a peak of"), "{printed}");
        let heap = assert_known_amounts();
        assert_within(
            "other ways",
            period(&heap, &[("event", "heap-allocated"), ("symbol", "other_ways")]),
            120.0 * MB,
            10.0,
        );

        let small = list(&heap, "rows").iter().find(|row| row["symbol"] == "small_pieces").unwrap();
        assert_within("objects", number(&small["objects"]), 10e6, 10.0);
        assert!((number(&small["period"]) - 320.0 * MB).abs() <= number(&small["error"]), "{small}");

        let peak = report("--weight peak");
        let [first, second] = [0, 1].map(|row| &list(&peak, "rows")[row]);
        assert!(first["symbol"] == "spike" && first["period"] == 300_000_000 && first["error"] == 0, "{peak}");
        assert_eq!(second["symbol"], "leak");
        let largest = list(&heap, "heap_sizes").iter().map(|size| number(&size["bytes"])).fold(0.0, f64::max);
        assert_eq!(largest, period(&peak, &[]));
        assert!(share(&folded("--weight live"), "leak") > 99.0);
    });
}

#[testkit::test(Breakpoints, Native, Tool("cc"), Arch(SIXTY_FOUR))]
fn so_they_do_across_threads_and_a_fork_and_under_a_shell() {
    testkit::cc("heap", HEAP_C, &[AS_WRITTEN]);
    for place in ["threads", "fork"] {
        run(perfuse("record --heap sh -c").arg(format!("./heap {place}; true")));
        assert_known_amounts();
    }
}

#[testkit::test(Breakpoints, Native, Tool("cc"), Tool("go"), Arch(SIXTY_FOUR))]
fn pprof_reads_its_usual_types_and_every_other_format_has_the_bytes() {
    testkit::cc("heap", HEAP_C, &[AS_WRITTEN]);
    run(&mut perfuse("record --heap ./heap"));
    run(&mut perfuse("report --no-inline -o heap.pprof"));
    for (kind, leader) in [("alloc_space", "large_pieces"), ("alloc_objects", "small_pieces"), ("inuse_space", "leak")]
    {
        let mut pprof = Command::new(testkit::which("go").unwrap());
        let top =
            run(pprof.args(["tool", "pprof", "-top", "-symbolize=none", "-sample_index", kind, "heap.pprof"])).stdout;
        let first = top.lines().skip_while(|line| !line.contains("flat%")).nth(1);
        assert!(first.is_some_and(|line| line.ends_with(leader)), "{top}");
    }
    let written = |flags| run(&mut perfuse(&format!("report --no-inline {flags}"))).stdout;
    assert!(written("--format svg --weight live").contains("MiB held at the end"));
    assert!(written("--format csv --weight live").lines().nth(1).unwrap().starts_with("heap-live,heap,heap,leak,"));
    let firefox = common::json(&written("--format firefox --weight allocated"));
    assert!(
        firefox["threads"][0]["samples"]["weightType"] == "bytes" && firefox["counters"][0]["category"] == "Memory"
    );

    run(&mut perfuse("record --heap -o after.data ./heap threads"));
    let diff =
        common::json(&run(&mut perfuse("diff --no-inline --format json --weight peak perf.data after.data")).stdout);
    assert_eq!(list(&diff, "rows")[0]["symbol"], "spike", "{diff}");
}

#[testkit::test(Breakpoints, Native, Tool("cc"), Tool("chromium"), Tool("node"), Arch(SIXTY_FOUR))]
fn the_viewer_shows_the_heap_over_time() {
    testkit::cc("heap", HEAP_C, &[AS_WRITTEN]);
    run(&mut perfuse("record --heap ./heap"));
    run(&mut perfuse("report --no-inline --weight live -o page.html"));
    crate::viewer::play("heap");
}

#[testkit::test(Breakpoints, Native, Tool("rustc"), Tool("c++"), Tool("python3"), Arch(&["x86_64"]))]
fn rust_cpp_and_python_allocate_at_their_own_functions() {
    let rust = "#[inline(never)] fn build() -> Vec<u8> { vec![1; 1 << 20] }
        fn main() { for _ in 0..100 { std::hint::black_box(build()); } }";
    testkit::rustc("rust", rust, &[]);
    let cpp = "#include <string>\n__attribute__((noinline)) std::string build() { return std::string(1 << 20, 'x'); }\n\
               int main() { for (int n = 0; n < 100; n++) asm volatile(\"\" : : \"r\"(build().data())); }\n";
    std::fs::write("app.cc", cpp).unwrap();
    run(Command::new("c++").args(["-O2", "-g", "app.cc", "-o", "cpp"]));
    let python = "import time\ndef build(): return bytes(1 << 20)\ntime.sleep(0.2)\nfor _ in range(100): build()\ntime.sleep(0.1)\n";
    std::fs::write("app.py", python).unwrap();
    for program in ["./rust", "./cpp", "/usr/bin/python3 app.py"] {
        run(&mut perfuse(&format!("record --heap {program}")));
        let heap = common::report("--weight allocated");
        let first = &list(&heap, "rows")[0];
        assert!(first["symbol"].as_str().unwrap().contains("build"), "{program}: {heap}");
        assert_within(program, number(&first["period"]), 100.0 * 1048576.0, 10.0);
    }
}

#[testkit::test(Breakpoints, Native, Tool("cc"), Arch(SIXTY_FOUR))]
fn a_program_that_does_not_use_the_c_librarys_malloc_is_named() {
    testkit::cc("static", HEAP_C, &["-static"]);
    let own = "#include <string.h>\n#include <sys/mman.h>\n\
               int main(void) { return !memset(mmap(0, 1 << 27, 3, MAP_PRIVATE | MAP_ANON, -1, 0), 1, 1 << 27); }";
    testkit::cc("mapped", own, &["-fno-builtin"]);
    for (program, code) in [("./static fork", "heap_unwatched"), ("./mapped", "heap_elsewhere")] {
        assert_says(&run(&mut perfuse(&format!("record --heap {program}"))), "not seen");
        assert!(has_doubt(&report(""), code), "{program}");
    }
    let done = finish(&mut perfuse(&format!("record --heap -p {} true", std::process::id())));
    assert_says(&done, "for a program that perfuse starts");
}

#[testkit::test(Breakpoints, Native, Tool("heaptrack"), Tool("heaptrack_print"), Tool("cc"), Arch(&["x86_64"]))]
fn the_top_allocators_of_a_compiler_are_heaptracks() {
    std::fs::write("heap.c", HEAP_C).unwrap();
    run(Command::new("cc").args(["-E", "-O2", "heap.c", "-o", "heap.i"]));
    let compiler = run(Command::new("cc").arg("-print-prog-name=cc1")).stdout;
    let job = [compiler.trim(), "-quiet", "-O2", "heap.i"];
    run(perfuse("record --heap").args(job));
    run(Command::new("heaptrack").args(["-o", "theirs"]).args(job));
    let theirs = names_here().into_iter().find(|name| name.starts_with("theirs")).unwrap();
    let flags =
        ["--print-flamegraph", "theirs.folded", "--flamegraph-cost-type", "peak", "--disable-builtin-suppressions"];
    run(Command::new("heaptrack_print").args(flags).arg(theirs));

    let theirs = std::fs::read_to_string("theirs.folded").unwrap();
    let theirs: Vec<_> = theirs.lines().filter_map(|line| line.rsplit_once(' ')).collect();
    let theirs_in =
        |name| theirs.iter().filter(|(stack, _)| stack.contains(name)).map(|it| it.1.parse::<f64>().unwrap()).sum();
    let peak = report("--weight peak");
    for row in &list(&peak, "rows")[..2] {
        let name = row["symbol"].as_str().unwrap();
        let margin = number(&row["error"]) + 0.1 * number(&row["total_period"]);
        assert_near(name, number(&row["total_period"]), theirs_in(name), margin);
    }
}
