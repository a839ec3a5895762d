//! Names for another machine's kernel, which was at another address.

use perfuse_records::{CpuMode, Mmap, Record};
use perfuse_stacks::{Search, Symbolizer, Tracker};
use std::fs;

const TEXT: u64 = 0xffff_ffff_9a00_0000;

/// The names at two offsets from `_stext`, with the current folder as the symfs, and the doubts.
fn names(build_id: &[u8]) -> ([Option<String>; 2], Vec<&'static str>) {
    let (mut tracker, mut symbolizer) = (Tracker::new(Search::recorded().symfs(".")), Symbolizer::new());
    tracker.expect_build_id(b"[kernel.kallsyms]", build_id);
    let mut mmap = Mmap::new(u32::MAX, TEXT, 1 << 20, b"[kernel.kallsyms]_stext");
    (mmap.offset, mmap.cpu_mode) = (TEXT, CpuMode::Kernel);
    tracker.observe(&Record::Mmap(mmap));
    let name = |offset| Some(symbolizer.resolve(&tracker, tracker.kernel().locate(TEXT + offset))?.name().to_string());
    ([0x41, 0x81].map(name), crate::codes(&symbolizer, &tracker))
}

fn assert_only_this_build_is_named() {
    assert_eq!(names(&[0xab, 0xcd, 0xef, 0x01]), ([Some("schedule".into()), None], Vec::new()));
    assert_eq!(names(&[0xab, 0xcd, 0xef, 0x02]), ([None, None], vec!["other_kernel"]));
}

#[testkit::test(Tool("cc"))]
fn from_its_vmlinux() {
    let code = r#"__asm__(".text\n .skip 0x40\n schedule: .skip 0x40\n .size schedule, 0x40\n .skip 0x40\n");"#;
    testkit::cc("vmlinux", code, &["-g0", "-nostdlib", "-static", "-Wl,--build-id=0xabcdef01,-e,0"]);
    assert_only_this_build_is_named();
}

#[testkit::test]
fn from_its_kallsyms_in_perfs_cache() {
    let text = "ffffffff81000000 T _stext\nffffffff81000040 T schedule\nffffffff81000080 T _etext\n";
    fs::create_dir_all(".debug/.build-id/ab/cdef01").unwrap();
    fs::write(".debug/.build-id/ab/cdef01/kallsyms", text).unwrap();
    assert_only_this_build_is_named();
}
