//! Integration tests of `perfuse-records`.

fn main() -> std::process::ExitCode {
    testkit::main()
}
