//! Integration tests of `perfuse-data`.

fn main() -> std::process::ExitCode {
    testkit::main()
}
