//! Samples of hardware events, whose periods the kernel keeps changing.

use super::*;
use testkit::Machine::*;
use testkit::{assert_near, finish};

/// Reads the weight of a function, callees included, from one format of the recording.
type Reader = fn(User, &str) -> f64;

fn in_json(user: User, function: &str) -> f64 {
    number(&only(&user.json("report --format json --sort symbol")["rows"], "symbol", function)["total_period"])
}

fn in_table(user: User, function: &str) -> f64 {
    let table = user.run("report --sort symbol").stdout;
    let row = table.lines().find(|row| row.split_whitespace().any(|word| word == function)).expect(&table);
    let shares = row.split_whitespace().filter_map(|word| word.strip_suffix('%')?.parse().ok());
    shares.fold(0.0, f64::max)
}

fn in_csv(user: User, function: &str) -> f64 {
    let text = user.run("report --format csv --sort symbol").stdout;
    let mut rows = text.lines().map(|row| row.split(',').collect::<Vec<_>>());
    let column = rows.next().unwrap().iter().position(|&name| name == "total_period").unwrap();
    rows.find(|row| row.contains(&function)).expect(&text)[column].parse().unwrap()
}

fn in_folded(user: User, function: &str) -> f64 {
    let text = user.run("report --format folded").stdout;
    let stacks = text.lines().map(|line| line.rsplit_once(' ').unwrap());
    let own = stacks.filter(|(stack, _)| stack.split(';').any(|frame| frame == function));
    own.map(|(_, weight)| weight.parse::<f64>().unwrap()).sum()
}

fn in_svg(user: User, function: &str) -> f64 {
    let svg = user.run("report --format svg").stdout;
    let share = |title: &str| title.split_once("%)")?.0.rsplit(' ').next()?.parse::<f64>().ok();
    svg.split(&format!("<title>{function} (")).skip(1).map(|title| share(title).expect(title)).sum()
}

/// By the sample type that the profile opens with.
fn in_pprof(user: User, function: &str) -> f64 {
    user.run("report -o out.pprof");
    let mut go = Command::new(testkit::which("go").unwrap());
    let top = testkit::run(go.args(["tool", "pprof", "-symbolize=none", "-top", "out.pprof"])).stdout;
    let row = top.lines().find(|row| row.ends_with(&format!(" {function}"))).expect(&top);
    row.split_whitespace().nth(4).unwrap().trim_end_matches('%').parse().unwrap()
}

fn in_firefox(user: User, function: &str) -> f64 {
    let profile = user.json("report --format firefox");
    let mut sum = 0.0;
    for thread in list(&profile["threads"]) {
        let at = |table: &str, column: &str, row: &Value| &thread[table][column][number(row) as usize];
        for (index, leaf) in list(&thread["samples"]["stack"]).iter().enumerate() {
            let mut stack = leaf;
            while !stack.is_null() {
                let name = at("funcTable", "name", at("frameTable", "func", at("stackTable", "frame", stack)));
                if thread["stringArray"][number(name) as usize] == function {
                    sum += thread["samples"]["weight"][index].as_f64().unwrap_or(1.0);
                }
                stack = at("stackTable", "prefix", stack);
            }
        }
    }
    sum
}

/// A trace has no weights, but a counter that each sample advances by its period.
fn in_perfetto(user: User, function: &str) -> f64 {
    user.run("report --format perfetto -o out.pftrace");
    let query = format!(
        "with steps as (select ts, value - lag(value, 1, 0) over (partition by track_id order by ts) as step
                        from counter join perf_counter_track track on track.id = track_id),
              own as (select distinct sample.id, sample.ts
                      from perf_sample sample join stack_profile_callsite site on site.id = sample.callsite_id
                      join stack_profile_frame frame on frame.id = site.frame_id
                      left join stack_profile_symbol symbol using (symbol_set_id)
                      where '{function}' in (frame.name, symbol.name) or 'fault' in (frame.name, symbol.name)
                          and '{function}' = (select name from stack_profile_frame where id =
                              (select frame_id from stack_profile_callsite where id = site.parent_id)))
         select sum(step) from steps join own using (ts)"
    );
    let mut tool = Command::new(testkit::which("perfetto-query").unwrap());
    number(&json(&testkit::run(tool.args(["out.pftrace", &query])).stdout)[0][0])
}

const BUILT_IN: &[(&str, Reader)] = &[
    ("json", in_json),
    ("table", in_table),
    ("csv", in_csv),
    ("folded", in_folded),
    ("svg", in_svg),
    ("firefox", in_firefox),
];
const WITH_PEERS: &[(&str, Reader)] = &[("pprof", in_pprof), ("perfetto", in_perfetto)];

/// Checks the first function's percentage of the two, in each format.
fn assert_split(user: User, readers: &[(&str, Reader)], [first, second]: [&str; 2], percent: f64, margin: f64) {
    for (format, read) in readers {
        let weight = read(user, first);
        let share = 100.0 * weight / (weight + read(user, second));
        println!("{format}: {share:.1}%");
        assert_near(format, share, percent, margin);
    }
}

/// A new thread starts with short periods, so `brief` gets most of the samples. What it does after its last is in none.
fn assert_equal_work(user: User, readers: &[(&str, Reader)]) {
    user.run("record -e cycles -F 4000 -- ./faults threads");
    assert_split(user, readers, ["brief", "steady"], 50.0, 5.0);
}

#[testkit::test(MockPmu)]
fn equal_work_is_equal_in_every_view() {
    on_each(&[Amd], |_, user| {
        assert_equal_work(user, BUILT_IN);
        assert_near("cycles", in_json(user, "steady"), 160_000.0, 8000.0);
    });
}

#[testkit::test(MockPmu, Tool("go"), Tool("perfetto-query"))]
fn equal_work_is_equal_in_other_tools() {
    on_each(&[Amd], |_, user| assert_equal_work(user, WITH_PEERS));
}

fn assert_one_event(user: User, readers: &[(&str, Reader)]) {
    user.run("record -e cycles -F 4000 -- ./faults cores");
    assert_eq!(event_names(&user.json("report --format json")), ["cycles"]);
    assert_split(user, readers, ["on_big_core", "on_small_core"], 95.0, 1.5);
}

#[testkit::test(MockPmu)]
fn two_types_of_core_are_one_event() {
    on_each(&[HybridIntel, Apple], |_, user| assert_one_event(user, BUILT_IN));
}

#[testkit::test(MockPmu, Tool("go"), Tool("perfetto-query"))]
fn two_types_of_core_are_one_event_in_other_tools() {
    on_each(&[HybridIntel], |_, user| assert_one_event(user, WITH_PEERS));
}

#[testkit::test(MockPmu)]
fn no_time_is_derived_from_cycles() {
    on_each(&[Amd], |_, user| {
        user.run("record -e cycles --off-cpu -- ./faults naps");
        let wall = finish(&mut user.perfuse("report --format folded --weight wall"));
        assert!(!wall.status.success() && wall.stderr.contains("cpu-clock"), "{wall:?}");
    });
}

#[testkit::test(MockPmu, TimeShares)]
fn wall_time_is_the_length_of_the_run() {
    on_each(&[HybridIntel], |_, user| {
        let micros: f64 = user.run("record --off-cpu -- ./faults naps").stdout.trim().parse().unwrap();
        let stacks = crate::common::folded("--weight wall");
        let wall: u64 = stacks.iter().map(|(_, weight)| weight).sum();
        assert_near("microseconds", wall as f64, micros, micros * 0.15);
    });
}

#[testkit::test(MockPmu)]
fn precise_cycles_open_wherever_the_driver_allows() {
    on_each(&[HybridIntel, Amd, Apple], |machine, user| {
        let done = finish(&mut user.perfuse("record -e cycles:p -F 4000 -- ./faults cores"));
        if machine == Amd && user == User::Ordinary {
            // IBS cannot leave kernel mode out.
            assert!(!done.status.success() && done.stderr.contains("perf_event_paranoid"), "{done:?}");
        } else {
            assert!(done.status.success(), "{done:?}");
            assert_near("cycles", in_json(user, "on_big_core"), 95_000.0, 5000.0);
        }
    });
}

#[testkit::test(MockPmu)]
fn what_cannot_be_sampled_is_refused_with_the_cause() {
    on_each(&[HybridIntel, CountingVm], |machine, user| {
        let event = if machine == HybridIntel { "topdown-retiring" } else { "cycles" };
        let done = finish(&mut user.perfuse(&format!("record -e {event} -- ./faults pages 50")));
        assert!(done.status.code() == Some(125) && done.stderr.contains(event), "{done:?}");
        assert!(done.stderr.contains("sampl") && !fs::exists("perf.data").unwrap(), "{done:?}");
    });
}

#[testkit::test(MockPmu)]
fn cycles_that_never_come_are_not_blamed_on_the_program() {
    on_each(&[SilentVm], |_, user| {
        let said = user.run("record -e cycles -- ./split 0.2").stderr;
        assert!(said.contains("no samples") && said.contains("cpu-clock") && !said.contains("briefly"), "{said}");
    });
}
