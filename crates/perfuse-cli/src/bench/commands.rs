//! The flags that say what runs.

use super::parameters::{self, Variable};
use crate::failure::Failure;
use perfuse_bench::{Case, CommandLine};
use std::path::Path;

/// The shells that `--shell NAME` knows without an `=`.
const SHELLS: [&str; 15] = [
    "sh", "ash", "bash", "csh", "dash", "elvish", "fish", "ksh", "mksh", "nu", "pwsh", "tcsh", "zsh", "default", "none",
];

#[derive(Debug, clap::Args)]
pub(super) struct CommandArgs {
    /// The commands, each as one argument. The others are compared with the first
    #[arg(required = true, value_name = "COMMAND")]
    commands: Vec<String>,
    /// A command to put before the others, so that they are compared with it
    #[arg(long, value_name = "COMMAND")]
    reference: Option<String>,
    /// What to call a command in the results; repeat it for the next
    #[arg(short = 'n', long, value_name = "NAME")]
    command_name: Vec<String>,
    /// Run the commands with each number from MIN to MAX in the place of {VAR}
    #[arg(short = 'P', long, num_args = 3, value_names = ["VAR", "MIN", "MAX"], allow_negative_numbers = true)]
    #[arg(action = clap::ArgAction::Set)]
    parameter_scan: Vec<String>,
    /// The step of -P [default: 1]
    #[arg(short = 'D', long, value_name = "STEP", requires = "parameter_scan")]
    parameter_step_size: Option<String>,
    /// Run the commands with each of the values in the place of {VAR}; repeat it for every combination
    #[arg(short = 'L', long, num_args = 2, value_names = ["VAR", "VALUE,…"], allow_hyphen_values = true)]
    parameter_list: Vec<String>,
    /// Run this before each command's first run; the commands then run one after the other, not in turns
    #[arg(short, long, value_name = "COMMAND")]
    setup: Option<String>,
    /// Run this before every run, unmeasured; give one for all commands, or one for each
    #[arg(short, long, value_name = "COMMAND")]
    prepare: Vec<String>,
    /// Run this after every run, unmeasured; give one for all commands, or one for each
    #[arg(short = 'C', long, value_name = "COMMAND")]
    conclude: Vec<String>,
    /// Run this after each command's last run; the commands then run one after the other, not in turns
    #[arg(short, long, value_name = "COMMAND")]
    cleanup: Option<String>,
    /// Run every command with /bin/sh or the shell that is named, not only those that need one
    #[arg(long, value_name = "SHELL", num_args = 0..=1, require_equals = true)]
    shell: Option<Option<String>>,
    /// The same as --shell=SHELL
    #[arg(short = 'S', value_name = "SHELL", conflicts_with = "shell")]
    named_shell: Option<String>,
    /// Never use a shell
    #[arg(short = 'N', conflicts_with_all = ["shell", "named_shell"])]
    no_shell: bool,
}

/// Whether an argument is a shell with its options, and so no command to measure.
fn is_shell(text: &str) -> bool {
    let words: Vec<&str> = text.split_whitespace().collect();
    let is_known = |word: &&str| SHELLS.iter().any(|shell| Path::new(word).ends_with(shell));
    let is_option = |word: &str| word.starts_with(['-', '+']) && !matches!(word, "-c" | "--version" | "--help");
    let takes_value = |word: &str| word.starts_with(['-', '+']) && word.ends_with(['o', 'O']);
    words.first().is_some_and(is_known) && words.windows(2).all(|pair| is_option(pair[1]) || takes_value(pair[0]))
}

/// The one text for all commands, or that for the command at `index`.
fn pick<'a>(flag: &str, texts: &'a [String], index: usize, commands: usize) -> Result<Option<&'a String>, Failure> {
    match texts.len() {
        0 | 1 => Ok(texts.first()),
        given if given == commands => Ok(texts.get(index)),
        given => Err(Failure::usage(format!(
            "{flag} is given {given} times for {commands} commands; give one, or one for each"
        ))),
    }
}

impl CommandArgs {
    pub(super) fn cases(&self) -> Result<Vec<Case>, Failure> {
        let mut templates: Vec<&str> = self.commands.iter().map(String::as_str).collect();
        let shell = self.shell(&mut templates);
        let parse = |text: &str| {
            let command = match shell {
                None => CommandLine::parse(text),
                Some("default") => CommandLine::shell(text),
                Some("none") => CommandLine::direct(text),
                Some(shell) => CommandLine::direct(shell).and_then(|shell| CommandLine::in_shell(&shell, text)),
            };
            command.map_err(Failure::usage)
        };
        let combinations = parameters::combinations(&self.variables()?)?;
        let mut wanted = Vec::from_iter(self.reference.as_deref().map(|text| (text, &[][..])));
        let references = wanted.len();
        for values in &combinations {
            wanted.extend(templates.iter().map(|&template| (template, &values[..])));
        }
        if self.command_name.len() > wanted.len() - references {
            return Err(Failure::usage("-n is given more often than there are commands"));
        }
        let mut cases = Vec::new();
        for (index, &(template, values)) in wanted.iter().enumerate() {
            let helper =
                |text: Option<&String>| text.map(|text| parse(&parameters::substitute(text, values))).transpose();
            let mut case = Case::from(parse(&parameters::substitute(template, values))?);
            case.name = match index.checked_sub(references).and_then(|index| self.name(index, templates.len())) {
                Some(name) => parameters::substitute(name, values),
                None => parameters::describe(template, values),
            };
            case.parameters = values.into();
            case.setup = helper(self.setup.as_ref())?;
            case.prepare = helper(pick("--prepare", &self.prepare, index, wanted.len())?)?;
            case.conclude = helper(pick("--conclude", &self.conclude, index, wanted.len())?)?;
            case.cleanup = helper(self.cleanup.as_ref())?;
            cases.push(case);
        }
        Ok(cases)
    }

    /// A name for each command that was typed, or a single one, also serves for all values of the parameters.
    fn name(&self, index: usize, templates: usize) -> Option<&String> {
        let names = &self.command_name;
        let has_parameters = !self.parameter_scan.is_empty() || !self.parameter_list.is_empty();
        let repeats = has_parameters && (names.len() == templates || names.len() == 1);
        names.get(if repeats { index % names.len() } else { index })
    }

    /// A bare `--shell` takes no value, so the parser has put `bash` of `--shell bash` among the commands.
    fn shell<'a>(&'a self, commands: &mut Vec<&'a str>) -> Option<&'a str> {
        match &self.shell {
            None if self.no_shell => Some("none"),
            None => self.named_shell.as_deref(),
            Some(Some(shell)) => Some(shell),
            Some(None) => match commands.iter().position(|text| is_shell(text)) {
                Some(index) if commands.len() > 1 => Some(commands.remove(index)),
                _ => Some("default"),
            },
        }
    }

    fn variables(&self) -> Result<Vec<Variable>, Failure> {
        let mut variables = Vec::new();
        if let [name, min, max] = &self.parameter_scan[..] {
            variables.push(Variable::scan(name, min, max, self.parameter_step_size.as_deref())?);
        }
        variables.extend(self.parameter_list.chunks_exact(2).map(|pair| Variable::list(&pair[0], &pair[1])));
        Ok(variables)
    }
}
