//! Call frame information: the tables that say where a function begins and ends, and how to find its caller.

pub(crate) mod cpu;
mod pages;
pub(crate) mod rule;
mod tables;

pub(crate) use tables::{TableFiles, Tables};
