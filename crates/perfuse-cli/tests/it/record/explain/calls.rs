//! `record --latency`.

use super::*;
use std::io::Write;
use testkit::Running;

fn build() {
    std::fs::write("calls.cc", include_str!("programs/calls.cc")).unwrap();
    run(Command::new("c++").args(["-O2", "-g", "-pthread", "calls.cc", "-o", "calls"]));
}

#[track_caller]
fn function<'a>(latencies: &'a Value, symbol: &str) -> &'a Value {
    let found = list(latencies, "functions").iter().find(|function| function["symbol"] == symbol);
    found.unwrap_or_else(|| panic!("no {symbol} in {latencies}"))
}

#[track_caller]
fn assert_counts(latencies: &Value, symbol: &str, calls: u64, unfinished: u64) {
    let function = function(latencies, symbol);
    assert!(function["calls"] == calls && function["unfinished"] == unfinished, "{function}");
}

#[track_caller]
fn assert_slow_calls_are_explained(calls: u64) -> Value {
    let latencies = report("--latency");
    assert_counts(&latencies, "handle", calls, 0);
    let handle = function(&latencies, "handle");
    let in_histogram: f64 = list(handle, "histogram").iter().map(|bucket| number(&bucket["calls"])).sum();
    assert!(in_histogram == calls as f64 && number(&handle["p90_ns"]) < 30e6, "{handle}");
    assert_eq!(list(handle, "slowest").len(), 10);
    for call in list(handle, "slowest") {
        assert!(number(&call["ns"]) >= 30e6 && passes(&call["stack"], &["rare_path", "handle"]), "{call}");
        let stay = list(call, "during").iter().find(|stay| stay["wait"] == "sleep");
        assert!(stay.is_some_and(|stay| stay["symbol"] == "slow_query" && number(&stay["ns"]) > 25e6), "{call}");
    }
    latencies
}

#[testkit::test(Uprobes, Native, Tool("c++"), Arch(SIXTY_FOUR))]
fn all_calls_are_counted_and_the_slow_ones_come_with_their_caller() {
    build();
    let printed = run(&mut perfuse("profile --latency handle ./calls")).stderr;
    assert!(printed.contains("handle (calls): 2,000 calls") && printed.contains("rare_path > handle"), "{printed}");
    let latencies = assert_slow_calls_are_explained(2000);
    assert!(has_doubt(&latencies, "probe_cost"), "{latencies}");
    assert!(passes(&function(&latencies, "handle")["slowest"][0]["stack"], &["main", "rare_path"]));
    assert!(share(&folded("--event call-time"), "rare_path") > 50.0);
}

#[testkit::test(Uprobes, Native, Tool("c++"), Arch(SIXTY_FOUR))]
fn a_running_program_can_be_attached_to() {
    build();
    let mut program = Running::piped(Command::new("./calls").arg("later"));
    testkit::wait_until("it reads", || {
        std::fs::read_to_string(format!("/proc/{}/wchan", program.pid())).is_ok_and(|channel| channel.contains("pipe"))
    });
    let mut recorder = Running::start(&mut perfuse(&format!("record --latency handle -p {}", program.pid())));
    wait_for_size("perf.data", 0);
    program.0.stdin.take().unwrap().write_all(b"\n").unwrap();
    assert!(program.wait().success() && recorder.wait().success());
    assert_slow_calls_are_explained(2000);
}

#[testkit::test(Uprobes, Native, Tool("c++"), Arch(SIXTY_FOUR), TimeShares)]
fn a_flood_of_calls_is_counted_whole() {
    build();
    run(&mut perfuse("record --latency handle ./calls flood"));
    let latencies = report("--latency");
    assert_counts(&latencies, "handle", 200_000, 0);
    let is_rare = |call: &&Value| passes(&call["stack"], &["rare_path", "handle"]);
    assert!(list(function(&latencies, "handle"), "slowest").iter().filter(is_rare).count() >= 9, "{latencies}");
}

#[testkit::test(Uprobes, Native, Tool("c++"), Arch(SIXTY_FOUR))]
fn recursion_threads_exceptions_and_jumps_pair_rightly_or_are_unfinished() {
    build();
    let timed = "--latency descend --latency may_throw --latency may_jump --latency passes_on";
    assert_eq!(run(&mut perfuse(&format!("record {timed} ./calls ways"))).stdout, "50\n");
    let latencies = report("--latency");
    assert_counts(&latencies, "descend", 400, 0);
    assert_counts(&latencies, "may_throw", 50, 50);
    assert_counts(&latencies, "may_jump", 50, 50);
    assert_counts(&latencies, "passes_on", 10, 0);
    assert!(number(&function(&latencies, "passes_on")["min_ns"]) >= 2e6 && has_doubt(&latencies, "unfinished_calls"));
}

#[testkit::test(Uprobes, Native, Tool("cc"), Arch(SIXTY_FOUR))]
fn in_a_stripped_program_a_call_ends_after_its_jumps_to_unnamed_code_and_through_pointers() {
    let source = "static volatile int sink;
        static void (*volatile target)(void);
        __attribute__((noipa)) static void last(void) { sink = 1; }
        __attribute__((noipa)) static void middle(void) { sink = 2; target(); }
        __attribute__((noipa)) void first(void) { sink = 3; middle(); }
        __attribute__((noipa)) static void repeat(void) { for (int n = 0; n < 10; n++) { first(); sink = 4; } }
        int main(void) { target = last; repeat(); }";
    testkit::cc("app", source, &["-s", "-rdynamic"]);
    run(&mut perfuse("record --latency first ./app"));
    assert_counts(&report("--latency"), "first", 10, 0);
}

#[testkit::test(Uprobes, Native, Tool("cc"), Arch(SIXTY_FOUR))]
fn a_jump_to_a_function_that_others_call_too_does_not_slow_those() {
    let source = "static volatile int sink;
        __attribute__((noipa)) void shared(void) { sink = 1; }
        __attribute__((noipa)) void direct(void) { sink = 2; shared(); }
        __attribute__((noipa)) void by_pointer(void) { sink = 3; shared(); }
        void (*volatile pointer)(void) = by_pointer;
        int main(int count, char **words) {
            for (int n = 0; n < 10; n++) {
                for (int m = 0; m < (count > 1 ? 100000 : 1); m++) shared();
                direct();
                pointer();
            }
        }";
    testkit::cc("app", source, &[]);
    run(&mut perfuse("record --latency direct ./app often"));
    let latencies = report("--latency");
    assert_counts(&latencies, "direct", 10, 0);
    assert!(!has_doubt(&latencies, "calls_without_stack"), "{latencies}");
    run(&mut perfuse("record --latency by_pointer ./app"));
    assert_counts(&report("--latency"), "by_pointer", 10, 0);
}

#[testkit::test(Uprobes, Native, Tool("go"), Arch(SIXTY_FOUR))]
fn go_runs_unharmed_while_its_stacks_move() {
    std::fs::write("calls.go", include_str!("programs/calls.go")).unwrap();
    run(Command::new(testkit::which("go").unwrap()).args(["build", "calls.go"]));
    assert_eq!(run(&mut perfuse("record --latency main.serve ./calls")).stdout, "27000\n");
    let latencies = report("--latency");
    assert_counts(&latencies, "main.serve", 90, 10);
    assert!(number(&function(&latencies, "main.serve")["min_ns"]) >= 5e6, "{latencies}");
}

#[testkit::test(Uprobes, Native, Tool("rustc"), Arch(SIXTY_FOUR))]
fn a_rust_panic_unwinds_through_a_timed_function() {
    let source = "#[inline(never)] fn parse(n: u32) -> u32 { assert!(n % 4 != 0); std::hint::black_box(n) }
        fn main() {
            std::panic::set_hook(Box::new(|_| {}));
            println!(\"{}\", (0..40).filter(|&n| std::panic::catch_unwind(|| parse(n)).is_err()).count());
        }";
    testkit::rustc("app", source, &[]);
    assert_eq!(run(&mut perfuse("record --latency parse ./app")).stdout, "10\n");
    assert_counts(&report("--latency"), "app::parse", 30, 10);
}

#[testkit::test(Uprobes, Native, Tool("c++"), Arch(SIXTY_FOUR))]
fn what_cannot_be_timed_is_refused_with_the_reason_before_the_program_runs() {
    build();
    let as_nobody = |args: &str| {
        let mut command = testkit::nobody(PERFUSE);
        command.args(args.split(' '));
        command
    };
    for (mut command, reason) in [
        (perfuse("record --latency vanishes ./calls ways"), "only inlined"),
        (perfuse("record --latency absent ./calls ways"), "no symbol for it"),
        (perfuse("record --latency ./gone.so:handle ./calls ways"), "there is no file"),
        (perfuse("record --latency handle ./gone"), "cannot find the program"),
        (as_nobody("record --latency handle ./calls ways"), "CAP_SYS_ADMIN"),
    ] {
        let done = finish(&mut command);
        assert!(done.status.code() == Some(125) && done.stdout.is_empty(), "{done:?}");
        assert_says(&done, reason);
    }
}
