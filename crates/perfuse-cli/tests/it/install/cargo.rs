//! The flags and settings that people know from `cargo run`.

use super::cargo_perfuse;
use std::os::unix::fs::PermissionsExt;
use std::{fs, process::Command};
use testkit::run;

/// A package whose program prints its arguments and what the runner left, and a runner that leaves its first argument.
fn package() -> String {
    let main = r#"fn main() {
        let arguments: Vec<_> = std::env::args().skip(1).collect();
        println!("{} {arguments:?} {}", std::env::var("VIA").unwrap_or_default(), cfg!(feature = "fast"));
    }"#;
    fs::create_dir("src").and(fs::create_dir(".cargo")).unwrap();
    fs::write("src/main.rs", main).unwrap();
    fs::write("Cargo.toml", "[workspace]\n[package]\nname = 'demo'\nedition = '2024'\n[features]\nfast = []\n")
        .unwrap();
    fs::write("via", "#!/bin/sh\nexport VIA=\"$1\"; shift; exec \"$@\"\n").unwrap();
    fs::set_permissions("via", fs::Permissions::from_mode(0o755)).unwrap();
    let version = run(Command::new("cargo").arg("-vV")).stdout;
    version.lines().find_map(|line| line.strip_prefix("host: ")).unwrap().into()
}

/// What the program printed, having been profiled.
#[track_caller]
fn profiled(command: &mut Command) -> String {
    let printed = run(command).stdout;
    fs::remove_file("perf.data").expect("a recording");
    printed.lines().next().unwrap().into()
}

#[testkit::test(Native, Tool("cargo"))]
fn cargo_perfuse_takes_the_flags_of_cargo_run() {
    let host = package();
    run(Command::new("cargo").args(["generate-lockfile", "--offline"]));
    let flags =
        format!("--release --locked --offline -q -j 1 --color never --target {host} --target-dir out -F fast -F 500");
    assert_eq!(profiled(&mut cargo_perfuse(&format!("{flags} one --two"))), r#" ["one", "--two"] true"#);
    assert!(fs::exists(format!("out/{host}/release/demo")).unwrap());
}

#[testkit::test(Native, Tool("cargo"))]
fn cargo_perfuse_keeps_the_runner_in_each_of_its_forms() {
    let host = package();
    let variable = format!("CARGO_TARGET_{}_RUNNER", host.to_uppercase().replace('-', "_"));
    let string = format!("target.{host}.runner = './via string'");
    let array = format!("target.{host}.runner = ['./via', 'an array']");
    let by_cfg = "target.'cfg(unix)'.runner = './via cfg'\ntarget.'cfg(windows)'.runner = 'wine'";
    let given = format!("target.{host}.runner='./via given'");
    let given_by_cfg = "target.'cfg(unix)'.runner='./via given'";
    for (file, environment, argument, expected) in [
        (string.as_str(), None, None, "string"),
        (array.as_str(), None, None, "an array"),
        (by_cfg, None, None, "cfg"),
        ("", Some("./via variable"), None, "variable"),
        (array.as_str(), Some("./via variable"), None, "variable"),
        (string.as_str(), Some("./via variable"), Some(given.as_str()), "given"),
        (by_cfg, None, Some(given_by_cfg), "given"),
        (string.as_str(), None, Some(given_by_cfg), "string"),
    ] {
        fs::write(".cargo/config.toml", file).unwrap();
        let mut command = cargo_perfuse("");
        command.envs(environment.map(|runner| (&variable, runner)));
        command.args(argument.into_iter().flat_map(|setting| ["--config", setting]));
        assert_eq!(profiled(&mut command), format!("{expected} [] false"), "{file} {environment:?} {argument:?}");
    }
}
