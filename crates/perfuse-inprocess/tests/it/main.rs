//! Integration tests of `perfuse-inprocess`.

fn main() -> std::process::ExitCode {
    testkit::main()
}
