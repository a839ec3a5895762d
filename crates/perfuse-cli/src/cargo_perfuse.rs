//! `cargo perfuse`: builds a target with debug info and hands it to `perfuse profile`.

use clap::Parser;
use serde_json::Value;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, io};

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
    /// The package that has the target
    #[arg(short, long, value_name = "NAME")]
    package: Option<String>,
    /// Cargo's profile [default: bench for a benchmark, else release]
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Features to switch on, separated by commas
    #[arg(long, value_name = "LIST")]
    features: Vec<String>,
    /// Switch on all features
    #[arg(long)]
    all_features: bool,
    /// Leave the default features off
    #[arg(long)]
    no_default_features: bool,
    /// The package's Cargo.toml
    #[arg(long, value_name = "FILE")]
    manifest_path: Option<PathBuf>,
    /// Samples a second
    #[arg(short = 'F', long = "freq", value_name = "HZ")]
    frequency: Option<String>,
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
    #[arg(last = true)]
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

/// Cargo builds the target and starts it through a runner, so that it gets the folder, the variables and the arguments
/// that it always gets. The runner is `perfuse profile`.
fn cargo_command(args: Args, cargo: &Path) -> Result<Command, String> {
    let target = &args.target;
    let (verb, default_profile) = match target {
        Target { bench: Some(_), .. } => ("bench", "bench"),
        Target { test: Some(_), .. } | Target { lib: true, .. } => ("test", "release"),
        _ => ("run", "release"),
    };
    let profile = args.profile.as_deref().unwrap_or(default_profile);
    let mut command = Command::new(cargo);
    command.args([verb, "--profile", profile]);
    for setting in ["debug=true", "strip=false"] {
        command.arg("--config").arg(format!("profile.{profile}.{setting}"));
    }
    command.arg("--config").arg(format!("target.{}.runner={}", host(cargo)?, runner(&args)?));
    let valued = [
        ("--bin", &target.bin),
        ("--example", &target.example),
        ("--test", &target.test),
        ("--bench", &target.bench),
        ("--package", &args.package),
    ];
    command.args(valued.iter().filter_map(|(flag, value)| Some([*flag, value.as_deref()?])).flatten());
    command.args(args.features.iter().flat_map(|list| ["--features", list]));
    let switches = [
        ("--lib", target.lib),
        ("--all-features", args.all_features),
        ("--no-default-features", args.no_default_features),
    ];
    command.args(switches.iter().filter(|(_, on)| *on).map(|(flag, _)| flag));
    if let Some(manifest) = &args.manifest_path {
        command.arg("--manifest-path").arg(manifest);
    }
    command.arg("--").args(&args.arguments);
    Ok(command)
}

/// The runner's command line as a TOML array, which JSON's is too.
fn runner(args: &Args) -> Result<Value, String> {
    let beside = env::current_exe().map(|ours| ours.with_file_name("perfuse")).ok().filter(|path| path.exists());
    let mut words: Vec<OsString> = vec![beside.map_or("perfuse".into(), OsString::from), "profile".into()];
    for (flag, value) in [("-F", &args.frequency), ("-e", &args.event)] {
        words.extend(value.iter().flat_map(|value| [flag.into(), value.into()]));
    }
    words.extend(args.off_cpu.then(|| "--off-cpu".into()));
    words.extend(args.with.iter().cloned().chain(["--".into()]));
    let text = |word: &OsString| {
        word.to_str().map(Value::from).ok_or_else(|| format!("cargo cannot pass on {word:?}, which is not UTF-8"))
    };
    words.iter().map(text).collect()
}

/// The target that cargo builds for, quoted as a TOML key.
fn host(cargo: &Path) -> Result<Value, String> {
    if let Ok(target) = env::var("CARGO_BUILD_TARGET") {
        return Ok(target.into());
    }
    let version = Command::new(cargo).arg("-vV").stderr(Stdio::inherit()).output().map_err(cannot_run)?.stdout;
    let version = String::from_utf8_lossy(&version);
    let host = version.lines().find_map(|line| line.strip_prefix("host: "));
    host.map(Value::from).ok_or_else(|| "`cargo -vV` names no host: is this Rust's cargo?".into())
}

fn cannot_run(error: io::Error) -> String {
    format!("cannot run cargo: {error}; put it on the PATH, or name it in CARGO")
}

fn main() -> ExitCode {
    let Cargo::Perfuse(args) = Cargo::parse();
    let cargo = env::var_os("CARGO").map_or_else(|| "cargo".into(), PathBuf::from);
    let message = match cargo_command(args, &cargo) {
        Ok(mut command) => cannot_run(command.exec()),
        Err(message) => message,
    };
    eprintln!("cargo perfuse: {message}");
    ExitCode::from(125)
}
