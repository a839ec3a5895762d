//! Event names on the command line.
