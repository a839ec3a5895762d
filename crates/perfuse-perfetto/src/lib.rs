//! A producer for Perfetto's linux.perf data source.
