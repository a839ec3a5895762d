//! `stat` and `bench`.

use super::*;
use testkit::Machine::*;
use testkit::assert_near;

/// The faults that starting a program takes, at most.
const START: f64 = 200.0;

fn stat(user: User, args: &str) -> Value {
    user.json(&format!("stat --format json -o - {args}"))["counters"].take()
}

#[track_caller]
fn assert_counts(counters: &Value, event: &str, faults: f64) {
    let counter = only(counters, "event", event);
    assert_near(event, number(&counter["value"]), faults + START / 2.0, START / 2.0);
}

#[testkit::test(MockPmu)]
fn stat_counts_what_the_machine_has_and_names_what_it_lacks() {
    on_each(&[HybridIntel, Amd, Apple, CountingVm, ManyCpus], |machine, user| {
        let counters = stat(user, "-- ./faults pages 5000");
        for event in ["page-faults", "cycles", "instructions"] {
            assert_counts(&counters, event, 5000.0);
        }
        if [Apple, CountingVm].contains(&machine) {
            assert_eq!(only(&counters, "event", "branches")["status"], "unavailable");
        } else {
            assert_counts(&counters, "branches", 5000.0);
        }
    });
}

#[testkit::test(MockPmu)]
fn the_counts_of_two_types_of_core_add_up_unscaled() {
    on_each(&[HybridIntel, Apple], |_, user| {
        let counters = stat(user, "-e cycles:u,{instructions:u,faults:u} -- ./faults cores");
        for event in ["cycles:u", "instructions:u", "faults:u"] {
            assert_counts(&counters, event, 100_000.0);
            assert_eq!(only(&counters, "event", event)["status"], "exact", "{counters}");
        }
    });
}

#[testkit::test(MockPmu)]
fn topdown_events_count_under_a_leader_that_nobody_named() {
    on_each(&[HybridIntel], |_, user| {
        for events in ["topdown-retiring,topdown-be-bound", "{topdown-be-bound,topdown-retiring,slots}"] {
            let counters = stat(user, &format!("-e {events} -- ./faults cores"));
            assert_counts(&counters, "topdown-retiring", 100_000.0);
            assert_counts(&counters, "topdown-be-bound", 100_000.0);
            // Only the big cores have it.
            assert_counts(&counters, "slots", 95_000.0);
        }
    });
}

#[testkit::test(MockPmu)]
fn cycles_that_never_count_are_no_exact_zero() {
    on_each(&[SilentVm], |_, user| {
        let counters = stat(user, "-e cycles:u,instructions:u,faults:u -- ./faults pages 5000");
        assert_counts(&counters, "faults:u", 5000.0);
        for event in ["cycles:u", "instructions:u"] {
            assert_eq!(only(&counters, "event", event)["value"], Value::Null, "{counters}");
        }
    });
}

#[testkit::test(MockPmu)]
fn bench_compares_instructions_where_they_count() {
    on_each(&[HybridIntel, Amd, Apple, CountingVm, SilentVm], |machine, user| {
        let mut bench = user.perfuse("bench --runs 3 --warmup 0 --format json -o -");
        let results = json(&testkit::run(bench.args(["./faults pages 2000", "./faults pages 4000"])).stdout);
        for (result, faults) in list(&results["results"]).iter().zip([2000.0, 4000.0]) {
            let instructions = &result["metrics"]["instructions"]["mean"];
            if machine == SilentVm {
                assert_eq!(*instructions, Value::Null, "{result}");
            } else {
                assert_near("instructions", number(instructions), faults + START / 2.0, START / 2.0);
            }
        }
        assert_eq!(list(&results["results"]).len(), 2);
    });
}
