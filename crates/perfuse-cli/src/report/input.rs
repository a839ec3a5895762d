//! Opening a recording, and reading it into a profile.

use crate::failure::Failure;
use crate::output;
use perfuse_data::Recording;
use perfuse_profile::{Options, Profile};
use std::io::{self, IsTerminal};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A shorter read shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(300);

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Symbols")]
pub(crate) struct Symbols {
    /// Look for binaries and debug files under this folder
    #[arg(long, value_name = "FOLDER", value_parser = folder)]
    symfs: Option<PathBuf>,
    /// Leave inlined functions out
    #[arg(long, overrides_with = "inline")]
    no_inline: bool,
    /// perf's flag for what is the default here.
    #[arg(long, hide = true)]
    inline: bool,
}

fn folder(text: &str) -> Result<PathBuf, &'static str> {
    Some(PathBuf::from(text)).filter(|path| path.is_dir()).ok_or("there is no such folder")
}

impl Symbols {
    pub(crate) fn options(&self) -> Options {
        let options = Options::new().inlines(!self.no_inline).debuginfod(true).map_debug_info(true);
        self.symfs.iter().fold(options, Options::symfs)
    }
}

/// Opens a file, a folder of `perf record --threads`, or standard input for `-`.
pub(crate) fn open(path: &Path) -> Result<Recording, Failure> {
    if path != Path::new("-") {
        return Ok(Recording::open(path)?);
    }
    if io::stdin().is_terminal() {
        return Err(Failure::usage("standard input is a terminal; pipe a recording into it, or name a file"));
    }
    Ok(Recording::from_reader(io::stdin().lock())?)
}

pub(crate) fn read(path: &Path, options: &Options) -> Result<Profile, Failure> {
    sum(&open(path)?, options)
}

pub(super) fn sum(recording: &Recording, options: &Options) -> Result<Profile, Failure> {
    let (start, mut bar) = (Instant::now(), None);
    let progress = |part: f64| {
        if start.elapsed() > PATIENCE {
            bar.get_or_insert_with(|| output::progress("reading", 1000)).set_position((part * 1000.0) as u64);
        }
    };
    Ok(Profile::read(recording, options, progress)?)
}

/// Refuses to write a report over a recording that it is made from.
pub(crate) fn keep_inputs(output: Option<&Path>, inputs: &[&Path]) -> Result<(), Failure> {
    let identity = |path: &Path| path.metadata().ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()));
    match output.and_then(identity).and_then(|output| inputs.iter().find(|input| identity(input) == Some(output))) {
        Some(input) => {
            Err(Failure::usage(format!("{} is the recording; choose another name with -o", input.display())))
        }
        None => Ok(()),
    }
}
