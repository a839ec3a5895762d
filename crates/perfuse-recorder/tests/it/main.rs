//! Integration tests of `perfuse-recorder`.

fn main() -> std::process::ExitCode {
    testkit::main()
}
