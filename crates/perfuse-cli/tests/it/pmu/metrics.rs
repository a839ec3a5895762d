//! `stat -M` and `--topdown`, on counts whose proportions are known.

use super::*;
use testkit::Machine::*;
use testkit::assert_near;

const SHARES: [&str; 4] = ["retiring", "bad_speculation", "frontend_bound", "backend_bound"];

fn stat(user: User, flags: &str, weights: &str) -> Value {
    let mut command = user.perfuse(&format!("stat --format json -o - {flags} -- ./faults cores"));
    json(&testkit::run(command.env("MOCK_PMU_WEIGHTS", weights)).stdout)
}

fn x86(vendor: &str, family: u32, model: u32) {
    let text = format!("processor: 0\nvendor_id: {vendor}\ncpu family: {family}\nmodel: {model}\nmodel name: Mock 9\n");
    Machine::cover("/proc/cpuinfo", &text);
}

fn arm(part: u32, revision: u32) {
    let text = format!(
        "processor: 0\nCPU implementer: 0x41\nCPU variant: 0x0\nCPU part: {part:#x}\nCPU revision: {revision}\n"
    );
    Machine::cover("/proc/cpuinfo", &text);
}

#[track_caller]
fn assert_shares(result: &Value, pmu: &str, expected: [f64; 4]) {
    let own: Value = list(&result["metrics"]).iter().filter(|metric| metric["pmu"] == pmu).cloned().collect();
    for (name, expected) in SHARES.into_iter().zip(expected) {
        assert_near(name, number(&only(&own, "name", name)["value"]), expected, 0.01);
    }
    assert!(!result["doubts"].to_string().contains("shares_inconsistent"), "{result}");
}

#[testkit::test(MockPmu)]
fn a_named_metric_opens_its_events_and_agrees_with_the_ratio_beside_them() {
    on_each(&[Amd, HybridIntel], |_, user| {
        let result = stat(user, "-M insn_per_cycle,cpi,branch_miss_rate,per_fault=faults/cycles", "0=4 1=6 4=50 5=2");
        for (name, value) in
            [("insn_per_cycle", 1.5), ("cpi", 4.0 / 6.0), ("branch_miss_rate", 4.0), ("per_fault", 0.25)]
        {
            assert_near(name, number(&only(&result["metrics"], "name", name)["value"]), value, 1e-3);
        }
        assert_near(
            "beside",
            number(&only(&result["counters"], "event", "instructions")["metric"]["value"]),
            1.5,
            1e-3,
        );
    });
}

#[testkit::test(MockPmu)]
fn topdown_on_intel_has_shares_for_each_type_of_core() {
    on_each(&[HybridIntel], |_, user| {
        let weights = "400=100 8000=40 8100=10 8200=20 8300=30 10ad=2 100d=4 104010d=1 3c=20 c2=50 73=99 71=15 74=25";
        x86("GenuineIntel", 6, 0x97);
        let result = stat(user, "--topdown", weights);
        assert_shares(&result, "cpu_core", [40.0, 12.0, 18.0, 30.0]);
        assert_shares(&result, "cpu_atom", [50.0, 10.0, 15.0, 25.0]);
        x86("GenuineIntel", 6, 0x6a);
        assert_shares(&stat(user, "--topdown", weights), "cpu_core", [40.0, 9.0, 16.0, 35.0]);
    });
}

#[testkit::test(MockPmu, File("/sys/devices/system/cpu/smt/active"))]
fn topdown_on_older_intel_knows_what_a_sibling_takes() {
    on_each(&[Skylake], |_, user| {
        let weights = "0=50 3c=50 23c=1 13c=4 10e=50 2c2=40 19c=25 10d=5";
        x86("GenuineIntel", 6, 0x55);
        Machine::cover("/sys/devices/system/cpu/smt/active", "0\n");
        assert_shares(&stat(user, "--topdown", weights), "cpu", [20.0, 15.0, 12.5, 52.5]);
        Machine::cover("/sys/devices/system/cpu/smt/active", "1\n");
        assert_shares(&stat(user, "--topdown", weights), "cpu", [32.0, 24.0, 20.0, 24.0]);
    });
}

#[testkit::test(MockPmu)]
fn topdown_on_amd_doubts_shares_that_make_no_whole() {
    on_each(&[Amd], |_, user| {
        let weights = "76=100 c1=240 7aa=300 1000001a0=120 100001ea0=150 1000060a0=30";
        x86("AuthenticAMD", 25, 0x11);
        let result = stat(user, "--topdown", weights);
        assert_shares(&result, "cpu", [40.0, 10.0, 20.0, 25.0]);
        assert_near("SMT", number(&only(&result["metrics"], "name", "smt_contention")["value"]), 5.0, 0.01);
        assert!(!stat(user, "-M tma_retiring", weights).to_string().contains("shares_inconsistent"));

        x86("AuthenticAMD", 26, 2);
        let result = stat(user, "-M PipelineL1", weights);
        assert!(only(&result["doubts"], "code", "shares_inconsistent")["message"].to_string().contains("75.0%"));

        x86("AuthenticAMD", 25, 1);
        let refused = testkit::finish(&mut user.perfuse("stat --topdown touch ran"));
        assert!(refused.status.code() == Some(125) && refused.stderr.contains("Mock 9"), "{refused:?}");
        assert!(!fs::exists("ran").unwrap());
    });
}

#[testkit::test(MockPmu)]
fn topdown_on_neoverse_follows_each_core() {
    on_each(&[Neoverse], |_, user| {
        for (part, revision, stalls, expected) in [
            (0xd40, 0, "3f=400 3e=160 3d=240", [40.0, 14.0, 16.0, 30.0]),
            (0xd4f, 0, "3f=400 3e=160 3d=240", [40.0, 14.0, 19.0, 27.0]),
            (0xd49, 3, "3f=250 3e=100 3d=150", [40.0, 14.0, 19.0, 27.0]),
            (0xd49, 0, "3f=350 3e=200 3d=150", [40.0, 14.0, 19.0, 27.0]),
            (0xd84, 0, "3f=500 3e=200 3d=300", [40.0, 12.0, 18.0, 30.0]),
        ] {
            arm(part, revision);
            assert_shares(
                &stat(user, "--topdown", &format!("11=100 3a=8 3b=10 10=1 8162=2 {stalls}")),
                "cpu",
                expected,
            );
        }
    });
}
