//! What an installation brings beside the command: `cargo perfuse`, completions and man pages.

mod cargo;

use crate::common::{folded, perfuse, share};
use std::fs;
use std::process::Command;
use testkit::{finish, run};

const SUBCOMMANDS: [&str; 11] =
    ["profile", "stat", "record", "report", "script", "diff", "bench", "list", "doctor", "serve", "producer"];

/// Each kind of target burns time in an inlined function of its own name, which only debug info can show.
fn package() {
    let burner = |name: &str, entry: &str| {
        format!(
            "#[inline(always)] fn burn_{name}() {{
                 let mut state = 1u64;
                 for turn in 0..100_000_000 {{ state = std::hint::black_box(state * 3 + turn); }}
             }}
             {entry}() {{ burn_{name}(); }}"
        )
    };
    let manifest = "[workspace]\n[package]\nname = 'demo'\nedition = '2024'\n\
                    [[bench]]\nname = 'speed'\nharness = false\n[profile.release]\nstrip = true\n";
    for (path, text) in [
        ("Cargo.toml", manifest.into()),
        (
            "src/main.rs",
            burner("bin", "fn main() { work(); std::process::exit(std::env::args().count() as i32) } fn work"),
        ),
        ("examples/show.rs", burner("example", "fn main")),
        ("tests/check.rs", burner("test", "#[test] fn one")),
        ("benches/speed.rs", burner("bench", "fn main")),
    ] {
        fs::create_dir_all(path.rsplit_once('/').map_or(".", |(folder, _)| folder)).unwrap();
        fs::write(path, text).unwrap();
    }
}

fn cargo_perfuse(args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cargo-perfuse"));
    command.arg("perfuse").args(args.split_whitespace()).env_remove("CARGO_TARGET_DIR");
    command
}

#[testkit::test(Native, Tool("cargo"))]
fn cargo_perfuse_profiles_each_kind_of_target_with_debug_info() {
    package();
    for (args, name, status) in [
        ("-F 2000 -- one two", "burn_bin", 3),
        ("--example show", "burn_example", 0),
        ("--test check", "burn_test", 0),
        ("--bench speed", "burn_bench", 0),
    ] {
        let done = finish(&mut cargo_perfuse(args));
        assert_eq!(done.status.code(), Some(status), "{}", done.stderr);
        assert!(share(&folded(""), name) > 50.0, "{args}: {}", done.stderr);
        assert!(fs::read_to_string("flamegraph.svg").unwrap().contains(name));
    }
    let done = finish(&mut cargo_perfuse("--example shoe"));
    assert!(!done.status.success() && done.stderr.contains("show"), "{}", done.stderr);
    assert_eq!(finish(&mut cargo_perfuse("--bin a --test b")).status.code(), Some(2));
}

#[testkit::test(Native, Tool("bash"))]
fn bash_completes_subcommands_and_flags() {
    fs::write("perfuse.bash", run(&mut perfuse("completions bash")).stdout).unwrap();
    let complete = |words: &str| {
        let script = format!(
            "source perfuse.bash; COMP_WORDS=(perfuse {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _perfuse perfuse \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[@]}}\""
        );
        run(Command::new("bash").args(["-c", &script])).stdout
    };
    assert_eq!(complete("rec"), "record\n");
    assert_eq!(complete("record --flight"), "--flight-recorder\n");
    for shell in ["zsh", "fish"] {
        assert!(run(&mut perfuse(&format!("completions {shell}"))).stdout.contains("flight-recorder"));
    }
}

#[testkit::test]
fn every_subcommand_has_help_and_a_man_page() {
    run(&mut perfuse("man pages"));
    for name in SUBCOMMANDS {
        let help = run(&mut perfuse(&format!("{name} --help"))).stdout;
        let page = fs::read_to_string(format!("pages/perfuse-{name}.1")).unwrap().replace("\\-", "-");
        assert!(page.contains(help.lines().next().unwrap().split('\'').next().unwrap()), "{page}");
    }
}
