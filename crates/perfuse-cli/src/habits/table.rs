//! Answers to the flags that people know from other tools, and that we do not have.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, Command, Error};

/// Flags or commands of another tool that share an answer.
#[derive(Debug)]
pub(crate) struct Habit {
    /// As they are typed, with spaces between them.
    names: &'static str,
    answer: Answer,
}

#[derive(Debug)]
enum Answer {
    Usual,
    Refused { instead: &'static str },
}

/// Flags without a value that ask for what we do anyway. They are taken, and change nothing.
pub(crate) const fn usual(names: &'static str) -> Habit {
    Habit { names, answer: Answer::Usual }
}

/// What we cannot honour. `instead` follows "NAME is not supported; ".
pub(crate) const fn refused(names: &'static str, instead: &'static str) -> Habit {
    Habit { names, answer: Answer::Refused { instead } }
}

/// Adds the [`usual`] flags of a table to a command, hidden.
pub(crate) fn accept(command: Command, table: &[Habit]) -> Command {
    let usual = table.iter().filter(|habit| matches!(habit.answer, Answer::Usual));
    command.args(usual.flat_map(|habit| habit.names.split(' ')).map(|name| {
        let flag = Arg::new(name).action(ArgAction::Count).hide(true);
        match name.strip_prefix("--") {
            Some(long) => flag.long(long),
            None => flag.short(name.chars().nth(1)),
        }
    }))
}

/// Replaces the error about an unknown flag or command by the table's answer, if it has one.
pub(crate) fn explain(error: Error, table: &[Habit]) -> Error {
    let context = match error.kind() {
        ErrorKind::UnknownArgument => ContextKind::InvalidArg,
        ErrorKind::InvalidSubcommand => ContextKind::InvalidSubcommand,
        _ => return error,
    };
    let Some(ContextValue::String(typed)) = error.get(context) else { return error };
    match table.iter().find(|habit| habit.names.split(' ').any(|name| name == typed)) {
        Some(Habit { answer: Answer::Refused { instead }, .. }) => {
            Error::raw(error.kind(), format!("{typed} is not supported; {instead}\n"))
        }
        _ => error,
    }
}
