//! `cargo perfuse`.
fn main() {}
