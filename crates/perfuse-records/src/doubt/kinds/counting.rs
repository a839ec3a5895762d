//! Doubts about counts, and about comparisons of them.

kinds! {}
