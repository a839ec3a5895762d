//! Stacks reach their root through every kind of frame.
#![allow(unsafe_code)] // A workload installs a signal handler.

use super::{CHAIN, INLINED, Stacks, UNWOUND, cc, has, is_whole, perf_record, record, recorder, sh};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

const CORNERS: &str = include_str!("programs/corners.c");

#[testkit::test(Tool("cc"), Arch(UNWOUND))]
fn every_way_of_linking_unwinds() {
    for flags in [&["-fomit-frame-pointer"][..], &["-fno-pie", "-no-pie"], &["-static"]] {
        cc("chain", CHAIN, flags);
        let stacks = record("./chain");
        stacks.assert_path(INLINED);
        assert_eq!(stacks.count(|frames| has(frames, "hot") && frames[0] != "_start"), 0, "{flags:?}: {stacks:#?}");
    }
}

#[testkit::test(Tool("cc"), Tool("readelf"), Tool("objcopy"), Arch(UNWOUND))]
fn debug_frame_alone_is_enough_even_compressed_in_another_file() {
    cc("chain", CHAIN, &["-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fomit-frame-pointer"]);
    assert!(sh("readelf -S chain").contains(".debug_frame"));
    record("./chain").assert_path(INLINED);
    sh("objcopy --only-keep-debug --compress-debug-sections chain chain.debug
        objcopy --strip-all --add-gnu-debuglink=chain.debug chain");
    record("./chain").assert_path(INLINED);
}

#[testkit::test(Tool("cc"), Arch(UNWOUND))]
fn a_chain_of_frame_pointers_that_ends_in_the_c_librarys_start_up_is_whole() {
    cc("chain", CHAIN, &["-fno-omit-frame-pointer"]);
    testkit::run(&mut crate::common::perfuse("record -e cpu-clock:u --call-graph fp ./chain"));
    let stacks = Stacks::read("");
    let through_main = stacks.count(|frames| has(frames, "main") && has(frames, "hot"));
    assert!(through_main >= 20, "{stacks:#?}");
    assert_eq!(stacks.count(|frames| has(frames, "main") && has(frames, "hot") && is_whole(frames)), through_main);
}

/// The kernel's chains have the true return addresses from Linux 6.11 on.
#[testkit::test(Uprobes, Linux(6, 11), Tool("cc"), Arch(&["x86_64"]))]
fn a_return_probe_does_not_cut_a_stack_with_frame_pointers() {
    let chain = cc("chain", CHAIN, &["-fno-omit-frame-pointer"]);
    let line = format!(
        "record -e cpu-clock:u -- {} stat -e uretprobe:{}:outer -- ./chain",
        env!("CARGO_BIN_EXE_perfuse"),
        chain.display()
    );
    testkit::run(&mut crate::common::perfuse(&line));
    Stacks::read("").assert_path(INLINED);
}

/// It needs no C library for 32-bit programs, and makes its system calls through the vDSO as they do.
#[testkit::test(Tool("cc"), Arch(&["x86_64"]))]
fn a_32_bit_program_is_unwound_by_its_tables_and_without() {
    for tables in ["-fasynchronous-unwind-tables", "-fno-asynchronous-unwind-tables"] {
        let flags = ["-m32", "-g0", "-nostdlib", "-static", "-fomit-frame-pointer", "-fno-stack-protector", tables];
        testkit::cc("narrow", include_str!("programs/narrow.c"), &flags);
        let stacks = record("./narrow");
        stacks.assert_path(&["_start", "begin", "outer", "hot"]);
        assert!(stacks.whole_share("ask_the_time") >= 99.0, "{stacks:#?}");
    }
}

#[testkit::test(Tool("cc"), Arch(UNWOUND))]
fn an_exec_wrapper_changes_nothing() {
    cc("chain", CHAIN, &[]);
    record("env env ./chain").assert_path(INLINED);
}

#[testkit::test(Tool("cc"), Tool("perf"), Arch(UNWOUND))]
fn perfs_dumps_are_unwound() {
    cc("chain", CHAIN, &[]);
    perf_record("env ./chain");
    Stacks::read("").assert_path(INLINED);
}

#[testkit::test(Tool("cc"), Arch(UNWOUND))]
fn a_signal_handler_leads_back_to_what_it_interrupted() {
    cc("corners", CORNERS, &["-fno-builtin"]);
    let stacks = record("./corners signal");
    stacks.assert_path(&["handler", "in_handler"]);
    assert_eq!(stacks.count(|frames| has(frames, "in_handler") && !has(frames, "main")), 0, "{stacks:#?}");
}

#[testkit::test(Tool("cc"), Arch(UNWOUND))]
fn a_realigned_stack_unwinds() {
    cc("corners", CORNERS, &["-fno-builtin"]);
    record("./corners realigned").assert_path(&["main", "realigned", "under_realigned"]);
}

#[testkit::test(Tool("cc"), Arch(UNWOUND))]
fn the_vdso_is_unwound_and_named() {
    cc("corners", CORNERS, &["-fno-builtin"]);
    let stacks = record("./corners vdso");
    let in_vdso = Stacks::read("--dsos [vdso]");
    assert!(in_vdso.whole_share("ask_the_time") >= 99.0, "{in_vdso:#?}");
    assert!(in_vdso.count(|frames| frames.last().unwrap().contains("clock_gettime")) > 0, "{in_vdso:#?}");
    stacks.assert_path(&["main", "ask_the_time"]);
}

#[testkit::test(Tool("cc"), Arch(&["x86_64"]))]
fn plt_stubs_are_unwound_and_named_with_or_without_tables() {
    for flags in [&["-fno-builtin"][..], &["-fno-builtin", "-Wl,--no-ld-generated-unwind-info,-z,ibtplt"]] {
        cc("corners", CORNERS, flags);
        let stacks = record("./corners plt");
        let is_stub = |frames: &[String]| frames.last().unwrap() == "labs@plt";
        let right = |frames: &[String]| {
            is_whole(frames) && frames.ends_with(&["main", "call_the_library", "labs@plt"].map(String::from))
        };
        assert!(stacks.count(is_stub) > 0 && stacks.count(right) == stacks.count(is_stub), "{flags:?}: {stacks:#?}");
    }
}

/// glibc has no table for the instruction that both threads return to.
#[testkit::test(Root, Tool("cc"), Arch(&["x86_64"]))]
fn the_making_of_a_thread_has_its_caller() {
    cc("corners", CORNERS, &["-fno-builtin"]);
    testkit::run(&mut crate::common::perfuse("record -e cpu-clock -F 3000 -- ./corners threads"));
    let stacks = Stacks::read("");
    assert!(stacks.whole_share("kernel_clone") >= 95.0, "{stacks:#?}");
}

static HANDLED: AtomicBool = AtomicBool::new(false);

#[inline(never)]
extern "C" fn burning_handler(_: i32) {
    testkit::spin(Duration::from_millis(600));
    HANDLED.store(true, Ordering::Relaxed);
}

#[inline(never)]
fn signalled_function() {
    // SAFETY: the handler only computes, asks the time and sets an atomic.
    unsafe {
        libc::signal(libc::SIGUSR1, burning_handler as extern "C" fn(i32) as libc::sighandler_t);
        libc::raise(libc::SIGUSR1);
    }
    assert!(HANDLED.load(Ordering::Relaxed));
}

#[testkit::workload]
fn stacks_signalled(_: &[String]) {
    signalled_function();
    std::thread::spawn(|| testkit::split(Duration::from_millis(400))).join().unwrap();
}

/// The C library keeps no frame pointer in its start-up code, and the kernel's chain cannot cross a signal frame to
/// the interrupted function: only the tables give these stacks.
#[testkit::test(Lab, Arch(UNWOUND))]
fn tables_lead_through_threads_and_signals_to_the_root() {
    testkit::run(&mut recorder(testkit::program("stacks_signalled")));
    let stacks = Stacks::read("--no-inline");
    assert!(stacks.whole_share("sixty") >= 99.0, "{stacks:#?}");
    assert!(stacks.whole_share("burning_handler") >= 99.0, "{stacks:#?}");
    let lost_its_way =
        |frames: &[String]| has(frames, "burning_handler") && is_whole(frames) && !has(frames, "signalled_function");
    assert_eq!(stacks.count(lost_its_way), 0, "{stacks:#?}");
}

#[testkit::test(Tool("cc"), Tool("perf"), Tool("taskset"), Native, TwoCpus, Arch(UNWOUND))]
fn dumps_give_the_same_stacks_on_one_cpu_and_on_several() {
    cc("chain", CHAIN, &[]);
    std::fs::write("many.sh", "for turn in 1 2 3 4 5; do ./chain & ./chain; wait; done").unwrap();
    super::perf_record("sh many.sh");
    let folded = |before: &str| sh(&format!("{before} {} report --format folded", env!("CARGO_BIN_EXE_perfuse")));
    assert_eq!(folded("taskset -c 0"), folded(""));
    let stacks = Stacks::read("");
    assert!(stacks.with("hot") > 1000, "{stacks:#?}");
    stacks.assert_path(INLINED);
}
