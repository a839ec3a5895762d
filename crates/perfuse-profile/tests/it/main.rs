//! Integration tests of `perfuse-profile`.

fn main() -> std::process::ExitCode {
    testkit::main()
}
