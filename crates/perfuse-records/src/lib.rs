//! Linux perf event records: decoded without copying, and encoded, in either byte order.
