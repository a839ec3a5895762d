//! Doubts that arise in a table, a graph or an export.

kinds! {}
