//! Integration tests of `perfuse-perfetto`.

fn main() -> std::process::ExitCode {
    testkit::main()
}
