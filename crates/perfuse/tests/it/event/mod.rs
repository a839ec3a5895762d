//! Events: their syntax, made-up PMUs, and exact counts of each kind.

mod kernel;
mod pmus;
mod probes;
mod properties;
mod syntax;

use perfuse::ErrorKind;
use perfuse::event::{Catalog, Event};
use perfuse_sys::perf_event_attr;
use std::{fs, path::Path};

/// Writes files under `root`, one for each line of the form `PATH CONTENTS`.
fn tree(root: &str, files: &str) {
    fs::create_dir_all(root).unwrap();
    for (path, contents) in files.lines().filter_map(|line| line.trim().split_once(' ')) {
        let path = Path::new(root).join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{}\n", contents.trim_matches('"'))).unwrap();
    }
}

/// The attributes of an event that has one encoding.
#[track_caller]
fn attr(catalog: &Catalog, text: &str) -> perf_event_attr {
    let event = catalog.parse(text).unwrap();
    assert_eq!(event.encodings().len(), 1, "{event:?}");
    event.encodings()[0].attr()
}

/// The names of the events in each group.
fn names(catalog: &Catalog, text: &str) -> Vec<Vec<String>> {
    let groups = catalog.parse_list(text).unwrap();
    groups.iter().map(|group| group.events().iter().map(Event::to_string).collect()).collect()
}

/// Checks that the text, in which `§` stands before the character at fault, is refused with that mark and these words.
#[track_caller]
fn refused(catalog: &Catalog, marked: &str, kind: ErrorKind, words: &str) {
    let (before, after) = marked.split_once('§').unwrap();
    let error = catalog.parse_list(&format!("{before}{after}")).unwrap_err();
    let (message, mark) =
        (error.to_string(), format!("\n  {before}{after}\n  {}^", " ".repeat(before.chars().count())));
    assert!(error.kind() == kind && message.contains(words) && message.ends_with(&mark), "{marked}: {error:?}");
}
