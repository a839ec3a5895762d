//! `perfuse annotate`.

use crate::doubts;
use crate::failure::{Failure, Outcome};
use crate::output::{self, Output};
use crate::report::{self, Input, View};
use clap::builder::NonEmptyStringValueParser;
use perfuse_profile::{Annotation, Annotator, Key, Options, Profile, Weight, shorten};
use perfuse_records::Printable;
use perfuse_records::doubt::Doubt;
use std::io::{self, Write};
use std::process::ExitCode;

/// How many functions are shown if none is named.
const HOTTEST: usize = 3;
/// The columns of text that goes to a file or a pipe.
const FILE_WIDTH: usize = 320;
/// How many functions are offered in place of one that is not there, and how wide.
const OFFERED: usize = 3;
const OFFERED_WIDTH: usize = 60;

#[derive(Debug, clap::Args)]
#[command(
    args_override_self = true,
    mut_arg("limit", |flag| flag.value_name("FUNCTIONS").help(
        "Show this many functions; 0 for all [default: the 3 hottest, or all of the given name]"
    )),
    mut_arg("weight", |flag| flag.help("What the shares measure [default: period]")),
)]
pub(crate) struct Args {
    /// The function, whose path and parameters may be left out [default: the hottest]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    function: Option<String>,
    /// perf's flag for the function.
    #[arg(short = 's', hide = true, conflicts_with = "function", value_parser = NonEmptyStringValueParser::new())]
    flagged_function: Option<String>,
    #[command(flatten)]
    input: Input,
    /// What to write [default: what the extension of --output says, or else text]
    #[arg(long)]
    format: Option<Format>,
    /// Show the cold parts of long functions too
    #[arg(long)]
    full: bool,
    /// Leave the cost of callees out, which is faster
    #[arg(long)]
    no_children: bool,
    /// Leave the notes out, except from JSON
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    view: View,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// Source and instructions side by side
    #[value(alias = "table")]
    Text,
    /// All lines and instructions, the totals and the doubts
    Json,
}

impl Args {
    fn function(&self) -> Option<&str> {
        self.function.as_deref().or(self.flagged_function.as_deref())
    }
}

pub(crate) fn run(args: Args) -> Outcome {
    args.view.check_own(false)?;
    let by_extension = if args.view.extension() == "json" { Format::Json } else { Format::Text };
    let place = args.view.place();
    output::keep_apart(&[place.path()], &[&args.input.path])?;
    let recording = report::open(&args.input.path)?;
    let mut out = place.open()?;
    let options = args.view.options(&[Key::Srcline]).callers(!args.no_children);
    let mut profile = report::read(&recording, &args.function().into_iter().fold(options, Options::focus))?;
    let weight = args.view.weight().unwrap_or(Weight::Period);
    let left_out = report::check_weight(&profile, weight)?;
    let functions = choose(&args, &profile, weight)?;

    let mut of_functions: Vec<_> = functions.iter().flat_map(|function| function.doubts.clone()).collect();
    doubts::word(&mut of_functions);
    let all = profile.doubts_mut();
    for doubt in left_out.into_iter().chain(of_functions) {
        if !all.contains(&doubt) {
            all.push(doubt);
        }
    }
    Doubt::rank(all);
    match args.format.unwrap_or(by_extension) {
        Format::Json => profile.write_annotations_json(&functions, &mut out)?,
        Format::Text => write_text(&args, &profile, &functions, &mut out)?,
    }
    out.finish()?;
    Ok(ExitCode::SUCCESS)
}

fn choose(args: &Args, profile: &Profile, weight: Weight) -> Result<Vec<Annotation>, Failure> {
    let annotator = Annotator::new(profile, weight)?;
    let limit = |usual| args.view.row_limit_or(usual).unwrap_or(usize::MAX);
    let Some(name) = args.function() else {
        return Ok(annotator.hottest(limit(Some(HOTTEST))));
    };
    let mut functions = annotator.named(name);
    if functions.is_empty() {
        if !args.quiet {
            report::print_notes(profile.notes());
        }
        return Err(not_found(name, profile));
    }
    functions.truncate(limit(None));
    Ok(functions)
}

fn not_found(name: &str, profile: &Profile) -> Failure {
    let table = profile.table(&[Key::Symbol]);
    let symbols = || table.rows().iter().filter_map(|row| row.symbol());
    let list = |symbols: &mut dyn Iterator<Item = &str>| {
        let offered = symbols.take(OFFERED).map(|symbol| shorten(&Printable(symbol).to_string(), OFFERED_WIDTH).into());
        offered.collect::<Vec<String>>().join(", ")
    };
    let wanted = name.to_lowercase();
    let similar = list(&mut symbols().filter(|symbol| symbol.to_lowercase().contains(&wanted)));
    let hint = match (similar, list(&mut symbols())) {
        (_, hottest) if hottest.is_empty() => "there are no samples".into(),
        (similar, hottest) if similar.is_empty() => {
            format!("the hottest are {hottest}, and `perfuse report` lists all")
        }
        (similar, _) => format!("with that in their names are {similar}"),
    };
    Failure::new(format!("no sample is in a function called {}; {hint}", Printable(name)))
}

fn write_text(args: &Args, profile: &Profile, functions: &[Annotation], out: &mut Output) -> io::Result<()> {
    let width = out.width().unwrap_or(FILE_WIDTH);
    for function in functions {
        function.write_text(&mut *out, width, args.full)?;
        writeln!(out)?;
    }
    if args.quiet {
        return Ok(());
    }
    report::write_notes(profile.notes(), out.is_terminal(), out)
}
