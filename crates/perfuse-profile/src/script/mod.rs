//! Joins ES modules into the one script that a self-contained file can run, so that building needs no bundler.

/// The search of the page and of the flame graph.
pub(crate) const SEARCH: &str = include_str!("search.js");

/// Puts modules into one scope, each after those whose values it needs as it loads.
///
/// It takes imports that are one line long and rename nothing, and exports that are declarations. No two modules may
/// declare the same name.
pub(crate) fn link(modules: &[&str]) -> String {
    let mut script = String::from("(() => {\n'use strict';\n");
    for line in modules.iter().flat_map(|module| module.lines()).filter(|line| !line.starts_with("import ")) {
        script.push_str(line.strip_prefix("export ").unwrap_or(line));
        script.push('\n');
    }
    script + "})();\n"
}
