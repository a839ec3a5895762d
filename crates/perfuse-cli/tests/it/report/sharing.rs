//! What the files that are passed on do not hold.

use super::made::Made;
use super::{pprof, stdout};
use perfuse_records::{CpuMode, SampleBuilder};

/// Writes `perf.data`, with a named and an unnamed address of the kernel.
fn record(command: &str) {
    let mut made = Made::new();
    made.stack(&["schedule"], 1).sample(SampleBuilder::new().cpu_mode(CpuMode::Kernel).ip(0xffff_ffff_8123_4560));
    made.command(command).write("perf.data");
}

#[testkit::test]
fn arguments_are_left_out_unless_asked_for() {
    record("perfuse record -- ./app --password=hunter2");
    for format in ["svg", "html", "firefox", "perfetto"] {
        assert!(!stdout(&format!("report --format {format}")).contains("hunter2"), "{format}");
    }
    for format in ["svg", "html"] {
        assert!(stdout(&format!("report --format {format}")).contains("./app"), "{format}");
        assert!(stdout(&format!("report --format {format} --include arguments")).contains("./app --password=hunter2"));
    }
    record("perf record ./app -- hunter2");
    assert!(!stdout("report --format svg").contains("hunter2"));
}

#[testkit::test]
fn kernel_addresses_are_left_out_unless_asked_for() {
    record("perfuse record -- ./app");
    for format in ["svg", "html", "firefox"] {
        let shared = stdout(&format!("report --format {format}"));
        assert!(shared.contains("schedule") && !shared.contains("81234560"), "{format}");
        assert!(stdout(&format!("report --format {format} --include addresses")).contains("81234560"), "{format}");
    }
    assert!(!stdout("diff perf.data perf.data --format svg").contains("81234560"));
    assert!(stdout("report").contains("81234560"));
}

#[testkit::test(Tool("go"))]
fn pprof_has_no_kernel_address_unless_asked_for() {
    record("perfuse record -- ./app");
    stdout("report -o out.pprof");
    let shared = pprof(&["-raw"]);
    assert!(shared.contains("schedule") && !shared.contains("0xffff"), "{shared}");
    stdout("report -o out.pprof --include addresses");
    assert!(pprof(&["-raw"]).contains("0xffffffff81234560"));
}
