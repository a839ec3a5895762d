//! Tests of viewer.
