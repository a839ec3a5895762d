//! Aggregates perf samples and exports them as tables, flame graphs, pprof and Firefox profiles.
