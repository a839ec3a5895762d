//! Annotations as other views get them.

use super::*;
use perfuse::child::HeldChild;
use perfuse_profile::{Annotator, Builder, Options, Profile, Weight};
use perfuse_recorder::Config;
use std::time::Duration;

#[testkit::test(Tool("cc"), Arch(DISASSEMBLED), Native)]
fn a_running_builders_profiles_can_be_annotated() {
    build_loops("");
    let mut command = Command::new("./loops");
    command.arg("100000");
    let child = HeldChild::spawn(command).unwrap();
    let mut recorder = Config::new().start(&[(&child).into()]).unwrap();
    let mut child = child.release().unwrap();
    let mut sums = Builder::new(&Options::new().lines(true));
    let mut annotations = Vec::new();
    while annotations.len() < 2 && child.try_wait().unwrap().is_none() {
        recorder.pump(&mut sums, Duration::from_millis(50)).unwrap();
        let profile = sums.take(recorder.context(), Vec::new());
        annotations.extend(Annotator::new(&profile, Weight::Period).unwrap().named("loops"));
    }
    child.kill().unwrap();
    assert_eq!(annotations.len(), 2);
    for annotation in annotations {
        assert!(annotation.doubts.is_empty() && annotation.instructions.len() > 8, "{annotation:?}");
        assert_eq!(annotation.instructions.iter().map(|it| it.cost.samples).sum::<u64>(), annotation.cost.samples);
        assert!(annotation.lines.iter().all(|line| line.text.is_some()), "{annotation:?}");
    }
}

#[testkit::test(Tool("cc"), Arch(DISASSEMBLED), Native)]
fn text_fits_its_width_and_a_profile_without_lines_gives_none() {
    build_loops("");
    record("./loops 100");
    let loops = |options| {
        let profile = Profile::open("perf.data", &options).unwrap();
        Annotator::new(&profile, Weight::Period).unwrap().hottest(1).remove(0)
    };
    let annotation = loops(Options::new().lines(true));
    for (width, is_side_by_side) in [(40, false), (80, false), (140, true)] {
        let mut text = Vec::new();
        annotation.write_text(&mut text, width, false).unwrap();
        let text = String::from_utf8(text).unwrap();
        assert!(text.lines().all(|row| row.chars().count() <= width), "{text}");
        assert_eq!(text.contains('│'), is_side_by_side, "{text}");
    }
    let bare = loops(Options::new());
    assert!(bare.lines.is_empty() && bare.instructions.is_empty() && bare.doubts.len() == 1, "{bare:?}");
}
