//! Doubts about the names of functions.

kinds! {}
