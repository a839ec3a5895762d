//! Root reads for another user only what that user could read.

use crate::files::{sh, source};
use crate::{BASE, PID, codes, mapping};
use perfuse_records::{Mmap, Record};
use perfuse_stacks::{Search, Symbolizer, Tracker};
use std::path::PathBuf;
use std::{env, fs};
use testkit::Running;

const NOBODY: u32 = 65534;
const SOURCE: &str = "int main(void) { return 1; }\n";

/// Builds `app` from `private/app.c`, which anyone can read so far.
fn build() -> PathBuf {
    fs::create_dir("private").and_then(|()| fs::write("private/app.c", SOURCE)).unwrap();
    sh("chmod 755 . private; chmod 644 private/app.c; cc -g -Wl,--build-id private/app.c -o app; chmod 755 app");
    env::current_dir().unwrap().join("app")
}

fn recording_of(user: u32) -> Search {
    sh(&format!("touch perf.data; chown {user} perf.data"));
    Search::recorded().recording(&fs::metadata("perf.data").unwrap())
}

/// Whether an address of the mapping has this name, and the doubts.
fn look_for(name: &str, search: Search, mmap: Mmap<'_>) -> (bool, Vec<&'static str>) {
    let mut tracker = Tracker::new(search);
    tracker.observe(&Record::Mmap(mmap));
    let mut symbolizer = Symbolizer::new();
    let mut locations = (BASE..BASE + mmap.length).map(|address| tracker.space(mmap.pid).locate(address));
    let is_found = locations.any(|at| symbolizer.resolve(&tracker, at).is_some_and(|symbol| &**symbol.name() == name));
    (is_found, codes(&symbolizer, &tracker))
}

#[testkit::test(Root, Tool("cc"))]
fn a_source_is_quoted_only_if_the_owners_of_the_binary_and_the_recording_could_read_it() {
    let app = build();
    let (_, roots_names) = source(Search::live(), &app);
    let (in_their_recording, _) = source(recording_of(NOBODY).names(&roots_names).unwrap(), &app);
    let (in_roots_recording, _) = source(recording_of(0).names(&roots_names).unwrap(), &app);
    sh(&format!("chown {NOBODY} app"));
    let (of_their_binary, names) = source(Search::live(), &app);
    let (carried, _) = source(recording_of(0).names(&names).unwrap(), &app);

    let theirs = [in_their_recording, of_their_binary, carried];
    assert!(theirs.iter().all(|source| source.read().as_deref() == Some(SOURCE)));
    for closing in ["chmod 700 private", "chmod 755 private; chmod 600 private/app.c"] {
        sh(closing);
        assert_eq!(theirs.each_ref().map(|source| source.read()), [None, None, None], "{closing}");
        assert_eq!(in_roots_recording.read().unwrap(), SOURCE);
    }
}

#[testkit::test(Root, Tool("cc"))]
fn a_recording_gets_no_names_from_a_binary_that_its_owner_cannot_read() {
    let app = build();
    let look = |search| look_for("main", search, mapping(PID, &app));
    assert_eq!(look(recording_of(NOBODY)), (true, vec![]));
    sh("chmod 711 app");
    assert_eq!(look(recording_of(NOBODY)), (false, vec!["forbidden_file"]));
    assert_eq!(look(recording_of(0)), (true, vec![]));
    assert_eq!(look(recording_of(NOBODY).symfs(".")), (true, vec![]));
}

#[testkit::test(Root, Tool("cc"), Tool("objcopy"))]
fn a_debug_link_of_another_users_binary_leads_only_where_that_user_can_go() {
    let app = build();
    sh(&format!(
        "objcopy --only-keep-debug app private/debug; chmod 644 private/debug; ln -s private/debug app.debug
        strip app; objcopy --add-gnu-debuglink=app.debug app; chown {NOBODY} app"
    ));
    assert_eq!(look_for("main", Search::live(), mapping(PID, &app)), (true, vec![]));
    sh("chmod 700 private");
    assert_eq!(look_for("main", Search::live(), mapping(PID, &app)), (false, vec!["forbidden_file"]));
}

#[testkit::test(Root, Tool("cat"), Tool("mkfifo"))]
fn a_perf_map_must_be_the_processs_own() {
    let process = Running::piped(&mut testkit::nobody(testkit::which("cat").unwrap()));
    let map = format!("/tmp/perf-{}.map", process.pid());
    fs::write("lines", format!("{BASE:x} 10 generated\n")).unwrap();
    let untrusted = (false, vec!["untrusted_jit_map"]);
    for (planting, expected) in [
        (format!("install -m 600 -o {NOBODY} lines {map}"), (true, vec![])),
        (format!("install -m 644 lines {map}"), (true, vec![])),
        (format!("install -m 600 lines {map}"), untrusted.clone()),
        (format!("install -m 644 -o 1 lines {map}"), untrusted.clone()),
        (format!("ln -s $PWD/lines {map}; chown -h {NOBODY} {map}"), untrusted.clone()),
        (format!("mkfifo {map}; chown {NOBODY} {map}"), untrusted.clone()),
    ] {
        sh(&planting);
        let found = [Search::live(), recording_of(0)]
            .map(|search| look_for("generated", search, Mmap::new(process.pid(), BASE, 16, b"//anon")));
        fs::remove_file(&map).unwrap();
        assert_eq!(found, [expected.clone(), expected], "{planting}");
    }
}
