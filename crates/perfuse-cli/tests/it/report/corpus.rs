//! Public recordings of other machines, years and tools, against what perf says of them.

use super::{has_note, rows, stdout};
use crate::common::{json, perfuse};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

fn path(name: &str) -> PathBuf {
    testkit::shared("data/perf-data").join(name)
}

fn command(name: &str, args: &str) -> Command {
    let mut command = perfuse(&format!("report --symfs . {args} -i"));
    command.arg(path(name));
    command
}

fn read(name: &str) -> Value {
    json(&testkit::run(&mut command(name, "--format json --sort comm,dso")).stdout)
}

fn top_five(report: &Value, key: &str) -> Value {
    let mut sums = BTreeMap::new();
    for row in rows(report) {
        *sums.entry(row[key].as_str().unwrap()).or_insert(0) += row["samples"].as_u64().unwrap();
    }
    let mut sums: Vec<_> = sums.into_iter().filter(|&(_, samples)| samples > 0).collect();
    sums.sort_by_key(|&(_, samples)| std::cmp::Reverse(samples));
    sums.into_iter().take(5).collect()
}

#[testkit::test(Shared("data/perf-data"))]
fn public_recordings_give_the_values_of_perf() {
    let expected = json(&fs::read_to_string(path("expected.json")).unwrap());
    let mut wrong = Vec::new();
    for (name, expected) in expected.as_object().unwrap() {
        let mut ours = read(name);
        (ours["by_comm"], ours["by_dso"]) = (top_five(&ours, "comm"), top_five(&ours, "dso"));
        // These files name their events in a way that perf does not read.
        if name.starts_with("simpleperf") {
            for (index, event) in ours["events"].as_array_mut().unwrap().iter_mut().enumerate() {
                event["name"] = expected["events"][index]["name"].clone();
            }
        }
        let differing = expected.as_object().unwrap().iter().filter(|&(field, value)| ours[field] != *value);
        wrong.extend(differing.map(|(field, value)| format!("{name}: {field} is {}, not {value}", ours[field])));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[testkit::test(Shared("data/perf-data"))]
fn recordings_that_perf_cannot_read_open() {
    let files = [
        ("lpd-sleep.data", 7),
        ("lpd-sleep.compressed.data", 8),
        ("lpd-sleep.compressed2.data", 7),
        ("lpd-sleep.compressed.pipe.data", 8),
        ("lpd-fibo.compressed2.pipe.data", 547),
        ("tracepoints-perf.data", 539),
        ("tracepoints-pipe.data", 551),
        ("quipper-piped.intel_pt-4.14.data", 11),
        ("simpleperf-perf_etm.data", 0),
    ];
    for (name, samples) in files {
        assert_eq!(read(name)["samples"], samples, "{name}");
    }
    assert!(has_note(&read("simpleperf-perf_etm.data"), "AUX"));
}

#[testkit::test(Shared("data/perf-data"))]
fn standard_input_takes_both_forms() {
    for (name, samples) in [("quipper-piped.target-3.4.data", 1414), ("quipper-i686-3.4.data", 703)] {
        let (mut reader, mut writer) = std::io::pipe().unwrap();
        let feeder = std::thread::spawn(move || std::io::copy(&mut File::open(path(name)).unwrap(), &mut writer));
        let done = testkit::run(perfuse("report --symfs . --format json -i -").stdin(reader.try_clone().unwrap()));
        std::io::copy(&mut reader, &mut std::io::sink()).unwrap();
        feeder.join().unwrap().unwrap();
        assert_eq!(json(&done.stdout)["samples"], samples, "{name}");
    }
}

#[testkit::test(Shared("data/perf-data"))]
fn the_header_is_shown_on_request() {
    let text = |args| testkit::run(&mut command("quipper-branch-4.14.data", args)).stdout;
    let (header, table) = (text("--header-only"), text(""));
    assert!(header.contains("x86_64") && !table.contains("x86_64") && !header.contains("Total"), "{header}");
    assert_eq!(text("--header"), header + &table);
}

/// The file is what `perfuse record --off-cpu` wrote with the first version of our additions to the format. It must
/// never be made anew. Its program, which computed and then slept for 0.2 s on a busy machine, is gone.
#[testkit::test]
fn a_recording_of_version_1_still_reads() {
    fs::write("perf.data", include_bytes!("version-1.data")).unwrap();
    assert_eq!(stdout("report --symfs . --format folded --weight wall"), include_str!("version-1.folded"));
    let report = json(&stdout("report --symfs . --format json --sort srcline"));
    assert!(report["rows"][0]["srcline"] == "app.c:3", "{report}");
    assert_eq!(report["stacks"], serde_json::json!({"complete": 17, "joined": 15, "truncated": 0, "none": 3}));
    assert!(has_note(&report, "in place of cycles"), "{report}");
}

#[testkit::test]
fn damaged_recordings_give_a_report_or_an_error() {
    use perfuse_profile::{CallGraph, Diff, Key, Options, Profile, Weight};
    let (mut random, mut opened) = (testkit::Random(3), 0);
    let options = Options::new().symfs(".").lines(true).timeline(true);
    for _ in 0..150 {
        let mut bytes = include_bytes!("version-1.data").to_vec();
        for _ in 0..1 + random.below(12) {
            let (word, any) = (random.below(bytes.len() / 8) * 8, random.word());
            bytes[word..word + 8].copy_from_slice(&random.pick(&[0, 1, u64::MAX, u64::MAX / 2, any]).to_le_bytes());
        }
        fs::write("perf.data", bytes).unwrap();
        let Ok(profile) = Profile::open("perf.data", &options) else { continue };
        opened += 1;
        let (table, out) = (profile.table(&[Key::Tid, Key::Symbol, Key::Srcline]), std::io::sink());
        assert_eq!(table.rows().iter().map(|row| row.samples()).sum::<u64>(), profile.samples());
        let weight = if profile.weight_doubt(Weight::Wall).is_ok() { Weight::Wall } else { Weight::Period };
        let diff = Diff::new(&profile, &profile, Key::DEFAULT);
        let results = [
            table.write_text(out, None),
            table.write_json(out),
            profile.write_folded(weight, out),
            profile.write_flame_graph(weight, "", out),
            profile.write_call_graph(&CallGraph::callees().weight(weight), out),
            profile.write_pprof(out),
            profile.write_firefox(out),
            profile.write_html("", out),
            diff.write_text(out, None),
            diff.write_flame_graph(weight, "", out),
        ];
        assert!(results.iter().all(Result::is_ok), "{results:?}");
    }
    assert!(opened > 75, "only {opened} opened");
}
