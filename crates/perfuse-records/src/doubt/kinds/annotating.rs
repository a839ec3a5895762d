//! Doubts about the source and the instructions of a function. The detail names the file.

use super::advice;

kinds! {
    /// A function has no line numbers.
    NO_LINES = "no_lines", Missing, [], |doubt| format!("no source lines for {}", doubt.detail);
    /// A source file is not at hand.
    MISSING_SOURCE = "missing_source", Missing, [advice("put the source that was built at that path")], |doubt| {
        format!("no source text for {}: not found on this machine, not readable, or over 16 MiB", doubt.detail)
    };
    /// A source file is not the one that was built.
    CHANGED_SOURCE = "changed_source", Missing, [advice("build and record again")],
        |doubt| format!("no source text for {}: changed since it was built or run", doubt.detail);
    /// Nothing shows that a source file is the one that was built.
    UNVERIFIED_SOURCE = "unverified_source", Missing, [],
        |doubt| format!("no source text for {}: no file is known to be the one that was built or run", doubt.detail);
    /// A function's machine code is not at hand. The detail also has the reason.
    NO_MACHINE_CODE = "no_machine_code", Missing, [], |doubt| format!("no instructions for {}", doubt.detail);
    /// A function has bytes that are no known instruction. The detail has the first.
    UNDECODED_BYTES = "undecoded_bytes", Skewed, [], |doubt| {
        format!("the bytes at {} are no known instruction, so those listed after them may be wrong", doubt.detail)
    };
}
