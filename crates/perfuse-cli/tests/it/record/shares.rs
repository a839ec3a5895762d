//! Programs whose profile is known, and real ones beside perf.

use super::*;
use std::collections::BTreeMap;
use std::fs;
use testkit::{assert_near, run};

const SPLIT_RUST: &str = r#"
use std::hint::black_box;
unsafe extern "C" { safe fn clock() -> std::ffi::c_long; }
macro_rules! burner {
    ($name:ident, $turns:literal) => {
        #[inline(never)]
        fn $name(until: std::ffi::c_long) {
            while clock() < until { for turn in 0..$turns { black_box(turn); } }
        }
    };
}
burner!(sixty, 200_000);
burner!(thirty, 200_001);
burner!(ten, 200_002);
#[inline(never)]
fn rounds() {
    let start = clock();
    sixty(start + 180_000);
    thirty(start + 270_000);
    ten(start + 300_000);
    black_box(());
}
fn main() { rounds() }
"#;

#[track_caller]
fn assert_split(what: &str, rooted: bool) {
    let stacks = folded("");
    for (name, expected) in [("sixty", 60.0), ("thirty", 30.0), ("ten", 10.0)] {
        let is_it = |frame: &String| frame.rsplit("::").next() == Some(name);
        let part: u64 = stacks.iter().filter(|(frames, _)| frames.iter().any(is_it)).map(|stack| stack.1).sum();
        let all: u64 = stacks.iter().map(|stack| stack.1).sum();
        assert_near(&format!("{what}: {name}"), 100.0 * part as f64 / all as f64, expected, 3.0);
    }
    let report = report("");
    let complete = number(&report["stacks"]["complete"]) / number(&report["samples"]);
    assert!(!rooted || complete > 0.97, "{what}: {}", report["stacks"]);
    assert_eq!(report["lost"], 0, "{what}");
}

#[testkit::test(TimeShares, Tool("cc"), Arch(&["x86_64", "aarch64"]))]
fn c_has_its_shares_however_it_is_built() {
    for pointers in ["-fno-omit-frame-pointer", "-fomit-frame-pointer"] {
        for link in ["-pie", "-no-pie", "-static"] {
            testkit::cc("split", testkit::SPLIT_C, &[pointers, link]);
            run(&mut perfuse("record -e cpu-clock -F 1999 ./split 0.3"));
            assert_split(&format!("{pointers} {link}"), true);
        }
    }
}

#[testkit::test(TimeShares, Tool("rustc"), Arch(&["x86_64", "aarch64"]))]
fn rust_has_its_shares_however_it_is_built() {
    for pointers in ["-Cforce-frame-pointers=yes", "-Cforce-frame-pointers=no"] {
        for link in ["-Crelocation-model=pie", "-Crelocation-model=static", "-Ctarget-feature=+crt-static"] {
            testkit::rustc("split", SPLIT_RUST, &[pointers, link, "-Cstrip=debuginfo"]);
            run(&mut perfuse("record -e cpu-clock -F 1999 ./split"));
            assert_split(&format!("{pointers} {link}"), true);
        }
    }
}

#[testkit::test(TimeShares, Root, Native)]
fn an_ordinary_user_gets_the_same_shares() {
    run(&mut record_as_nobody("", "split 0.6"));
    assert_split("nobody", cfg!(any(target_arch = "x86_64", target_arch = "aarch64")));
}

#[testkit::test(TimeShares, Tool("cc"))]
fn frame_pointers_and_compression_give_the_same_shares() {
    testkit::cc("split", testkit::SPLIT_C, &["-O0", "-fno-omit-frame-pointer"]);
    run(&mut perfuse("record -e cpu-clock -g --call-graph fp -z -k monotonic_raw -m 64 -F 1999 ./split 0.3"));
    assert_split("frame pointers", false);
    assert!(share(&folded(""), "rounds") > 90.0);
}

#[testkit::test(Tool("cc"))]
fn profile_prints_the_table_and_writes_the_graphs() {
    testkit::cc("split", testkit::SPLIT_C, &[]);
    let done = run(perfuse("profile -e cpu-clock -- sh -c").arg("./split 0.2; echo mine"));
    assert_eq!(done.stdout, "mine\n");
    assert!(done.stderr.find("sixty").unwrap() < done.stderr.find("thirty").unwrap(), "{}", done.stderr);
    for file in ["flamegraph.svg", "flamegraph.html"] {
        assert!(fs::metadata(file).unwrap().len() > 1000, "{file}");
    }
    assert!(fs::read_to_string("flamegraph.svg").unwrap().contains("sixty"));
}

#[testkit::test]
fn the_cpu_clock_is_the_default_and_needs_no_note() {
    let done = run(&mut on(perfuse("record -F 199"), "split 0.1"));
    assert!(!done.stderr.contains("PMU"), "{}", done.stderr);
    assert_eq!(report("")["events"][0]["name"], "cpu-clock");
}

/// For half a second, spends the first half of each period of so many nanoseconds in `first`, and the rest in `second`.
/// It prints the percentage of its CPU time that `first` really had: on a busy machine the scheduler's tick is in step too.
const PERIODIC_C: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
static long long nanoseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}
#define HALF(name, which) __attribute__((noinline)) long long name(long long period) { \
    long long start = nanoseconds(CLOCK_THREAD_CPUTIME_ID); \
    while (nanoseconds(CLOCK_MONOTONIC) % period * 2 / period == which) for (volatile int turn = 0; turn < 200; turn++); \
    return nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start; }
HALF(first, 0)
HALF(second, 1)
int main(int argc, char **argv) {
    long long period = atoll(argv[1]), in_first = 0, in_second = 0;
    while (in_first + in_second < 500000000) { in_first += first(period); in_second += second(period); }
    printf("%f", 100.0 * in_first / (in_first + in_second));
}
"#;

#[testkit::test(TimeShares, Tool("cc"), Native, Arch(&["x86_64", "aarch64"]))]
fn work_with_a_round_period_is_not_in_step_with_the_samples() {
    testkit::cc("periodic", PERIODIC_C, &[]);
    for period in [500_000, 1_000_000, 2_000_000] {
        let truth = run(&mut perfuse(&format!("record ./periodic {period}"))).stdout.parse().unwrap();
        let stacks = folded("");
        // A thread that shares its CPU is sampled in short runs of nearly one phase, which is noise but no bias.
        assert_near(&format!("every {period} ns"), share(&stacks, "first"), truth, 12.0);
    }
}

/// Starts one thread after another, each of which computes for 0.7 ms in `first` and as long in `second`.
const YOUNG_C: &str = r#"
#include <pthread.h>
#include <time.h>
static long long used(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}
#define STAGE(name, turns) __attribute__((noinline)) void name(void) { \
    for (long long end = used() + 700000; used() < end;) for (volatile int turn = 0; turn < turns; turn++); }
STAGE(first, 8000)
STAGE(second, 8001)
void *serve(void *request) { first(); second(); return request; }
int main(void) {
    for (int request = 0; request < 800; request++) {
        pthread_t thread;
        pthread_create(&thread, 0, serve, 0);
        pthread_join(thread, 0);
    }
}
"#;

fn assert_young_threads_are_seen(mut perfuse: Command) {
    testkit::cc("young", YOUNG_C, &["-pthread"]);
    run(perfuse.args(["record", "./young"]));
    let stacks = folded("");
    let (first, second) = (share(&stacks, "first"), share(&stacks, "second"));
    assert!(first + second > 80.0, "{stacks:?}");
    assert_near("the first stage", 100.0 * first / (first + second), 50.0, 8.0);
    // The faster clock adds no samples to those of 1.12 s, of which an ordinary user misses the part in the kernel.
    assert!((800.0..1600.0).contains(&number(&report("")["samples"])), "{stacks:?}");
}

#[testkit::test(TimeShares, Tool("cc"), Native, Arch(&["x86_64", "aarch64"]))]
fn the_first_millisecond_of_a_thread_has_its_share() {
    assert_young_threads_are_seen(Command::new(PERFUSE));
}

#[testkit::test(TimeShares, Root, Tool("cc"), Native, Arch(&["x86_64", "aarch64"]))]
fn it_has_that_share_without_privilege_too() {
    assert_young_threads_are_seen(testkit::nobody(PERFUSE));
}

#[testkit::test(Root, Tool("cc"))]
fn a_program_that_the_kernel_hides_is_named() {
    use std::os::unix::fs::PermissionsExt;
    let program = testkit::cc("hidden", "int main(void) { return 0; }", &[]);
    for (mode, is_hidden) in [(0o755, false), (0o711, true)] {
        fs::set_permissions(&program, fs::Permissions::from_mode(mode)).unwrap();
        let done = run(testkit::nobody(PERFUSE).args(["record", "sh", "-c", "./hidden; true"]));
        assert_eq!(done.stderr.contains("stopped measuring where \"hidden\""), is_hidden, "{}", done.stderr);
    }
}

#[testkit::test(Tool("cc"), Tool("perf"), Arch(&["x86_64"]))]
fn perf_reads_the_same_stacks() {
    testkit::cc("split", testkit::SPLIT_C, &[]);
    for flags in ["", "-z"] {
        run(&mut perfuse(&format!("record -e cpu-clock {flags} ./split 0.15 2")));
        let ours = ["main", "rounds", "sixty", "thirty", "ten"];
        let (mut expected, mut found) = (BTreeMap::new(), BTreeMap::new());
        for (mut frames, samples) in folded("") {
            let comm = frames.remove(0);
            frames.retain(|frame| ours.contains(&frame.as_str()));
            *expected.entry((comm, frames)).or_default() += samples;
        }
        let script = run(Command::new("perf").args("script --no-inline -F comm,ip,sym".split(' ')));
        assert_eq!(script.stderr, "");
        for sample in script.stdout.split("\n\n").filter(|sample| !sample.trim().is_empty()) {
            let mut names = sample.lines().map(|line| line.split_whitespace().last().unwrap().to_owned());
            let comm = names.next().unwrap();
            *found.entry((comm, names.rev().filter(|name| ours.contains(&name.as_str())).collect())).or_insert(0) += 1;
        }
        assert_eq!(found, expected);
    }
    let table = run(Command::new("perf").args("report --stdio --no-inline --no-children -g none -n -s sym".split(' ')));
    let row = table.stdout.lines().find(|line| line.contains(" sixty")).unwrap();
    assert_eq!(row.split_whitespace().nth(1).unwrap().parse(), Ok(samples_of(&report(""), "symbol", "sixty")));
}

#[testkit::test(TimeShares, Root, Arch(&["x86_64", "aarch64"]), Native)]
fn root_gets_kernel_frames_above_the_user_stack() {
    run(&mut perfuse("record -e cpu-clock dd if=/dev/urandom of=/dev/null bs=64k count=1000"));
    let report = report("");
    assert!(samples_of(&report, "dso", "kernel") > 0.5 * number(&report["samples"]));
    let stacks = folded("");
    assert!(share(&stacks, "vfs_read") > 50.0 && share(&stacks, "__libc_start_main") > 80.0, "{stacks:?}");
}

#[testkit::test(Root, Native)]
fn time_that_an_ordinary_user_cannot_sample_is_reported() {
    let dd = "record -e cpu-clock dd if=/dev/urandom of=/dev/null bs=64k count=1000";
    assert_says(&run(testkit::nobody(PERFUSE).args(dd.split(' '))), "of the CPU time was not sampled");
    assert_noted(&report(""), "time in the kernel is not sampled");
}

/// Runs `true` many times, and prints the CPU seconds of those children and its own.
#[testkit::workload]
fn rec_many(_: &[String]) {
    for _ in 0..2000 {
        assert!(Command::new("/bin/true").env_clear().status().unwrap().success());
    }
    burn(0.5);
    for whose in [libc::RUSAGE_CHILDREN, libc::RUSAGE_SELF] {
        // SAFETY: all zeroes is a valid `rusage`, which the call overwrites.
        #[allow(unsafe_code)]
        let used = unsafe {
            let mut used: libc::rusage = std::mem::zeroed();
            libc::getrusage(whose, &mut used);
            used
        };
        println!(
            "{}",
            [used.ru_utime, used.ru_stime].iter().map(|t| t.tv_sec as f64 + t.tv_usec as f64 * 1e-6).sum::<f64>()
        );
    }
}

#[testkit::test(TimeShares, Root, Native)]
fn two_thousand_short_processes_get_their_share() {
    let done = run(&mut record("", "rec_many"));
    let used: Vec<f64> = done.stdout.lines().map(|line| line.parse().unwrap()).collect();
    let report = report("--sort comm");
    let found = samples_of(&report, "comm", "true") / number(&report["samples"]);
    let expected = used[0] / (used[0] + used[1]);
    assert_near("the share of `true`", found, expected, expected / 10.0);
    let stacks = folded("");
    assert!(share(&stacks, "[short-lived]") < 50.0 * expected, "{stacks:?}");
}

/// The stacks in the output of `script`.
fn stacks_in(script: &str) -> Vec<&str> {
    script.split("\n\n").filter(|stack| !stack.trim().is_empty()).collect()
}

/// The share of the stacks for each word that their innermost native frame has in a column.
fn native_leaves<'a>(stacks: &[&'a str], column: usize) -> BTreeMap<&'a str, f64> {
    let mut leaves = BTreeMap::new();
    for stack in stacks {
        let leaf = stack.lines().skip(1).find(|frame| !frame.contains("([python])"));
        let Some(word) = leaf.and_then(|leaf| leaf.split_whitespace().nth(column)) else { continue };
        let name = word.trim_matches(['(', ')']).rsplit('/').next().unwrap();
        *leaves.entry(name).or_default() += 1.0 / stacks.len() as f64;
    }
    leaves
}

/// Records a program behind `env` with both tools, and compares the rooted stacks and the hottest native function and file.
fn beside_perf(program: &[&str]) {
    run(perfuse("record -e cpu-clock -F 499 env").args(program));
    let perf = "record -e cpu-clock -F 499 -m 2048 --no-bpf-event -N -B --call-graph dwarf,65528 -o theirs.data";
    run(Command::new("perf").args(perf.split(' ')).args(program));
    let script = "script --no-inline -F tid,ip,sym,dso";
    let theirs = run(Command::new("perf").args(script.split(' ')).args(["--no-demangle", "-i", "theirs.data"])).stdout;
    let ours = run(&mut perfuse(&format!("{script} --runtime-frames"))).stdout;
    let (theirs, ours) = (stacks_in(&theirs), stacks_in(&ours));

    let is_rooted =
        |stack: &str| [" _start ", " __libc_start_main", "clone3 ", "clone "].iter().any(|root| stack.contains(root));
    let rooted = theirs.iter().filter(|stack| is_rooted(stack)).count();
    let summary = report("--sort dso");
    let kinds = &summary["stacks"];
    let complete = number(&kinds["complete"]) / (number(&summary["samples"]) - number(&kinds["none"]));
    assert!(complete >= rooted as f64 / theirs.len() as f64 - 0.03, "{kinds}; perf: {rooted} of {}", theirs.len());

    let (symbol, file) = (1, 2);
    for column in [symbol, file] {
        let mut leaves = native_leaves(&theirs, column);
        leaves.remove("[unknown]");
        // The two runs are short, and not the same.
        if let Some((name, expected)) = leaves.iter().max_by(|a, b| a.1.total_cmp(b.1)) {
            let found = native_leaves(&ours, column).get(name).copied().unwrap_or_default();
            assert_near(name, found, *expected, 0.15);
        }
    }
}

#[testkit::test(TimeShares, Tool("perf"), File("/usr/bin/python3"), Arch(&["x86_64"]))]
fn python_agrees_with_perf() {
    let script = "import time\nwhile time.process_time() < 0.6: sum(i * i for i in range(9999))";
    beside_perf(&["/usr/bin/python3", "-c", script]);
}

#[testkit::test(TimeShares, Tool("perf"), Tool("xz"), Arch(&["x86_64"]))]
fn xz_agrees_with_perf() {
    fs::write("bytes", &fs::read(PERFUSE).unwrap()[..2_000_000]).unwrap();
    beside_perf(&["xz", "-T1", "-kf", "bytes"]);
}

#[testkit::test(TimeShares, Tool("perf"), Tool("gcc"), Arch(&["x86_64"]))]
fn cc1_agrees_with_perf() {
    let function =
        |n| format!("int f{n}(int *p, int n) {{ int s = {n}; while (n--) s += p[n] % (s | 3); return s; }}\n");
    fs::write("many.c", (0..150).map(function).collect::<String>()).unwrap();
    beside_perf(&["gcc", "-O2", "-S", "many.c"]);
}

#[testkit::test(TimeShares, Tool("rustc"), Arch(&["x86_64"]))]
fn a_short_run_of_rustc_has_rooted_stacks() {
    let function = |n| format!("pub fn f{n}(v: &[u32]) -> Vec<u32> {{ v.iter().map(|x| x + {n}).collect() }}\n");
    fs::write("many.rs", (0..150).map(function).collect::<String>()).unwrap();
    run(&mut perfuse("record -e cpu-clock -F 499 rustc --crate-type=lib many.rs"));
    let kinds = &report("--sort dso")["stacks"];
    let rooted = number(&kinds["complete"]);
    assert!(rooted > 50.0 && number(&kinds["truncated"]) < 0.1 * rooted, "{kinds}");
}
