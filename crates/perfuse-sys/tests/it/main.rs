//! Integration tests of `perfuse-sys`. `cargo xtask abi` checks every number against a C compiler.

mod bytes;
#[cfg(target_os = "linux")]
mod kernel;

fn main() -> std::process::ExitCode {
    testkit::main()
}
