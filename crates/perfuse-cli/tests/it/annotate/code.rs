//! Instructions, against perf and objdump.

use super::*;
use crate::common::report;
use crate::report::made::{self, Made};
use perfuse_records::{CpuMode, Mmap, Record, SampleBuilder};
use std::collections::BTreeMap;

fn address(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim().split_once(':')?.0, 16).ok()
}

/// The samples of each instruction of `loops`.
fn perfs_samples() -> BTreeMap<u64, u64> {
    let listing = sh("perf annotate --stdio --no-source --show-nr-samples -s loops");
    let instruction = |line: &str| {
        let (samples, rest) = line.split_once(':')?;
        Some((address(rest)?, samples.trim().parse().ok()?))
    };
    listing.lines().filter_map(instruction).collect()
}

#[testkit::test(Tool("cc"), Tool("perf"), Tool("objdump"), Arch(DISASSEMBLED), Native)]
fn each_instruction_has_the_samples_that_perf_gives_it() {
    for (flags, recorder) in
        [("-pie", "perf record -N --no-bpf-event"), ("-no-pie", &format!("{} record", crate::common::PERFUSE))]
    {
        build_loops(flags);
        // More samples than it takes for a report to merge the addresses of a function.
        sh(&format!("{recorder} -e cpu-clock:u -F 20000 -o perf.data -- ./loops 700"));
        let function = &annotate("loops")["functions"][0];
        let sampled = |instruction: &Value| (number(&instruction["address"]), number(&instruction["samples"]));
        let ours: BTreeMap<_, _> = items(&function["instructions"]).iter().map(sampled).collect();
        assert_eq!(ours, perfs_samples());
        assert_eq!(ours.values().sum::<u64>(), number(&report("")["rows"][0]["samples"]));
        assert_quoted(function, LOOPS_C);
    }
}

#[testkit::test(Tool("cc"), Arch(DISASSEMBLED), Native)]
fn jumps_calls_and_inlined_code_are_marked() {
    build_loops("");
    record("./loops 200");
    let hottest = annotate("");
    let loops = &hottest["functions"][0];
    assert_eq!((&loops["symbol"], &loops["dso"]), (&"loops".into(), &"loops".into()));
    let instructions = items(&loops["instructions"]);
    let targets: Vec<_> = instructions.iter().filter_map(|instruction| instruction.get("target")).collect();
    assert!(targets.len() >= 2, "{loops}");
    for instruction in instructions {
        assert_eq!(instruction["is_target"] == true, targets.contains(&&instruction["address"]), "{instruction}");
    }
    let in_step = |instruction: &&Value| instruction["inlined"][0]["symbol"] == "step";
    let inlined: Vec<_> = instructions.iter().filter(in_step).map(|instruction| &instruction["address"]).collect();
    let step = &annotate("step")["functions"][0];
    assert!(!inlined.is_empty() && step["inlined"] == true, "{step}");
    assert_eq!(items(&step["instructions"]).iter().map(|it| &it["address"]).collect::<Vec<_>>(), inlined);
    assert_eq!(line(step, LOOPS_C, "x * x + i")["samples"], step["samples"]);

    let main = &annotate("main")["functions"][0];
    let call_of = |name| items(&main["instructions"]).iter().find(|it| it["callee"] == name).expect(name);
    assert_eq!(call_of("loops")["total_samples"], loops["total_samples"]);
    assert!(number(&line(main, LOOPS_C, "the call")["total_samples"]) >= number(&loops["total_samples"]));
    assert!(call_of("clock@plt")["text"].as_str().unwrap().ends_with(" <clock@plt>"));

    // Charged to the user's code, the inlined function is one of its own.
    let charged = &annotate("--own step")["functions"][0];
    assert_eq!(items(&charged["instructions"]).iter().map(|it| &it["address"]).collect::<Vec<_>>(), inlined);
    assert_eq!(charged["samples"], step["total_samples"]);

    let shown = text("loops");
    let is_side_by_side = |row: &str| {
        row.split_once('│').is_some_and(|(left, right)| left.contains("three quarters") && !right.is_empty())
    };
    assert!(shown.lines().any(is_side_by_side), "{shown}");
    assert!(["[inlined step]", "↑", "→"].iter().all(|mark| shown.contains(mark)), "{shown}");
}

#[testkit::test]
fn a_recursive_function_counts_each_sample_once() {
    made::example();
    let parse = &annotate("parse")["functions"][0];
    assert_eq!((number(&parse["samples"]), number(&parse["total_samples"])), (10, 70));
    let document = annotate("--limit 2");
    let symbols: Vec<_> = items(&document["functions"]).iter().map(|function| &function["symbol"]).collect();
    assert_eq!(symbols, ["read", "parse"]);
    // Nothing gives away where the kernel is.
    let sampled = &document["functions"][0]["instructions"][0];
    assert_eq!((&sampled["address"], &sampled["text"], &sampled["samples"]), (&0x10.into(), &Value::Null, &80.into()));
    assert!(doubt(&document, "no_machine_code").is_some(), "{document}");
}

/// Assembles a library, and writes a recording with as many samples at each offset in `work` as are given.
fn assemble(target: &str, code: &str, samples: &[(u64, usize)]) {
    let function = |name: &str, code: &str| format!(".type {name},%function\n{name}:\n{code}\n.size {name},.-{name}\n");
    fs::write("lib.s", function("work", code) + &function("helper", "ret")).unwrap();
    sh(&format!("clang-19 --target={target}-linux-gnu -c lib.s"));
    // Offsets in the file are then addresses.
    let layout = "-z separate-loadable-segments -z max-page-size=4096";
    sh(&format!("$(rustc --print target-libdir)/../bin/rust-lld -flavor gnu -shared {layout} lib.o -o lib.so"));
    let path = fs::canonicalize("lib.so").unwrap();
    let mut made = Made::new();
    made.add(Record::Mmap(Mmap::new(10, 0x10000, 0x4000, path.as_os_str().as_encoded_bytes())));
    for &(offset, count) in samples {
        let chain = [perfuse_sys::PERF_CONTEXT_USER, 0x11000 + offset];
        (0..count)
            .for_each(|_| made.sample(SampleBuilder::new().cpu_mode(CpuMode::User).ip(chain[1]).callchain(&chain)));
    }
    made.write("perf.data");
}

fn listing(document: &Value) -> Vec<String> {
    let row = |it: &Value| format!("{} {:x} {}", it["samples"], number(&it["address"]), it["text"].as_str().unwrap());
    items(&document["functions"][0]["instructions"]).iter().map(row).collect()
}

#[testkit::test(Tool("clang-19"), Tool("rustc"), Arch(&["x86_64"]))]
fn aarch64_is_disassembled_on_any_machine() {
    let code = "mov x1, #3\n1: madd x0, x0, x0, x1\nsubs x1, x1, #1\nb.ne 1b\nbl helper\nadrp x2, helper\n.inst 0xffffffff\nb helper";
    assemble("aarch64", code, &[(4, 3), (12, 1)]);
    let document = annotate("work");
    let expected = [
        "0 1000 mov x1, #0x3",
        "3 1004 madd x0, x0, x0, x1",
        "0 1008 subs x1, x1, #0x1",
        "1 100c b.ne 1004",
        "0 1010 bl 1020 <helper>",
        "0 1014 adrp x2, 1000",
        "0 1018 .inst 0xffffffff",
        "0 101c b 1020 <helper>",
    ];
    assert_eq!(listing(&document), expected);
    assert_eq!(document["functions"][0]["instructions"][3]["target"], 0x1004);
    assert!(doubt(&document, "no_lines").is_some() && doubt(&document, "undecoded_bytes").is_none(), "{document}");
}

#[testkit::test(Tool("clang-19"), Tool("rustc"), Arch(&["x86_64"]))]
fn what_cannot_be_disassembled_is_said() {
    assemble("x86_64", "imul %rax,%rax\n.byte 6\nret", &[(0, 2)]);
    let document = annotate("work");
    assert_eq!(listing(&document), ["2 1000 imul %rax,%rax", "0 1004 .byte 0x06", "0 1005 ret"]);
    assert!(doubt(&document, "undecoded_bytes").unwrap().contains("0x1004"));

    assemble("riscv64", "nop\nret", &[(0, 2)]);
    assert!(doubt(&annotate("work"), "no_machine_code").unwrap().contains("only x86 and AArch64"));
}

#[testkit::test(Tool("clang-19"), Tool("rustc"), Arch(&["x86_64"]))]
fn the_cold_parts_of_a_long_function_are_summed_up() {
    assemble("x86_64", ".rept 200\nnop\n.endr", &[(100, 5)]);
    let shown = text("work");
    assert_eq!(shown.matches("nop").count(), 7, "{shown}");
    assert!(shown.contains("… 97 instructions") && shown.contains("… 96 instructions"), "{shown}");
    assert_eq!(text("work --full").matches("nop").count(), 200);
}
