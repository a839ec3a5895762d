//! Integration tests of `perfuse-criterion`.

fn main() -> std::process::ExitCode {
    testkit::main()
}
