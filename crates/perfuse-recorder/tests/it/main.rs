//! Integration tests of `perfuse-recorder`.

mod pipeline;

fn main() -> std::process::ExitCode {
    testkit::main()
}
