//! Tools that were written for perf.

use crate::common::{PERFUSE, perfuse, report};
use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;
use testkit::{Running, run};

fn tool(name: &str) -> Command {
    let mut command = Command::new(testkit::which(name).unwrap());
    command.env("PERF", PERFUSE);
    command
}

#[testkit::test(Tool("cargo-flamegraph"), Tool("cargo"), Native)]
fn cargo_flamegraph_takes_us_for_perf() {
    fs::create_dir("src").unwrap();
    fs::write("Cargo.toml", "[package]\nname = 'demo'\nversion = '0.1.0'\nedition = '2021'\n[workspace]\n").unwrap();
    let source = "#[inline(never)] fn churn() { for turn in 0..200_000_000u64 { std::hint::black_box(turn); } }
        fn main() { churn(); println!(\"done\"); }";
    fs::write("src/main.rs", source).unwrap();
    run(tool("cargo-flamegraph").args(["flamegraph", "--no-inline"]).env("CARGO_TARGET_DIR", "target"));
    let graph = fs::read_to_string("flamegraph.svg").unwrap();
    assert!(graph.contains("<title>demo::churn (") && graph.contains("<title>demo::main ("), "{graph}");
}

#[testkit::test(Tool("flamegraph"), Tool("cc"))]
fn flamegraph_draws_a_program_that_ctrl_c_has_ended() {
    testkit::cc("split", testkit::SPLIT_C, &[]);
    let mut flamegraph =
        Running::start(tool("flamegraph").args(["--no-inline", "--", "./split", "100"]).process_group(0));
    testkit::wait_until("samples come", || fs::metadata("perf.data").is_ok_and(|file| file.len() > 30_000));
    let group = rustix::process::Pid::from_raw(flamegraph.pid() as i32).unwrap();
    rustix::process::kill_process_group(group, rustix::process::Signal::INT).unwrap();
    assert!(flamegraph.wait().success());
    assert!(fs::read_to_string("flamegraph.svg").unwrap().contains("<title>sixty ("));
}

#[testkit::test(Tool("stackcollapse-perf.pl"), Tool("flamegraph.pl"), Tool("perl"), Tool("cc"))]
fn the_scripts_of_flame_graph_find_our_own_sums() {
    testkit::cc("split", testkit::SPLIT_C, &[]);
    run(&mut perfuse("record -F 999 -g -e cpu-clock:u -- ./split 0.2"));
    let ours = report("--no-inline --sort symbol -S sixty")["events"][0]["period"].as_u64().unwrap();
    for (flags, collapsing) in [("--header", "--all"), ("-F +pid", "--tid")] {
        run(&mut perfuse(&format!("script --no-inline -o script.txt {flags}")));
        let collapsed = run(tool("stackcollapse-perf.pl").args([collapsing, "script.txt"]));
        assert_eq!(collapsed.stderr, "");
        let weights = collapsed.stdout.lines().filter_map(|line| line.split_once(";sixty "));
        assert_eq!(weights.map(|(_, weight)| weight.parse::<u64>().unwrap()).sum::<u64>(), ours, "{flags}");
        fs::write("folded.txt", collapsed.stdout).unwrap();
        assert!(run(tool("flamegraph.pl").arg("folded.txt")).stdout.contains("<title>sixty ("));
    }
}
