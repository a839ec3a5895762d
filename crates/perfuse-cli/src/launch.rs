//! Running the measured program.
