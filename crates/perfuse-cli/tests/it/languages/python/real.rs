//! The standard library at work, beside py-spy.

use super::*;
use std::collections::HashMap;

/// Each function's share of the samples below `work` in which it is the innermost of the library's.
fn shares(leaves: impl Iterator<Item = (String, u64)>) -> HashMap<String, f64> {
    let mut samples = HashMap::<String, f64>::new();
    leaves.for_each(|(function, count)| *samples.entry(function).or_default() += count as f64);
    let all: f64 = samples.values().sum();
    samples.into_iter().map(|(function, count)| (function, 100.0 * count / all)).collect()
}

fn top(shares: &HashMap<String, f64>, count: usize) -> Vec<&String> {
    let mut functions: Vec<_> = shares.keys().collect();
    functions.sort_by(|a, b| shares[*b].total_cmp(&shares[*a]));
    functions.truncate(count);
    functions
}

#[testkit::test(Root, Tool("python3.12"), Tool("py-spy"), Tool("cc"), Arch(X86_64), Native, TimeShares)]
fn the_top_functions_of_unparse_are_those_of_py_spy() {
    write_programs();
    let stacks = record("python3.12", "unparse.py 2");
    stacks.assert_path("ours", &["__libc_start_main", "<module>", "work", "unparse", "traverse"]);
    // py-spy gives the time in the C library to the Python function above it.
    let table = report("--no-inline --sort dso,symbol");
    let rows = table["rows"].as_array().unwrap().iter().filter(|row| row["dso"] == "[python]");
    let names: Vec<_> = rows.map(|row| row["symbol"].as_str().unwrap().rsplit('.').next().unwrap()).collect();
    let innermost = |frames: &[String]| frames.iter().rfind(|frame| names.contains(&frame.as_str())).unwrap().clone();
    let working = stacks.0.iter().filter(|(frames, _)| has(frames, &["work"]));
    let ours = shares(working.map(|(frames, count)| (innermost(frames), *count)));

    // Its status is a failure if it notices the program's end before it has waited for it.
    let mut spy = Command::new(testkit::which("py-spy").unwrap());
    spy.args("record --rate 500 --format raw --output theirs.txt --".split(' '));
    let spied = testkit::finish(spy.arg(interpreter("python3.12")).args(["unparse.py", "2"]));
    let text = fs::read_to_string("theirs.txt").unwrap_or_else(|_| panic!("{spied:?}"));
    let theirs = shares(text.lines().filter(|line| line.contains(";work (")).map(|line| {
        let (stack, count) = line.rsplit_once(' ').unwrap();
        (stack.rsplit(';').next().unwrap().split(" (").next().unwrap().into(), count.parse().unwrap())
    }));

    // Those after the first two are too close together to have an order.
    assert_eq!(top(&ours, 2), top(&theirs, 2), "{ours:#?} {theirs:#?}");
    for function in top(&ours, 10).into_iter().chain(top(&theirs, 10)) {
        let [ours, theirs] = [&ours, &theirs].map(|shares| shares.get(function).copied().unwrap_or(0.0));
        assert_near(function, ours, theirs, 5.0);
    }
}
