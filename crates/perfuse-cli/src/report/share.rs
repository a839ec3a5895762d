//! Files that are made to be passed on, and what is kept out of them.

use crate::failure::Failure;
use crate::output::{Output, Place};
use perfuse_data::Recording;
use perfuse_profile::Profile;
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

/// How many bytes of a program's name the kernel keeps as its thread's.
const THREAD_NAME_LENGTH: usize = 15;
const LONGEST_TITLE: usize = 80;
/// Ends the heading of a picture made with `--own`.
pub(crate) const CHARGED: &str = ", charged to its own code";

#[derive(Debug, clap::Args)]
pub(crate) struct Include {
    /// Put this into SVG, HTML, pprof, Firefox and Perfetto files, which by default are safe to pass on
    #[arg(long, value_name = "WHAT,…", value_delimiter = ',')]
    include: Vec<Private>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Private {
    /// The program's command line
    Arguments,
    /// The hottest source text and machine code
    Source,
    /// Addresses in memory, such as the kernel's
    Addresses,
}

impl Include {
    fn has(&self, what: Private) -> bool {
        self.include.contains(&what)
    }

    pub(super) fn apply(&self, profile: &mut Profile) {
        profile.include_source(self.has(Private::Source));
        profile.include_addresses(self.has(Private::Addresses));
    }

    pub(super) fn in_trace(&self) -> perfuse_perfetto::Include {
        perfuse_perfetto::Include { arguments: self.has(Private::Arguments), addresses: self.has(Private::Addresses) }
    }

    /// The heading of a picture.
    pub(super) fn title(&self, recording: &Recording, profile: &Profile, name: &Path) -> String {
        let charged = if profile.is_charged() { CHARGED } else { "" };
        self.program(recording, profile, name) + charged
    }

    /// The recorded program, or else the name of the recording.
    fn program(&self, recording: &Recording, profile: &Profile, name: &Path) -> String {
        let command: Vec<_> = recording.header().command.iter().skip_while(|word| *word != "--").skip(1).collect();
        let Some(program) = command.first() else { return name.display().to_string() };
        if self.has(Private::Arguments) {
            let line = command.iter().flat_map(|word| word.split_whitespace()).collect::<Vec<_>>().join(" ");
            return line
                .char_indices()
                .nth(LONGEST_TITLE)
                .map_or(line.clone(), |(end, _)| format!("{}…", &line[..end]));
        }
        // In `perf record ./app -- secret`, what follows the dashes is an argument.
        let file_name = program.rsplit('/').next().unwrap_or_default();
        let ran = profile.has_thread(file_name.get(..THREAD_NAME_LENGTH).unwrap_or(file_name));
        if ran { program.to_string() } else { name.display().to_string() }
    }
}

/// Where the source text of a page goes, unless the page is a stream. The dot keeps it out of `*`, and so out of what is
/// copied or uploaded with the page.
pub(crate) fn private_file(page: &Place) -> Option<Place> {
    page.beside(OsString::from_iter([".".as_ref(), page.path().file_name()?, ".source.js".as_ref()]))
}

/// Writes the viewer to `out`, which is open at `place`, and its source text to the private file.
pub(super) fn write_page(profile: &Profile, title: &str, place: &Place, out: &mut Output) -> Result<(), Failure> {
    let page = profile.page(title);
    let Some((script, beside)) = page.source_script().zip(private_file(place)) else {
        return Ok(page.write(out, None)?);
    };
    let mut private = beside.open_private()?;
    private.write_all(script.as_bytes())?;
    page.write(out, beside.path().file_name())?;
    private.finish()
}
