//! The flags of `hyperfine` that `bench` does not have.

use super::{Habit, refused};

pub(super) const HABITS: &[Habit] = &[
    refused("--export-asciidoc --export-orgmode", "use --export-markdown or --export-csv"),
    refused("--sort", "results are in the order of the commands, and each is compared with the first"),
    refused("--reference-name", "give that command first, and name it with -n"),
];
