//! Integration tests of `perfuse`.

mod count;
mod errors;
mod event;
mod measure;
mod sample;

fn main() -> std::process::ExitCode {
    testkit::main()
}
