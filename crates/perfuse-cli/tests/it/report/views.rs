//! Tables, keys, filters and call graphs.

use super::made::{self, Made};
use super::{counts, doubts, has_note, rows, stdout};
use crate::common::{perfuse, report};
use perfuse_records::{CpuMode, Lost, Record, SampleBuilder, Throttle};
use perfuse_sys::{PERF_COUNT_SW_CPU_CLOCK, PERF_COUNT_SW_PAGE_FAULTS};
use serde_json::{Value, json};
use std::fs;
use std::process::Stdio;

#[testkit::test]
fn rows_have_self_and_total_and_count_recursion_once() {
    made::example();
    let by_symbol = report("--sort symbol");
    let expected = ["read 80 80", "parse 10 70", "write 10 10", "main 0 75", "nest 0 25", "start 0 20"];
    assert_eq!(counts(&by_symbol, "symbol"), expected);
    assert_eq!(by_symbol["events"], json!([{"name": "cpu-clock", "samples": 100, "period": 100_000_000}]));
    assert_eq!(by_symbol["stacks"], json!({"complete": 95, "joined": 0, "truncated": 5, "none": 0}));
    assert!(has_note(&by_symbol, "5.0% of the stacks are truncated"));
    assert_eq!(counts(&report("--sort sym --children"), "symbol")[..3], ["read 80 80", "main 0 75", "parse 10 70"]);

    let first = &report("")["rows"][0];
    let fields = json!([first["event"], first["comm"], first["symbol"], first["samples"], first["period"]]);
    assert_eq!(fields, json!(["cpu-clock", "app", "read", 60, 60_000_000]));
    assert!(first["dso"].is_string());
}

#[testkit::test]
fn every_key_groups_the_samples() {
    made::example();
    for (key, first, second) in [("comm", "app", "worker"), ("pid", "10", "20"), ("tid", "10", "21"), ("cpu", "0", "1")]
    {
        assert_eq!(counts(&report(&format!("-s {key}")), key), [format!("{first} 75 75"), format!("{second} 25 25")]);
    }
    assert_eq!(counts(&report("-s caller -S read"), "caller"), ["parse 60 60", "start 20 20"]);
    assert_eq!(counts(&report("-s srcline"), "srcline"), ["[unknown] 100 100"]);
}

#[testkit::test]
fn filters_keep_the_right_samples() {
    made::example();
    let cases = [
        ("-c worker", 25),
        ("--pid 10,20", 100),
        ("--tid 21", 25),
        ("-C 1-3", 25),
        ("-S write,parse", 20),
        ("--through nest", 25),
        ("--through nest -c app", 20),
        ("-e cpu-clock", 100),
        ("--time 10ms..25ms", 15),
        ("--time 90ms..", 10),
        ("--time ,100.0305", 31),
    ];
    for (filter, samples) in cases {
        assert_eq!(report(filter)["samples"], samples, "{filter}");
    }
    assert!(has_note(&report("-d nothing.so"), "none of the 100 samples passes the filter"));
    assert!(has_note(&report("--time 5s.."), "no samples in that range"));
}

#[testkit::test]
fn the_table_goes_by_period() {
    let mut made = Made::new();
    made.stack(&["main", "often"], 3);
    made.period *= 9;
    made.stack(&["main", "seldom"], 1).write("perf.data");
    let expected = "\
cpu-clock: 4 samples, 12.00 ms

    Self   Total  Samples  Symbol
  75.00%  75.00%        1  seldom
  25.00%  25.00%        3  often
  … and 1 more row

4 samples, 0 lost; stacks: 4 complete
";
    assert_eq!(stdout("report --stdio -s symbol --limit 2"), expected);
}

#[testkit::test]
fn call_graphs_show_callers_and_callees() {
    made::example();
    let graph = |args: &str| {
        let text = stdout(&format!("report {args}"));
        let lines = text.lines().skip_while(|line| !line.contains("as shares of 100.00 ms")).skip(2);
        lines.take_while(|line| !line.is_empty() && !line.starts_with("note")).collect::<Vec<_>>().join("\n")
    };
    let callees = [
        " 70.00%  parse  (self 10.00%)",
        " 40.00%  ├─ read",
        " 20.00%  └─ nest",
        " 20.00%     parse",
        " 20.00%     read",
    ];
    assert_eq!(graph("--callees parse"), callees.join("\n"));
    let callers = [" 80.00%  read  (self 80.00%)", " 60.00%  └─ parse", " 40.00%     main", " 40.00%     app"];
    assert_eq!(graph("--callers read --percent-limit 30"), callers.join("\n"));
    assert_eq!(graph("-g callers --percent-limit 30"), callers.join("\n"));
    let tree = ["100.00%  all", " 75.00%  └─ app", " 75.00%     main", " 70.00%     parse"];
    assert_eq!(graph("-g tree --percent-limit 50"), tree.join("\n"));
    assert!(stdout("report -g").contains("\n 75.00%  main\n 70.00%  ├─ parse\n"));
}

#[testkit::test]
fn loss_and_throttling_are_notes() {
    let mut made = Made::new();
    made.stack(&["main"], 1);
    made.add(Record::Lost(Lost::new(1, 5)));
    made.add(Record::LostSamples(2));
    made.add(Record::Throttle(Throttle::default()));
    made.write("perf.data");
    let report = report("");
    assert_eq!(report["lost"], 7);
    assert!(doubts(&report, "lost").len() == 1 && doubts(&report, "throttled").len() == 1, "{report}");
    assert!(doubts(&report, "lost")[0]["cure"].as_str().unwrap().contains("(-m)"), "{report}");
    let first = report["notes"][0].as_str().unwrap();
    assert!(first.starts_with("7 samples") && stdout("report").contains(&format!("note: {first}")), "{report}");
    assert!(testkit::run(&mut perfuse("report --format folded")).stderr.contains(first));
}

#[testkit::test]
fn a_share_in_a_doubt_is_of_its_own_event_and_follows_the_filter() {
    let events = [("cpu-clock", PERF_COUNT_SW_CPU_CLOCK), ("page-faults", PERF_COUNT_SW_PAGE_FAULTS)];
    let mut made = Made::of(&events.map(|(name, config)| (name, made::attr(config))));
    made.stack(&["main"], 1900);
    (0..100).for_each(|_| made.sample(SampleBuilder::new().misc(made::ESTIMATED).cpu_mode(CpuMode::User)));
    made.event = 1;
    made.stack(&["main"], 11).status = made::TRUNCATED;
    made.stack(&["touch"], 89).write("perf.data");

    let shares = |report: &Value| -> Vec<Value> {
        report["doubts"].as_array().unwrap().iter().map(|it| json!([it["code"], it["event"], it["share"]])).collect()
    };
    assert_eq!(
        shares(&report("")),
        [json!(["truncated", "page-faults", 0.89]), json!(["short_lived", "cpu-clock", 0.05])]
    );
    assert_eq!(shares(&report("-S touch")), [json!(["truncated", "page-faults", 1.0])]);
    assert_eq!(report("-S main")["doubts"], json!([]));
    let diff = crate::common::json(&stdout("diff perf.data perf.data --format json"));
    let sides: Vec<_> = doubts(&diff, "truncated").iter().map(|doubt| &doubt["recording"]).collect();
    assert!(sides == ["before", "after"] && diff["doubts"][1]["share"] == 0.89, "{diff}");
}

#[testkit::test]
fn an_empty_recording_is_valid_in_every_format() {
    Made::new().write("perf.data");
    for format in ["table", "csv", "folded", "svg", "html", "pprof", "firefox", "perfetto"] {
        let done = testkit::run(&mut perfuse(&format!("report --format {format}")));
        assert!((done.stdout + &done.stderr).contains("no samples"), "{format}");
    }
    let report = report("");
    assert!(report["samples"] == 0 && rows(&report).is_empty());
    assert!(stdout("report -g").contains("no samples") && stdout("diff perf.data perf.data").contains("no samples"));
}

#[testkit::test]
fn mistakes_get_their_cause_and_lose_nothing() {
    made::example();
    fs::write("out.txt", "earlier").unwrap();
    let recording = fs::read("perf.data").unwrap();
    let cases = [
        ("report --sort colour", 2, "the keys are comm, cmdline, pid"),
        ("report --time 2..1", 2, "must end after it starts"),
        ("report --symfs nowhere", 2, "no such folder"),
        ("report --format json --callers read", 2, "--through"),
        ("report --format perfetto --weight live", 2, "--format firefox"),
        ("report -o ./perf.data", 2, "perf.data"),
        ("report -i missing.data -o out.txt", 1, "missing.data"),
        ("report --callers ars -o out.txt", 1, "try parse"),
        ("report --format folded --weight wall -o out.txt", 1, "record --off-cpu"),
        ("diff perf.data missing.data -o out.txt", 1, "missing.data"),
    ];
    for (args, status, words) in cases {
        let done = testkit::finish(&mut perfuse(args));
        assert!(done.status.code() == Some(status) && done.stderr.contains(words), "{args}: {done:?}");
    }
    assert_eq!(fs::read_to_string("out.txt").unwrap(), "earlier");
    assert_eq!(fs::read("perf.data").unwrap(), recording);
}

#[testkit::test]
fn a_closed_pipe_ends_quietly() {
    made::example();
    for format in ["table", "json", "csv", "folded", "svg", "html", "pprof", "firefox", "perfetto"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let done = testkit::run(perfuse(&format!("report --format {format}")).stdout(Stdio::from(writer)));
        assert!(!done.stderr.contains("perfuse:"), "{format}: {}", done.stderr);
    }
}

#[testkit::test]
fn no_children_gives_the_same_self_costs_without_totals() {
    fs::write("perf.data", include_bytes!("version-1.data")).unwrap();
    let table = |flags: &str| testkit::run(&mut perfuse(&format!("report {flags}"))).stdout;
    let rows = |text: &str| -> Vec<Vec<String>> {
        let words = text.lines().map(|line| line.split_whitespace().map(String::from).collect::<Vec<_>>());
        let mut rows: Vec<_> = words.filter(|words| words.first().is_some_and(|first| first.ends_with('%'))).collect();
        rows.sort();
        rows
    };
    let mut expected = rows(&table(""));
    expected.retain(|row| row[2] != "0" && row[2] != "-");
    expected.iter_mut().for_each(|row| _ = row.remove(1));
    expected.sort();
    let flat = table("--no-children");
    assert!(!expected.is_empty() && !flat.contains("Total") && !flat.contains("stacks:"), "{flat}");
    assert_eq!(rows(&flat), expected);
    assert_eq!(table("--no-children -g"), table("-g"));
}

#[testkit::test(Native)]
fn a_graph_that_is_larger_than_memory_is_written_as_it_is_drawn() {
    // Each function lists all below it, which makes 24 million lines.
    let names: Vec<_> = (0..7000).map(|number| format!("function{number}")).collect();
    Made::new().stack(&names.iter().map(String::as_str).collect::<Vec<_>>(), 1).write("perf.data");
    let mut command = perfuse("report -g --limit 1");
    testkit::limited(&mut command, libc::RLIMIT_DATA as i32, 256 << 20);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut start = [0; 1000];
    std::io::Read::read_exact(&mut child.stdout.take().unwrap(), &mut start).unwrap();
    let start = String::from_utf8_lossy(&start);
    assert!(start.starts_with("cpu-clock: 1 sample") && start.contains("\n\nCallees, as shares of"), "{start}");
    assert!(child.wait().unwrap().success());
}
