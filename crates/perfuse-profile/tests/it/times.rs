//! The time that a file's profile covers.

use perfuse::{Software, Target};
use perfuse_profile::{Options, Profile};
use perfuse_recorder::{Config, FileOptions, FileSink, Rate};
use std::fs::File;
use std::time::{Duration, SystemTime};
use testkit::FreshPages;

#[testkit::test]
fn a_file_covers_the_time_from_its_first_sample_to_its_last() {
    const PAUSE: Duration = Duration::from_millis(50);
    let earliest = SystemTime::now();
    let config = Config::new().event(Software::PageFaults).rate(Rate::Period(1));
    let mut recorder = config.start(&[Target::ThisThread]).unwrap();
    let mut file = FileSink::new(File::create("perf.data").unwrap(), &recorder, &FileOptions::new()).unwrap();
    FreshPages::new(1).touch();
    std::thread::sleep(PAUSE);
    FreshPages::new(1).touch();
    let summary = recorder.finish(&mut file).unwrap();
    file.finish(&recorder, &summary).unwrap();

    let profile = Profile::open("perf.data", &Options::new()).unwrap();
    let (start, duration) = (profile.start().unwrap(), profile.duration().unwrap());
    assert!(start >= earliest && duration >= PAUSE && start + duration <= SystemTime::now(), "{start:?} {duration:?}");
}
