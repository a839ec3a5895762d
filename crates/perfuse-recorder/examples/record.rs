//! Records a program with a sink of its own, which counts the samples by the depth of their stacks.
//!
//! `cargo run -p perfuse-recorder --example record -- [PROGRAM [ARGUMENT…]]`

use perfuse::child::HeldChild;
use perfuse_recorder::{Config, Context, Sample, Sink};
use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;
use std::{env, io};

#[derive(Default)]
struct Depths(BTreeMap<usize, u64>);

impl Sink for Depths {
    fn sample(&mut self, sample: &Sample<'_>, _: &Context) -> io::Result<()> {
        *self.0.entry(sample.stack.frames.len()).or_default() += 1;
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut words: Vec<_> = env::args().skip(1).collect();
    if words.is_empty() {
        words = ["sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done"].map(String::from).into();
    }
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);

    let child = HeldChild::spawn(command)?;
    let mut recorder = Config::new().start(&[(&child).into()])?;
    let mut child = child.release()?;
    let mut depths = Depths::default();
    while child.try_wait()?.is_none() {
        recorder.pump(&mut depths, Duration::from_millis(100))?;
    }
    let summary = recorder.finish(&mut depths)?;

    for (depth, samples) in depths.0 {
        println!("{samples:>6} samples have {depth} frames");
    }
    for doubt in summary.doubts() {
        eprintln!("note: {doubt}");
    }
    Ok(())
}
