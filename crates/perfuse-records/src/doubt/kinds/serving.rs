//! Doubts about serving Perfetto.

kinds! {}
