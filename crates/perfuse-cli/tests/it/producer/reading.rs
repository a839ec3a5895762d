//! A trace, as trace_processor and Perfetto's decoder see it.

use crate::common::json;
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

fn tool(name: &str) -> Command {
    Command::new(testkit::which(name).expect("installed with traced"))
}

/// The rows of each query.
pub(super) fn query<const N: usize>(file: &Path, queries: [&str; N]) -> [Vec<Value>; N] {
    let output = testkit::run(tool("perfetto-query").arg(file).args(queries)).stdout;
    let results: Vec<_> = output.lines().map(|line| json(line).as_array().unwrap().clone()).collect();
    results.try_into().unwrap()
}

/// The packets, by Perfetto's own message types.
pub(super) fn decode(file: &Path) -> Vec<Value> {
    testkit::run(tool("perfetto-proto").arg("trace").stdin(File::open(file).unwrap()))
        .stdout
        .lines()
        .map(json)
        .collect()
}

/// The binary form of a config, which may use fields that are newer than the consumer.
pub(super) fn encode(config: &str) -> Vec<u8> {
    std::fs::write("config.pbtxt", config).unwrap();
    let output = tool("perfetto-proto").arg("config").stdin(File::open("config.pbtxt").unwrap()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// The decoder writes 64-bit numbers as strings.
#[track_caller]
pub(super) fn number(value: &Value) -> u64 {
    value.as_u64().or_else(|| value.as_str()?.parse().ok()).unwrap_or_else(|| panic!("{value} is no number"))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// Samples that are alike.
#[derive(Debug)]
pub(super) struct Samples {
    pub(super) count: u64,
    /// The name of the timebase.
    pub(super) stream: String,
    pub(super) pid: u64,
    pub(super) process: String,
    pub(super) thread: String,
    pub(super) cpu: u64,
    /// Outermost first.
    pub(super) frames: Vec<String>,
    pub(super) error: String,
}

impl Samples {
    pub(super) fn has_frame(&self, name: &str) -> bool {
        self.frames.iter().any(|frame| frame.contains(name))
    }
}

#[derive(Debug)]
pub(super) struct Trace {
    pub(super) file: PathBuf,
    pub(super) samples: Vec<Samples>,
    /// By name: the last values on all CPUs, added up.
    pub(super) counters: BTreeMap<String, u64>,
    /// The errors and losses in the table `stats`.
    pub(super) problems: BTreeMap<String, u64>,
    pub(super) notes: Vec<String>,
    /// The last totals of all streams, added up.
    pub(super) totals: BTreeMap<String, u64>,
}

const SAMPLES: &str = "
    with recursive stack(id, frames) as (
        select c.id, ifnull(f.name, '') from stack_profile_callsite c join stack_profile_frame f on f.id = c.frame_id
        where parent_id is null
        union all
        select c.id, frames || char(10) || ifnull(f.name, '') from stack
        join stack_profile_callsite c on c.parent_id = stack.id join stack_profile_frame f on f.id = c.frame_id)
    select count(*), (select name from perf_counter_track t where t.perf_session_id = s.perf_session_id and is_timebase),
        ifnull(pid, 0), process.cmdline, thread.name, cpu, frames, unwind_error
    from perf_sample s join thread using (utid) left join process using (upid) left join stack on stack.id = callsite_id
    group by 2, 3, 4, 5, 6, 7, 8";
const COUNTERS: &str = "
    select name, cast(sum(last) as int) from (
        select name, value as last, max(counter.id) from counter join perf_counter_track t on t.id = track_id group by t.id)
    group by name";
const PROBLEMS: &str = "
    select name, sum(value) from stats where value != 0 and (severity != 'info' or name = 'tokenizer_skipped_packets')
    group by name";
const NOTES: &str = "select name from slice where category = 'perfuse.note' order by ts";
const TOTALS: &str = "
    select substr(key, 7), sum(int_value) from args join (
        select arg_set_id, max(id) from slice where category = 'perfuse.totals' group by track_id) using (arg_set_id)
    where int_value is not null group by key";

impl Trace {
    pub(super) fn read(file: PathBuf) -> Self {
        let [samples, counters, problems, notes, totals] = query(&file, [SAMPLES, COUNTERS, PROBLEMS, NOTES, TOTALS]);
        let map = |rows: Vec<Value>| rows.iter().map(|row| (text(&row[0]), number(&row[1]))).collect();
        let samples = samples.iter().map(|row| Samples {
            count: number(&row[0]),
            stream: text(&row[1]),
            pid: number(&row[2]),
            process: text(&row[3]),
            thread: text(&row[4]),
            cpu: number(&row[5]),
            frames: row[6].as_str().map_or(Vec::new(), |frames| frames.split('\n').map(String::from).collect()),
            error: text(&row[7]),
        });
        let notes = notes.iter().map(|row| text(&row[0])).collect();
        Self {
            samples: samples.collect(),
            counters: map(counters),
            problems: map(problems),
            notes,
            totals: map(totals),
            file,
        }
    }

    pub(super) fn count(&self, which: impl Fn(&Samples) -> bool) -> u64 {
        self.samples.iter().filter(|samples| which(samples)).map(|samples| samples.count).sum()
    }

    pub(super) fn with_frame(&self, name: &str) -> u64 {
        self.count(|samples| samples.has_frame(name))
    }

    /// No import errors, no loss, and every sample that the producer counts is there.
    #[track_caller]
    pub(super) fn assert_clean(&self) {
        assert!(self.problems.is_empty(), "{:?} {:?}", self.problems, self.notes);
        assert_eq!(self.count(|_| true), self.totals["written"], "{:?}", self.totals);
    }

    #[track_caller]
    pub(super) fn assert_note(&self, part: &str) {
        assert!(self.notes.iter().any(|note| note.contains(part)), "no `{part}` in {:#?}", self.notes);
    }

    /// Checks the shares of the program `split` in one stream.
    #[track_caller]
    pub(super) fn assert_split(&self, stream: &str) {
        let within = |name| self.count(|samples| samples.stream == stream && samples.has_frame(name)) as f64;
        let all = self.count(|samples| samples.stream == stream) as f64;
        for (name, share) in [("sixty", 60.0), ("thirty", 30.0), ("ten", 10.0)] {
            let part =
                self.count(|samples| samples.stream == stream && samples.frames.iter().any(|frame| frame == name));
            testkit::assert_near(name, 100.0 * part as f64 / all, share, 3.0);
        }
        assert!(within("rounds") > 0.97 * all, "{self:#?}");
    }
}
