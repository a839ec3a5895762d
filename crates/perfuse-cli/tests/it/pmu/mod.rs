//! The command on machines that have a PMU, as [`Machine`] imitates them. There every hardware event counts page faults.

mod big;
mod counting;
mod defaults;
mod metrics;
mod sampling;

use crate::common::{PERFUSE, json};
use serde_json::Value;
use std::process::Command;
use std::{env, fs, os::unix::fs::PermissionsExt};
use testkit::{Finished, Machine};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum User {
    Root,
    Ordinary,
}

impl User {
    /// The command, with arguments that are split at spaces.
    fn perfuse(self, args: &str) -> Command {
        let mut command = if self == Self::Root { Command::new(PERFUSE) } else { testkit::nobody(PERFUSE) };
        command.args(args.split_whitespace());
        command
    }

    #[track_caller]
    fn run(self, args: &str) -> Finished {
        testkit::run(&mut self.perfuse(args))
    }

    #[track_caller]
    fn json(self, args: &str) -> Value {
        json(&self.run(args).stdout)
    }
}

/// Runs a check as each user on each machine, in a new folder that has the programs `split` and `faults`.
fn on_each(machines: &[Machine], check: impl Fn(Machine, User)) {
    let top = env::current_dir().unwrap();
    for &machine in machines {
        env::set_current_dir(&top).unwrap();
        machine.imitate();
        for user in [User::Root, User::Ordinary] {
            println!("{machine:?}, {user:?}");
            let folder = top.join(format!("{machine:?}-{user:?}"));
            fs::create_dir(&folder).unwrap();
            fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
            env::set_current_dir(folder).unwrap();
            testkit::cc("split", testkit::SPLIT_C, &[]);
            testkit::cc("faults", include_str!("faults.c"), &[]);
            check(machine, user);
        }
    }
}

#[track_caller]
fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("no list: {value}"))
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("no number: {value}"))
}

/// The one element of a list that has this value under `key`.
#[track_caller]
fn only<'a>(values: &'a Value, key: &str, wanted: &str) -> &'a Value {
    let found: Vec<_> = list(values).iter().filter(|value| value[key] == wanted).collect();
    assert_eq!(found.len(), 1, "{key} {wanted} in {values}");
    found[0]
}

fn event_names(report: &Value) -> Vec<&str> {
    list(&report["events"]).iter().map(|event| event["name"].as_str().unwrap()).collect()
}
