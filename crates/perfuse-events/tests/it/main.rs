//! Integration tests of `perfuse-events`.

fn main() -> std::process::ExitCode {
    testkit::main()
}
