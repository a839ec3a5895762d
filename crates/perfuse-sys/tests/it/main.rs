//! Integration tests of `perfuse-sys`.

fn main() -> std::process::ExitCode {
    testkit::main()
}
