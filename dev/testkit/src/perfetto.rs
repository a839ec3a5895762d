//! A real Perfetto service on private sockets.
