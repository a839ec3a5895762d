//! Integration tests of `perfuse-profile`.

mod builder;
mod times;

fn main() -> std::process::ExitCode {
    testkit::main()
}
