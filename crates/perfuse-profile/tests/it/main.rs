//! Integration tests of `perfuse-profile`.

mod builder;

fn main() -> std::process::ExitCode {
    testkit::main()
}
