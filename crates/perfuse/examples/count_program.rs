//! Counts a program from its first instruction, with all its threads and children: a small `perfuse stat`.

use perfuse::{Event, Group, child::HeldChild};
use std::process::Command;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut words = std::env::args_os().skip(1);
    let mut command = Command::new(words.next().unwrap_or("true".into()));
    command.args(words);

    let child = HeldChild::spawn(command)?;
    let mut builder = Group::builder();
    for name in ["task-clock", "page-faults", "context-switches"] {
        builder.add(name.parse::<Event>()?);
    }
    let group = builder.target(&child).open()?;
    let status = child.release()?.wait()?;
    println!("{}\n{status}", group.read()?);
    Ok(())
}
