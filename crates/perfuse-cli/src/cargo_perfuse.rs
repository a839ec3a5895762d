//! `cargo perfuse`: builds a target with debug info and hands it to `perfuse profile`.

#[path = "cargo_perfuse/runner.rs"]
mod runner;

use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches, Parser};
use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

/// A flag of `cargo run` that is passed on as it is.
struct Passed {
    long: &'static str,
    short: Option<char>,
    /// The name of its value, if it takes one.
    value: Option<&'static str>,
    help: &'static str,
}

const PASSED: &[Passed] = &[
    Passed { long: "package", short: Some('p'), value: Some("SPEC"), help: "The package that has the target" },
    Passed { long: "features", short: None, value: Some("LIST"), help: "Features to switch on" },
    Passed { long: "all-features", short: None, value: None, help: "Switch on all features" },
    Passed { long: "no-default-features", short: None, value: None, help: "Leave the default features off" },
    Passed { long: "manifest-path", short: None, value: Some("FILE"), help: "The package's Cargo.toml" },
    Passed { long: "target-dir", short: None, value: Some("FOLDER"), help: "Where the build goes" },
    Passed { long: "jobs", short: Some('j'), value: Some("N"), help: "How many compilers run at once" },
    Passed { long: "keep-going", short: None, value: None, help: "Build as much as possible after an error" },
    Passed { long: "locked", short: None, value: None, help: "Fail if Cargo.lock would change" },
    Passed { long: "offline", short: None, value: None, help: "Do without the network" },
    Passed { long: "frozen", short: None, value: None, help: "Both --locked and --offline" },
    Passed { long: "ignore-rust-version", short: None, value: None, help: "Ignore the packages' rust-version" },
    Passed { long: "timings", short: None, value: None, help: "Write a report on the build's times" },
    Passed { long: "unit-graph", short: None, value: None, help: "Print the build's graph, and run nothing" },
    Passed { long: "message-format", short: None, value: Some("FORMAT"), help: "The form of the compiler's messages" },
    Passed { long: "color", short: None, value: Some("WHEN"), help: "Colour in cargo's messages" },
    Passed { long: "verbose", short: Some('v'), value: None, help: "More messages from cargo" },
    Passed { long: "quiet", short: Some('q'), value: None, help: "No messages from cargo" },
];

impl Passed {
    fn arg(&self) -> Arg {
        let arg = Arg::new(self.long).long(self.long).short(self.short).help(self.help).help_heading("Passed to cargo");
        match self.value {
            None => arg.action(ArgAction::Count),
            Some(name) => arg
                .action(ArgAction::Append)
                .value_name(name)
                .value_parser(clap::value_parser!(OsString))
                .allow_negative_numbers(true),
        }
    }

    fn pass(&self, matches: &ArgMatches, cargo: &mut Command) {
        let flag = format!("--{}", self.long);
        if self.value.is_none() {
            cargo.args(std::iter::repeat_n(&flag, matches.get_count(self.long).into()));
            return;
        }
        for value in matches.get_many::<OsString>(self.long).into_iter().flatten() {
            cargo.arg(&flag).arg(value);
        }
    }
}

#[derive(Debug, Parser)]
#[command(name = "cargo", bin_name = "cargo")]
enum Cargo {
    /// Build a binary, example, test or benchmark with debug info, and profile it
    #[command(version, after_help = "Example: cargo perfuse --example sort --off-cpu -- input.txt")]
    Perfuse(Args),
}

#[derive(Debug, clap::Args)]
struct Args {
    #[command(flatten)]
    target: Target,
    /// Cargo's profile [default: bench for a benchmark, else release]
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// The same as --profile release
    #[arg(short, long, conflicts_with = "profile")]
    release: bool,
    /// Build for this target
    #[arg(long = "target", value_name = "TRIPLE")]
    triple: Option<String>,
    /// A setting of cargo's, or a file of them
    #[arg(long, value_name = "KEY=VALUE")]
    config: Vec<String>,
    /// An unstable flag of cargo's
    #[arg(short = 'Z', value_name = "FLAG")]
    unstable: Vec<String>,
    /// Samples a second
    #[arg(long = "freq", value_name = "HZ")]
    frequency: Option<String>,
    /// A number or max is --freq, and anything else --features
    #[arg(short = 'F', value_name = "HZ|LIST")]
    frequency_or_features: Vec<String>,
    /// The event to sample
    #[arg(short, long)]
    event: Option<String>,
    /// Show where threads wait, too
    #[arg(long)]
    off_cpu: bool,
    /// Any other argument for `perfuse profile`; may be repeated
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true)]
    with: Vec<OsString>,
    /// Arguments for the program
    #[arg(trailing_var_arg = true)]
    arguments: Vec<OsString>,
}

#[derive(Debug, clap::Args)]
#[group(multiple = false)]
struct Target {
    /// This binary [default: the only one, or the package's default-run]
    #[arg(long, value_name = "NAME")]
    bin: Option<String>,
    /// This example
    #[arg(long, value_name = "NAME")]
    example: Option<String>,
    /// This integration test
    #[arg(long, value_name = "NAME")]
    test: Option<String>,
    /// This benchmark
    #[arg(long, value_name = "NAME")]
    bench: Option<String>,
    /// The library's unit tests
    #[arg(long)]
    lib: bool,
}

fn is_frequency(text: &str) -> bool {
    text == "max" || text.parse::<u64>().is_ok()
}

/// Cargo builds the target and starts it through a runner, so that it gets the folder, the variables and the arguments
/// that it always gets. The runner is `perfuse profile`.
fn cargo_command(args: &Args, matches: &ArgMatches) -> runner::Result<Command> {
    let target = &args.target;
    let (verb, default_profile) = match target {
        Target { bench: Some(_), .. } => ("bench", "bench"),
        Target { test: Some(_), .. } | Target { lib: true, .. } => ("test", "release"),
        _ => ("run", "release"),
    };
    let profile = args.profile.as_deref().unwrap_or(if args.release { "release" } else { default_profile });
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.args([verb, "--profile", profile]);
    let debug_info = ["debug=true", "strip=false"].map(|setting| format!("profile.{profile}.{setting}"));
    let runner = runner::setting(profiler(args), args.triple.as_deref(), &args.config)?;
    for setting in debug_info.iter().chain(&args.config).chain([&runner]) {
        command.arg("--config").arg(setting);
    }
    let valued = [
        ("--bin", &target.bin),
        ("--example", &target.example),
        ("--test", &target.test),
        ("--bench", &target.bench),
        ("--target", &args.triple),
    ];
    command.args(valued.iter().filter_map(|(flag, value)| Some([*flag, value.as_deref()?])).flatten());
    command.args(target.lib.then_some("--lib"));
    for list in args.frequency_or_features.iter().filter(|text| !is_frequency(text)) {
        command.arg("--features").arg(list);
    }
    command.args(args.unstable.iter().flat_map(|flag| ["-Z", flag]));
    PASSED.iter().for_each(|flag| flag.pass(matches, &mut command));
    command.arg("--").args(&args.arguments);
    Ok(command)
}

/// The command line that the program's is to follow.
fn profiler(args: &Args) -> Vec<OsString> {
    let beside = env::current_exe().map(|ours| ours.with_file_name("perfuse")).ok().filter(|path| path.exists());
    let mut words: Vec<OsString> = vec![beside.map_or("perfuse".into(), OsString::from), "profile".into()];
    let frequency = args.frequency.as_ref().or(args.frequency_or_features.iter().rfind(|text| is_frequency(text)));
    for (flag, value) in [("-F", frequency), ("-e", args.event.as_ref())] {
        words.extend(value.iter().flat_map(|value| [flag.into(), value.into()]));
    }
    words.extend(args.off_cpu.then(|| "--off-cpu".into()));
    words.extend(args.with.iter().cloned().chain(["--".into()]));
    words
}

fn main() -> ExitCode {
    let matches =
        Cargo::command().mut_subcommand("perfuse", |ours| ours.args(PASSED.iter().map(Passed::arg))).get_matches();
    let Cargo::Perfuse(args) = Cargo::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let message = match cargo_command(&args, matches.subcommand_matches("perfuse").unwrap_or(&matches)) {
        Ok(mut command) => format!("cannot run cargo: {}; put it on the PATH, or name it in CARGO", command.exec()),
        Err(error) => {
            let causes = std::iter::successors(Some(&*error), |cause| cause.source());
            causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
        }
    };
    eprintln!("cargo perfuse: {message}");
    ExitCode::from(125)
}
