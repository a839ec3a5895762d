//! Opening a recording, and reading it into a profile.

use crate::doubts;
use crate::failure::Failure;
use crate::output;
use perfuse_data::Recording;
use perfuse_profile::{Options, Profile};
use perfuse_stacks::StableFiles;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A shorter read shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(300);

#[derive(Debug, clap::Args)]
pub(crate) struct Input {
    /// The recording, or - for standard input
    #[arg(short = 'i', long = "input", value_name = "FILE", default_value = "perf.data")]
    pub(crate) path: PathBuf,
}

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
    #[command(flatten)]
    runtime_frames: RuntimeFrames,
}

#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub(crate) struct RuntimeFrames {
    /// Beside the functions of an interpreted language, show those of its interpreter
    #[arg(long)]
    runtime_frames: bool,
}

impl From<RuntimeFrames> for Symbols {
    fn from(runtime_frames: RuntimeFrames) -> Self {
        Self { runtime_frames, ..Self::default() }
    }
}

fn folder(text: &str) -> Result<PathBuf, &'static str> {
    Some(PathBuf::from(text)).filter(|path| path.is_dir()).ok_or("there is no such folder")
}

impl Symbols {
    pub(super) fn hides_inlines(&self) -> bool {
        self.no_inline
    }

    pub(crate) fn options(&self) -> Options {
        #[allow(unsafe_code)]
        // SAFETY: Linkers and package managers replace files and do not write into them. If something else does in the
        // moments that a report takes, that report ends; the recording and any earlier output stay as they are.
        let stable = unsafe { StableFiles::promise() };
        let options = Options::new()
            .inlines(!self.no_inline)
            .runtime_frames(self.runtime_frames.runtime_frames)
            .debuginfod(true)
            .map_files(stable);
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
    // As a file it has an owner, with whose rights what it names is read.
    Ok(Recording::from_file(io::stdin().as_fd().try_clone_to_owned()?.into())?)
}

/// Sums a recording, and names our flags in its doubts.
pub(crate) fn read(recording: &Recording, options: &Options) -> Result<Profile, Failure> {
    let start = Instant::now();
    let mut bar = None;
    let progress = |part: f64| {
        if start.elapsed() > PATIENCE {
            bar.get_or_insert_with(|| output::progress("reading", 1000)).set_position((part * 1000.0) as u64);
        }
    };
    let mut profile = Profile::read(recording, options, progress)?;
    doubts::word(profile.doubts_mut());
    Ok(profile)
}
