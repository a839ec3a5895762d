//! Unwinding and naming on a frozen process, which needs no compiler, no privilege and no luck.

#[path = "../../examples/frozen/mod.rs"]
mod process;

use perfuse_records::Record;
use perfuse_stacks::{
    Crew, Dump, Location, Names, Search, Status, Stop, Symbolizer, Tracker, Unwinder, Unwound, Walked,
};
use perfuse_sys::Arch;
use process::{PID, PROGRAM};
use std::fs;

const STRIPPED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/frozen/stripped");
const WHOLE: usize = 8192;

/// The functions of the stack, innermost first, with the ranges that `nm -S program` prints.
const STACK: [(&str, u64, u64); 9] = [
    ("freeze", 0x240, 0x8d),
    ("step", 0x370, 0xe),
    ("descend", 0x210, 0x2a),
    ("descend", 0x210, 0x2a),
    ("descend", 0x210, 0x2a),
    ("realigned", 0x2d0, 0x46),
    ("step", 0x320, 0x13),
    ("start", 0x340, 0x24),
    ("_start", 0x200, 0x9),
];

fn tracker(search: Search, path: &str) -> Tracker {
    let mut tracker = Tracker::new(search);
    tracker.observe(&process::mapping(path));
    tracker
}

fn unwind(tracker: &Tracker, dump_size: usize) -> (Vec<u64>, Unwound) {
    let sample = process::sample(dump_size);
    let Ok(Record::Sample(sample)) = sample.parse() else { panic!("a sample") };
    let mut chain = Vec::new();
    let unwound = Unwinder::new(Arch::X86_64).unwind(tracker, &sample, &mut chain);
    (chain, unwound)
}

fn locations(tracker: &Tracker) -> Vec<Location> {
    let (chain, unwound) = unwind(tracker, WHOLE);
    assert_eq!(unwound.status(), Status::Complete);
    (0..).zip(chain).map(|(depth, address)| tracker.space(PID).locate(address - u64::from(depth > 0))).collect()
}

#[track_caller]
fn assert_ranges(tracker: &Tracker, locations: &[Location]) {
    let mut symbolizer = Symbolizer::new();
    let ranges: Vec<_> = locations.iter().map(|&at| symbolizer.function_range(tracker, at)).collect();
    assert_eq!(ranges, STACK.map(|(_, start, size)| Some(start..start + size)));
}

#[track_caller]
fn assert_names(tracker: &Tracker, locations: &[Location]) {
    let mut symbolizer = Symbolizer::new();
    let symbols: Vec<_> = locations.iter().map(|&at| symbolizer.resolve(tracker, at).unwrap().clone()).collect();
    assert_eq!(symbols.iter().map(|symbol| &**symbol.name()).collect::<Vec<_>>(), STACK.map(|function| function.0));

    let frames = symbols[1].frames().iter();
    let frames: Vec<_> =
        frames.map(|frame| (&**frame.name(), &**frame.file().unwrap(), frame.line().unwrap())).collect();
    assert_eq!(frames, [("inlined", "/frozen/second.c", 1), ("step", "/frozen/second.c", 2)]);

    let [second, first] = [1, 6].map(|depth| symbols[depth].function());
    assert_ne!(first.id(), second.id());
    assert_eq!([first, second].map(|step| &**step.file().unwrap()), ["/frozen/program.c", "/frozen/second.c"]);
    assert_eq!(symbols[2].function().id(), symbols[4].function().id());
    assert_eq!(symbolizer.doubts(tracker), []);
}

#[testkit::test]
fn every_frame_is_found_and_named() {
    let tracker = tracker(Search::recorded(), PROGRAM);
    assert_names(&tracker, &locations(&tracker));
    assert_ranges(&tracker, &locations(&tracker));
}

#[testkit::test]
fn a_stripped_binary_has_the_same_functions_without_their_names() {
    let tracker = tracker(Search::recorded(), STRIPPED);
    let locations = locations(&tracker);
    assert_ranges(&tracker, &locations);
    assert!(locations.iter().all(|&at| Symbolizer::new().resolve(&tracker, at).is_none()));

    let (chain, _) = unwind(&tracker, WHOLE);
    assert_ne!(chain[2], chain[3]);
    assert!(tracker.same_function(PID, chain[2], chain[3]));
    assert!(!tracker.same_function(PID, chain[1], chain[6]));
    assert!(!tracker.same_function(PID, 8, 8));
}

#[testkit::test]
fn without_dwarf_the_symbol_table_tells_static_functions_apart() {
    let tracker = tracker(Search::recorded(), PROGRAM);
    let locations = locations(&tracker);
    let mut symbolizer = Symbolizer::new().inlines(false).lines(false);
    let mut function = |depth: usize| symbolizer.resolve(&tracker, locations[depth]).unwrap().function().clone();
    assert_ne!(function(1).id(), function(6).id());
    assert_eq!(function(6).file().map(|file| &**file), Some("program.c"));
    assert_eq!(function(0).file(), None);
}

#[testkit::test]
fn a_short_dump_gives_the_inner_frames_and_says_so() {
    let tracker = tracker(Search::recorded(), PROGRAM);
    let (whole, needed) = unwind(&tracker, WHOLE);
    for size in (0..needed.stack_needed() as usize).step_by(8) {
        let (chain, unwound) = unwind(&tracker, size);
        assert_eq!((unwound.status(), unwound.stop()), (Status::Truncated, Some(Stop::EndOfDump)), "{size}");
        assert!(chain.len() < whole.len() && whole.starts_with(&chain), "{size}: {chain:x?}");
    }
}

#[testkit::test]
fn names_that_are_collected_in_pieces_outlast_their_binaries() {
    for binary in [PROGRAM, STRIPPED] {
        let path = std::env::current_dir().unwrap().join("copy").display().to_string();
        fs::copy(binary, &path).unwrap();
        let recorder = tracker(Search::recorded(), &path);
        let locations = locations(&recorder);
        let mut names = Names::new();
        for piece in locations.chunks(4) {
            names.add(&recorder, piece.iter().copied());
        }
        fs::remove_file(&path).unwrap();

        let reader = tracker(Search::recorded().names(&names.encode()).unwrap(), &path);
        assert_ranges(&reader, &locations);
        if binary == PROGRAM {
            assert_names(&reader, &locations);
        }
    }
}

#[testkit::test(TwoCpus)]
fn a_walk_that_was_made_ahead_holds_until_the_mappings_change() {
    let mut tracker = tracker(Search::recorded(), PROGRAM);
    let sizes: Vec<_> = (1..=100).map(|size| 8 * size).collect();
    let records: Vec<_> = sizes.iter().map(|&size| process::sample(size)).collect();
    let samples = records.iter().map(|record| record.raw().as_sample().unwrap().unwrap());
    let dumps: Vec<_> = samples.map(|sample| Dump { sample, beyond: &[] }).collect();
    let (mut crew, mut walked) = (Crew::new(2), Walked::default());
    crew.walk(&mut Unwinder::new(Arch::X86_64), &tracker, &dumps);

    for (dump, &size) in dumps.iter().zip(&sizes).skip(1) {
        let unwound = crew.take(&tracker, &dump.sample, &mut walked).unwrap();
        assert_eq!((walked.chain.clone(), unwound), unwind(&tracker, size));
    }
    tracker.observe(&process::mapping(STRIPPED));
    assert_eq!(crew.take(&tracker, &dumps[0].sample, &mut walked), None);
}
