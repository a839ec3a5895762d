//! The JDK's own compiler, at work on the JDK's source.

use super::*;
use crate::common::json;

#[testkit::test(Tool("java-21"), Arch(X86_64), Native, TimeShares)]
fn javac_has_whole_stacks_and_the_profile_that_flight_recorder_gives_it() {
    let jdk = home("java-21");
    run(Command::new(jdk.join("bin/jar")).arg("xf").arg(jdk.join("lib/src.zip")).arg("java.base/java/util/concurrent"));
    let files = std::fs::read_dir("java.base/java/util/concurrent").unwrap().map(|entry| entry.unwrap().path());
    let mut recorder = perfuse("record -e cpu-clock:u --");
    recorder.arg(jdk.join("bin/javac"));
    recorder.arg("-J-XX:StartFlightRecording:filename=theirs.jfr,settings=none,+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=2ms");
    recorder.args(["--patch-module", "java.base=java.base", "-d", "classes"]);
    run(recorder.args(files.filter(|path| path.is_file())));

    let stacks = Stacks::read();
    let is_compiling = |frames: &[String]| frames.iter().any(|frame| frame.starts_with("com.sun.tools.javac."));
    let reaches_main = |frames: &[String]| is_whole(frames) && has(frames, "com.sun.tools.javac.Main.main");
    let whole = 100.0 * stacks.count(reaches_main) as f64 / stacks.count(is_compiling) as f64;
    assert!(whole > 95.0, "{whole}% of the stacks are whole");

    // Flight Recorder sees only threads that are running Java.
    let is_java = |frames: &[String]| reaches_main(frames) && !frames.last().unwrap().contains("::");
    let all = Stacks(folded("--runtime-frames"));
    let ours = all.0.iter().filter(|(frames, _)| is_java(frames) && frames.last().unwrap().contains('.'));
    let ours = ours.map(|(frames, count)| (frames.last().unwrap().split('(').next().unwrap().into(), *count));
    let printed = run(Command::new(jdk.join("bin/jfr")).args("print --json --stack-depth 1 theirs.jfr".split(' ')));
    let events = json(&printed.stdout);
    let theirs = events["recording"]["events"].as_array().unwrap().iter().map(|event| {
        let method = &event["values"]["stackTrace"]["frames"][0]["method"];
        let class = method["type"]["name"].as_str().unwrap().replace('/', ".");
        (format!("{class}.{}", method["name"].as_str().unwrap()), 1)
    });
    assert_same_top(ours, theirs);
}
