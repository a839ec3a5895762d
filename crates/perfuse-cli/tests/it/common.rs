//! Running the command under test.

use serde_json::Value;
use std::process::Command;

pub(crate) const PERFUSE: &str = env!("CARGO_BIN_EXE_perfuse");

/// The command, with arguments that are split at spaces.
pub(crate) fn perfuse(args: &str) -> Command {
    let mut command = Command::new(PERFUSE);
    command.args(args.split_whitespace());
    command
}

#[track_caller]
pub(crate) fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error} in:\n{text}"))
}

/// `report --format json` with more arguments.
#[track_caller]
pub(crate) fn report(args: &str) -> Value {
    json(&testkit::run(&mut perfuse(&format!("report --format json {args}"))).stdout)
}

/// `report --format folded` with more arguments: each stack, from the command to the leaf, with its weight.
#[track_caller]
pub(crate) fn folded(args: &str) -> Vec<(Vec<String>, u64)> {
    let text = testkit::run(&mut perfuse(&format!("report --format folded {args}"))).stdout;
    let parse = |line: &str| {
        let (stack, weight) = line.rsplit_once(' ').expect("a weight");
        (stack.split(';').map(String::from).collect(), weight.parse().expect("a number"))
    };
    text.lines().map(parse).collect()
}

/// The percentage of the weight in stacks that have a frame which contains `name`.
pub(crate) fn share(stacks: &[(Vec<String>, u64)], name: &str) -> f64 {
    let has = |frames: &[String]| frames[1..].iter().any(|frame| frame.contains(name));
    let part: u64 = stacks.iter().filter(|(frames, _)| has(frames)).map(|(_, weight)| weight).sum();
    100.0 * part as f64 / stacks.iter().map(|(_, weight)| weight).sum::<u64>() as f64
}
