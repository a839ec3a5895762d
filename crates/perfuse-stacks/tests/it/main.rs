//! Integration tests of `perfuse-stacks`.

fn main() -> std::process::ExitCode {
    testkit::main()
}
