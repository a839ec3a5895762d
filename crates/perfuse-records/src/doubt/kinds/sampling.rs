//! Doubts about how the kernel took samples.

kinds! {}
