//! A command, with all that runs around it.

use crate::CommandLine;

/// One command of a [`Benchmark`](crate::Benchmark). Only `command` is measured.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Case {
    /// What is measured.
    pub command: CommandLine,
    /// What reports and baselines call it. By default that is its text.
    pub name: String,
    /// The values that it was made from, which exports show.
    pub parameters: Vec<Parameter>,
    /// Runs once, before the first run. With this or a `cleanup`, commands run one after the other and not in rounds.
    pub setup: Option<CommandLine>,
    /// Runs before every run.
    pub prepare: Option<CommandLine>,
    /// Runs after every run.
    pub conclude: Option<CommandLine>,
    /// Runs once, after the last run.
    pub cleanup: Option<CommandLine>,
}

/// A variable of a series of commands, with its value in one of them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_structs, reason = "the caller makes these")]
pub struct Parameter {
    /// The variable's name.
    pub name: String,
    /// Its value.
    pub value: String,
}

impl From<CommandLine> for Case {
    fn from(command: CommandLine) -> Self {
        let name = command.to_string();
        Self { command, name, parameters: Vec::new(), setup: None, prepare: None, conclude: None, cleanup: None }
    }
}

/// The parts of a [`Case`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Command,
    Setup,
    Prepare,
    Conclude,
    Cleanup,
}

impl Step {
    pub(crate) const ALL: [Self; 5] = [Self::Command, Self::Setup, Self::Prepare, Self::Conclude, Self::Cleanup];
}

impl Case {
    pub(crate) fn step(&self, step: Step) -> Option<&CommandLine> {
        match step {
            Step::Command => Some(&self.command),
            Step::Setup => self.setup.as_ref(),
            Step::Prepare => self.prepare.as_ref(),
            Step::Conclude => self.conclude.as_ref(),
            Step::Cleanup => self.cleanup.as_ref(),
        }
    }
}
