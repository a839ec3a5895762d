//! Turns sampled addresses into stacks and names: process maps, unwinding and symbols.
