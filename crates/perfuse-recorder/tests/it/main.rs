//! Integration tests of `perfuse-recorder`.

mod opening;
mod pipeline;

fn main() -> std::process::ExitCode {
    testkit::main()
}
