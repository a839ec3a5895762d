//! The flags that say what to measure.
