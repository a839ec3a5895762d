//! Completions and man pages, made from the same definitions as `--help`.

use crate::failure::{Failure, Outcome};
use crate::output::{Output, Place};
use clap::CommandFactory;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(Debug, clap::Args)]
pub(crate) struct CompletionsArgs {
    /// The shell that will load them
    shell: clap_complete::Shell,
}

#[derive(Debug, clap::Args)]
pub(crate) struct ManArgs {
    /// The folder for the pages, such as ~/.local/share/man/man1
    folder: PathBuf,
}

pub(crate) fn completions(args: CompletionsArgs) -> Outcome {
    // The generator panics when a write fails, so it is kept away from the pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::Command::command(), "perfuse", &mut script);
    let mut output = Output::or_stdout(None)?;
    output.write_all(&script)?;
    output.finish()?;
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn man(args: ManArgs) -> Outcome {
    std::fs::create_dir_all(&args.folder)
        .map_err(|error| Failure::from(error).context(format_args!("cannot write to {}", args.folder.display())))?;
    let mut command = crate::Command::command().disable_help_subcommand(true);
    command.build();
    for command in command.get_subcommands().filter(|command| !command.is_hide_set()).chain([&command]) {
        write_page(command, &args.folder)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn write_page(command: &clap::Command, folder: &Path) -> Result<(), Failure> {
    let page = clap_mangen::Man::new(command.clone());
    let mut output = Place::by_default(&folder.join(page.get_filename())).open()?;
    page.render(&mut output)?;
    output.finish()
}
