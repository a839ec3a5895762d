//! `record -o -`.

use super::{assert_refused, perf};
use crate::common::{PERFUSE, json, perfuse, report};
use perfuse_data::{Attachment, CommandLine, Event, Header, Origin, Recording, Writer};
use perfuse_records::ByteOrder;
use std::fs;
use std::process::{Command, Stdio};
use testkit::{Running, finish, run};

/// Records through a real pipe into the file `stream`, and returns standard error.
fn record(args: &str) -> String {
    let done = perfuse(&format!("record -o - {args}")).output().unwrap();
    assert!(done.status.success(), "{done:?}");
    fs::write("stream", done.stdout).unwrap();
    String::from_utf8(done.stderr).unwrap()
}

/// What a reader prints that gets `stream` through a pipe.
fn read_by(reader: &mut Command) -> String {
    let mut cat = Running::piped(Command::new("cat").arg("stream"));
    run(reader.stdin(cat.0.stdout.take().unwrap())).stdout
}

#[testkit::test(Tool("cc"))]
fn a_stream_has_names_and_notes_and_spares_the_programs_output() {
    testkit::cc("split", testkit::SPLIT_C, &[]);
    fs::write("run.sh", "echo from the program; exec ./split 0.1").unwrap();
    for flags in ["", "-z"] {
        fs::copy("split", "kept").unwrap();
        assert!(
            record(&format!("{flags} -e cpu-clock -F 99999999 --call-graph none sh run.sh"))
                .contains("from the program\n")
        );
        fs::remove_file("split").unwrap();
        let report = json(&read_by(&mut perfuse("report --format json --no-inline -i -")));
        assert!(report["rows"].to_string().contains("\"sixty\""), "{report}");
        let notes = report["notes"].to_string();
        assert!(notes.contains("perf_event_max_sample_rate") && !notes.contains("not finished"), "{notes}");
        fs::rename("kept", "split").unwrap();
    }
    assert!(!fs::exists("perf.data").unwrap() && !fs::exists("-").unwrap());
}

#[testkit::test(Tool("cc"))]
fn a_stream_that_is_cut_says_so() {
    testkit::cc("split", testkit::SPLIT_C, &[]);
    record("-e cpu-clock ./split 0.2");
    let whole = fs::read("stream").unwrap();
    let last_annex = whole.windows(8).rposition(|bytes| bytes == b"PERFUSE|").unwrap() - 8;
    fs::write("cut", &whole[..last_annex]).unwrap();
    let cut = report("--no-inline -i cut");
    assert_eq!(cut["samples"], report("--no-inline -i stream")["samples"]);
    assert!(cut["doubts"].to_string().contains("\"unfinished\""), "{cut}");
}

fn write_stream(header: &Header) -> Vec<u8> {
    let writer = Writer::piped(fs::File::create("stream").unwrap(), header).unwrap();
    let size = writer.finish(header).unwrap();
    let bytes = fs::read("stream").unwrap();
    assert_eq!(bytes.len() as u64, size);
    bytes
}

#[testkit::test]
fn a_header_that_fits_no_record_comes_back_in_either_byte_order() {
    for order in [ByteOrder::Little, ByteOrder::Big] {
        let mut header = Header::default();
        header.byte_order = order;
        let attr = crate::report::made::attr(0);
        header.events = (1..=1000).map(|id| Event::new(format!("event {id}"), attr, vec![id])).collect();
        header.attachments.push(Attachment::new("large", testkit::Random(1).bytes(200_001)));
        write_stream(&header);
        let recording = Recording::open("stream").unwrap();
        let named = |header: &Header| Vec::from_iter(header.events.iter().map(|it| (it.name.clone(), it.ids.clone())));
        assert_eq!(named(recording.header()), named(&header));
        assert!(recording.header().attachments == header.attachments);
        assert_eq!(recording.header().origin, Origin::Finished);
    }
}

/// Streams and command lines that have been saved are read by these bytes.
#[testkit::test]
fn the_additions_to_a_stream_are_frozen() {
    let mut header = Header::default();
    header.byte_order = ByteOrder::Little;
    header.events.push(Event::new("ticks", crate::report::made::attr(0), vec![1]));
    let lines = [CommandLine::new(7, 8..9, "cc a.c")];
    header.set_command_lines(&lines);
    let ending: [&[u8]; 5] = [
        b"\x44\0\0\0\0\0\x70\0PERFUSE|\x02\0\0\0\x54\0\0\0",
        b"PERFUSE\0\x02\0\0\0\0\0\0\0\x01\0\0\0",
        b"\x10\0\0\0command lines\0\0\0\x24\0\0\0\0\0\0\0",
        b"\x01\0\0\0\x07\0\0\0\x08\0\0\0\0\0\0\0\x09\0\0\0\0\0\0\0\x08\0\0\0cc a.c\0\0",
        &[0; 4],
    ];
    let ending = ending.concat();
    let bytes = write_stream(&header);
    assert_eq!(bytes[bytes.len() - ending.len()..], ending);
    assert_eq!(Recording::open("stream").unwrap().header().command_lines(), lines);
}

fn perf_reads_the_same(perf_program: &str) {
    testkit::cc("split", testkit::SPLIT_C, &[]);
    for flags in ["", "-z"] {
        record(&format!("{flags} --call-graph none -e cpu-clock:u,page-faults:u ./split 0.1"));
        let perf = |args: &str| {
            let mut command = Command::new(testkit::which(perf_program).unwrap());
            read_by(command.args(args.split(' ')).env("DEBUGINFOD_URLS", "").env("PERF_CONFIG", "/dev/null"))
        };
        let words = |text: String| text.split_whitespace().map(String::from).collect::<Vec<_>>();
        let script = "script -i - -F comm,tid,time,period,event";
        let ours = words(read_by(&mut perfuse(script)));
        assert!(ours.len() > 200);
        assert_eq!(ours, words(perf(script)));
        assert!(perf("report -i - --stdio --no-children -g none").contains("sixty"));
    }
}

#[testkit::test(Tool("cc"), Tool("perf"))]
fn perf_reads_a_stream() {
    perf_reads_the_same("perf");
}

#[testkit::test(Tool("cc"), Tool("perf-6.3"))]
fn another_version_of_perf_reads_a_stream() {
    perf_reads_the_same("perf-6.3");
}

#[testkit::test(Tool("perf"), Tracefs)]
fn a_stream_has_the_formats_of_tracepoints() {
    record("-e sched:sched_process_exec --call-graph none /bin/echo");
    for mut reader in [perf("script -i -"), perfuse("script -i -")] {
        let text = read_by(&mut reader);
        assert!(text.contains("sched:sched_process_exec: filename=/bin/echo pid="), "{text}");
    }
}

#[testkit::test]
fn a_reader_that_leaves_does_not_harm_the_program() {
    let script = "while [ ! -e stop ]; do :; done; touch ended";
    let mut recorder = perfuse("record -e cpu-clock -o - sh -c");
    let mut recorder =
        Running::start(recorder.arg(script).stdout(Stdio::piped()).stderr(fs::File::create("log").unwrap()));
    let mut stream = recorder.0.stdout.take().unwrap();
    std::io::Read::read_exact(&mut stream, &mut [0; 20_000]).unwrap();
    drop(stream);
    testkit::wait_until("it has noticed", || fs::read_to_string("log").unwrap().contains("the program runs on"));
    fs::write("stop", "").unwrap();
    assert_eq!(recorder.wait().code(), Some(125));
    assert!(fs::exists("ended").unwrap());
}

#[testkit::test]
fn a_recording_is_not_written_under_the_name_of_a_report() {
    assert_refused("profile -o page.html touch ran", "use --html page.html");
    assert_refused("profile -o graph.svg touch ran", "use --svg graph.svg");
    assert_refused("profile -o rows.json touch ran", "`perfuse report -o rows.json`");
    assert!(["ran", "page.html", "graph.svg", "rows.json"].iter().all(|name| !fs::exists(name).unwrap()));
}

#[testkit::test]
fn a_stream_that_nothing_could_read_is_refused() {
    assert_refused("record -o - --switch-output 1s touch ran", "one stream");
    assert_refused("profile -o - touch ran", "must name a file");
    let done = finish(Command::new("sh").args(["-c", "\"$0\" record -o - touch ran 2>&1", PERFUSE]));
    assert!(done.status.code() == Some(2) && done.stdout.contains("leave 2>&1 out"), "{done:?}");
    assert!(!fs::exists("ran").unwrap());
}
