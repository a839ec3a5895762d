//! The CPU vendors' named events for perfuse, through the system's libpfm4.
