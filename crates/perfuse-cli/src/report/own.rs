//! The flags about the user's own code, and its hottest lines as text.

use clap::builder::NonEmptyStringValueParser;
use perfuse_profile::{Options, OwnCode, OwnLine, Profile, Weight, shorten};
use perfuse_records::Printable;
use std::io::{self, Write};
use std::path::{self, Path};

/// How many lines are shown.
const MOST_LINES: usize = 5;
/// The first line is shown however light it is, and the others from this share on.
const LEAST_PERCENT: f64 = 1.0;
/// Generated source can be one line of any length.
const MOST_COLUMNS: usize = 200;
const INDENT: &str = "           ";

#[derive(Debug, clap::Args)]
pub(crate) struct Own {
    /// Charge the cost of libraries, runtimes and the kernel to the innermost line of your own code
    #[arg(long)]
    own: bool,
    /// Count only this as your own code: a folder, a source file, a binary, or how names start, as in com.example
    #[arg(long, value_name = "PLACE,…", value_delimiter = ',', value_parser = NonEmptyStringValueParser::new())]
    own_code: Vec<String>,
    /// Count this as a library
    #[arg(long, value_name = "PLACE,…", value_delimiter = ',', value_parser = NonEmptyStringValueParser::new())]
    library_code: Vec<String>,
}

impl Own {
    pub(crate) fn apply(&self, options: Options) -> Options {
        let mut boundary = OwnCode::new();
        boundary = self.own_code.iter().flat_map(|place| spellings(place)).fold(boundary, OwnCode::only);
        boundary = self.library_code.iter().flat_map(|place| spellings(place)).fold(boundary, OwnCode::without);
        options.own_code(boundary).charge_own_code(self.own)
    }

    pub(crate) fn charges(&self) -> bool {
        self.own
    }

    pub(super) fn sets_boundary(&self) -> bool {
        !self.own_code.is_empty() || !self.library_code.is_empty()
    }
}

/// What exists here is meant, and not every `src` of every dependency. A compiler may have reached it through a link, as
/// the shell has, or not.
fn spellings(place: &str) -> Vec<String> {
    let Ok(real) = Path::new(place).canonicalize() else { return vec![place.into()] };
    let by_shell = std::env::var_os("PWD").map(|here| Path::new(&here).join(place));
    let links =
        by_shell.into_iter().chain(path::absolute(place)).filter(|it| it.canonicalize().is_ok_and(|it| it == real));
    links.chain([real.clone()]).map(|path| path.to_string_lossy().into_owned()).collect()
}

/// Writes the hottest lines of the user's code with their text, or else why there are none.
pub(super) fn write_lines(
    profile: &Profile,
    weight: Weight,
    width: Option<usize>,
    out: &mut dyn Write,
) -> io::Result<()> {
    if profile.samples() == 0 {
        return Ok(());
    }
    let mut lines = profile.own_lines(weight, MOST_LINES)?;
    if lines.is_empty() {
        return writeln!(out, "\nNo stack has code of your own in it; --own-code says which code is yours.");
    }
    lines.truncate(lines.partition_point(|line| line.percent >= LEAST_PERCENT).max(1));
    let measure = match weight {
        Weight::Wall => ", by wall time",
        Weight::Allocated => ", by bytes allocated",
        _ => "",
    };
    let what = if lines.iter().any(|line| line.file.is_some()) { "lines" } else { "functions" };
    writeln!(out, "\nYour hottest {what}, with the libraries that they call{measure}:\n")?;
    let room = width.unwrap_or(MOST_COLUMNS).saturating_sub(INDENT.len());
    lines.iter().try_for_each(|line| write_line(line, room, out))?;
    if lines.iter().any(|line| line.file.is_none()) {
        writeln!(
            out,
            "\nDebug info gives lines, and tells dependencies apart: build with -g, or use `cargo perfuse`."
        )?;
    } else if lines.iter().any(|line| line.line.is_some() && line.text.is_none()) {
        writeln!(out, "\nSource that is missing, or may not be the one that ran, is not quoted.")?;
    }
    Ok(())
}

fn write_line(line: &OwnLine, room: usize, out: &mut dyn Write) -> io::Result<()> {
    let number = line.line.map_or("?".into(), |number| number.to_string());
    let place = line.file.as_ref().map_or(String::new(), |file| format!("{}:{number} in ", Printable(from_here(file))));
    let symbol = Printable(&line.symbol).to_string();
    let symbol = shorten(&symbol, room.saturating_sub(place.chars().count()).max(room / 4));
    writeln!(out, "  {:6.2}%  {place}{symbol}", line.percent)?;
    let Some(text) = &line.text else { return Ok(()) };
    let text = Printable(text.trim().replace('\t', " ")).to_string();
    writeln!(out, "{INDENT}{}", perfuse_profile::cut_middle(&text, room))
}

/// The path from the working directory if it is below that, for an editor to open; or else the file's name.
fn from_here(file: &str) -> &str {
    let below = std::env::current_dir().ok().and_then(|here| Path::new(file).strip_prefix(here).ok()?.to_str());
    below.or_else(|| file.rsplit('/').next()).unwrap_or(file)
}
