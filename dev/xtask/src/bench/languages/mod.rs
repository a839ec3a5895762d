//! What recording costs the runtimes of other languages.

pub(super) mod java;
pub(super) mod javascript;
pub(super) mod python;
