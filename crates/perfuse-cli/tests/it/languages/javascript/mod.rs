//! V8, in Node.js.

mod frames;
mod real;
mod strange;

use super::stacks::{Stacks, assert_same_top, has, is_doubted, is_whole, line_of};
use crate::common::{folded, perfuse, report};
use std::fs;
use std::path::PathBuf;
use testkit::run;

const X86_64: &[&str] = &["x86_64"];
/// The system's is 20, or Debian's 18, which is a stripped library.
const RELEASES: [&str; 4] = ["node", "node-22", "node-24", "node-26"];

fn program(node: &str) -> PathBuf {
    testkit::which(node).unwrap().canonicalize().unwrap()
}

#[track_caller]
fn record(node: &str, args: &str) -> Stacks {
    fs::write("linger.js", include_str!("programs/linger.js")).unwrap();
    run(perfuse("record -e cpu-clock:u --")
        .arg(program(node))
        .arg("--require=./linger.js")
        .args(args.split_whitespace()));
    Stacks::read()
}
