//! Integration tests of `perfuse-bench`.

fn main() -> std::process::ExitCode {
    testkit::main()
}
