//! HotSpot.

mod frames;
mod real;
mod strange;

use super::stacks::{Stacks, assert_same_top, has, is_doubted, is_whole, line_of};
use crate::common::{folded, perfuse, report};
use std::path::PathBuf;
use std::process::Command;
use testkit::run;

const X86_64: &[&str] = &["x86_64"];
/// Debian's is 17.
const RELEASES: [&str; 3] = ["java", "java-21", "java-25"];
const SHARES: &str = include_str!("programs/Shares.java");

/// The folder of the JDK that has this `java`.
fn home(java: &str) -> PathBuf {
    let program = testkit::which(java).unwrap().canonicalize().unwrap();
    program.ancestors().nth(2).unwrap().into()
}

/// Compiles classes, by name and source, into the test's folder.
fn compile(java: &str, classes: &[(&str, &str)]) {
    let mut javac = Command::new(home(java).join("bin/javac"));
    javac.args(["-J-XX:TieredStopAtLevel=1", "-d", "."]);
    for (name, source) in classes {
        let file = format!("{name}.java");
        std::fs::write(&file, source).unwrap();
        javac.arg(file);
    }
    run(&mut javac);
}

fn recorder(java: &str, args: &str) -> Command {
    let mut command = perfuse("record -e cpu-clock:u --");
    command.arg(home(java).join("bin/java")).args(args.split_whitespace());
    command
}

#[track_caller]
fn record(java: &str, args: &str) -> Stacks {
    run(&mut recorder(java, args));
    Stacks::read()
}
