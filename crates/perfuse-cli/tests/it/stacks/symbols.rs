//! Names come from every kind of symbol table, and are never guessed.

use super::{CHAIN, INLINED, PLAIN, Stacks, UNWOUND, build_id, cc, notes, perf_record, record, sh};
use crate::common::{perfuse, report};
use std::fs;

const SPLIT_OFF: &str = "objcopy --only-keep-debug chain chain.debug; strip chain";

#[testkit::test(Tool("cc"), Tool("strip"), Arch(UNWOUND))]
fn a_stripped_function_is_a_file_and_an_offset_not_its_neighbour() {
    for strip in ["strip chain", "strip -N hot -N middle -g chain"] {
        cc("chain", CHAIN, &["-rdynamic"]);
        sh(strip);
        let stacks = record("./chain");
        let is_unnamed = |frame: &String| frame.contains("chain") && frame.contains("0x");
        let is_right = |f: &[String]| matches!(f, [.., outer, middle, hot] if outer == "outer" && is_unnamed(middle) && is_unnamed(hot));
        assert!(stacks.count(is_right) * 10 >= stacks.count(|_| true) * 8, "{strip}: {stacks:#?}");
    }
}

#[testkit::test(Tool("cc"), Arch(UNWOUND))]
fn the_hot_line_is_named() {
    cc("chain", CHAIN, &[]);
    record("./chain");
    let rows = report("--sort srcline")["rows"].clone();
    assert!(rows[0]["srcline"].as_str().unwrap().ends_with("chain.c:2"), "{rows:#}");
    Stacks::read("--no-inline").assert_path(PLAIN);
}

#[testkit::test(Tool("cc"), Tool("objcopy"), Arch(UNWOUND))]
fn a_debuglink_is_followed_only_to_the_right_file() {
    cc("other", CHAIN, &["-O1", "-Wl,--build-id=none"]);
    cc("chain", CHAIN, &["-Wl,--build-id=none"]);
    sh(&format!("{SPLIT_OFF}; objcopy --add-gnu-debuglink=chain.debug chain; mkdir .debug; mv chain.debug .debug"));
    record("./chain").assert_path(INLINED);
    sh("objcopy --only-keep-debug other .debug/chain.debug");
    let stacks = record("./chain");
    assert_eq!(stacks.with("hot") + stacks.with("middle"), 0, "{stacks:#?}");
}

#[testkit::test(Tool("cc"), Tool("objcopy"), Arch(UNWOUND))]
fn debug_sections_may_be_compressed() {
    for format in ["zlib", "zlib-gnu", "zstd"] {
        cc("chain", CHAIN, &[]);
        sh(&format!("objcopy --compress-debug-sections={format} chain"));
        record("./chain").assert_path(INLINED);
    }
}

#[testkit::test(Tool("cc"), Tool("dwp"), Arch(UNWOUND))]
fn split_dwarf_is_found_in_its_own_files_and_in_a_package() {
    fs::write("chain.c", [include_str!("programs/spin.h"), CHAIN].concat()).unwrap();
    sh("cc -O2 -g -gsplit-dwarf -c chain.c; cc chain.o -o chain");
    record("./chain").assert_path(INLINED);
    sh("cc -O2 -g -gdwarf-4 -gsplit-dwarf -c chain.c; cc chain.o -o chain; dwp chain.dwo -o chain.dwp; rm chain.dwo");
    record("./chain").assert_path(INLINED);
    sh("rm chain.dwp");
    record("./chain").assert_path(PLAIN);
}

#[testkit::test(Tool("cc"), Tool("dwz"), Arch(UNWOUND))]
fn dwarf_that_two_programs_share_is_found() {
    cc("other", CHAIN, &["-O1"]);
    cc("chain", CHAIN, &[]);
    sh("dwz -m shared.debug -r chain other; test -s shared.debug");
    record("./chain").assert_path(INLINED);
}

#[testkit::test(Tool("cc"), Tool("objcopy"), Tool("xz"), Arch(UNWOUND))]
fn mini_debug_info_names_what_dynsym_lacks() {
    cc("chain", CHAIN, &["-rdynamic"]);
    sh(&format!(
        "{SPLIT_OFF}; objcopy -S -K hot -K middle chain.debug mini; rm chain.debug; xz mini
        objcopy --add-section .gnu_debugdata=mini.xz chain"
    ));
    record("./chain").assert_path(PLAIN);
}

#[testkit::test(Tool("g++"), Tool("rustc"), Arch(UNWOUND))]
fn cpp_and_rust_names_are_demangled() {
    let cpp = "#include <ctime>
        namespace shapes { template <class T> struct Area { [[gnu::noipa]] static void sum(const T *) {
            while (clock() < CLOCKS_PER_SEC / 8) for (volatile int turn = 0; turn < 200000; turn = turn + 1) {} } }; }
        int main() { shapes::Area<int>::sum(nullptr); }";
    fs::write("area.cc", cpp).unwrap();
    sh("g++ -O2 area.cc -o area");
    record("./area").assert_path(&["main", "shapes::Area<int>::sum"]);

    let rust = "mod shapes {
            #[inline(always)] pub fn square() { for turn in 0..200_000_000 { std::hint::black_box(turn); } }
            #[inline(never)] pub fn sum() { square() }
        }
        fn main() { shapes::sum(); std::hint::black_box(()); }";
    testkit::rustc("area", rust, &[]);
    record("./area").assert_path(&["area::main", "area::shapes::sum", "area::shapes::square"]);
}

#[testkit::test(Tool("cc"), Tool("perf"), Tool("objcopy"), Arch(UNWOUND))]
fn a_rebuilt_binary_is_not_used_and_the_old_one_is_found_wherever_it_is_kept() {
    let here = cc("chain", CHAIN, &["-fno-omit-frame-pointer"]);
    perf_record("./chain");
    let id = build_id("chain");
    let filed = format!(".build-id/{}/{}", &id[..2], &id[2..]);
    fs::rename("chain", "old").unwrap();
    cc("chain", &CHAIN.replace("hot", "new"), &["-fno-omit-frame-pointer"]);
    let stacks = Stacks::read("");
    assert_eq!(stacks.with("hot") + stacks.with("new") + stacks.with("middle"), 0, "{stacks:#?}");
    assert!(notes("").contains("chain: changed since the recording (the build id differs)"), "{}", notes(""));

    sh(&format!("install -D old copy{}", here.display()));
    Stacks::read("--symfs copy").assert_path(INLINED);
    assert!(!notes("--symfs copy").contains("build id"));

    sh(&format!("objcopy --only-keep-debug old old.debug; install -D old.debug debug/usr/lib/debug/{filed}.debug"));
    assert!(Stacks::read("--symfs debug").with("hot") >= 20);

    sh(&format!("install -D old home/.debug/{filed}/elf"));
    let mut from_cache = perfuse("report --format folded");
    from_cache.env("HOME", here.with_file_name("home")).env_remove("PERF_BUILDID_DIR");
    assert!(testkit::run(&mut from_cache).stdout.contains(&INLINED.join(";")));
}

#[testkit::test(Tool("cc"), Arch(UNWOUND))]
fn our_recordings_read_the_same_without_their_binaries() {
    cc("chain", CHAIN, &[]);
    record("./chain");
    let before = report("--sort dso,symbol,srcline");
    cc("chain", &CHAIN.replace("hot", "new"), &["-O1"]);
    assert_eq!(report("--sort dso,symbol,srcline"), before);
    fs::remove_file("chain").unwrap();
    assert_eq!(report("--sort dso,symbol,srcline"), before);
    Stacks::read("").assert_path(INLINED);
}

#[testkit::test(Root, Tool("perf"))]
fn kernel_names_come_only_from_the_kernel_that_ran() {
    sh(
        "perf record -o perf.data -N --no-bpf-event -e cpu-clock:k -F 4000 -- dd if=/dev/zero of=/dev/null bs=1k count=200k",
    );
    let named = || {
        let rows = report("--sort symbol")["rows"].as_array().unwrap().clone();
        rows.iter()
            .map(|row| row["symbol"].as_str().unwrap().to_owned())
            .filter(|name| !name.contains("0x"))
            .collect::<Vec<_>>()
    };
    let (ours, perfs) = (named(), sh("perf report -i perf.data --stdio --sort symbol"));
    assert!(
        ours.iter().take(5).filter(|name| perfs.contains(&format!("[k] {name}"))).count() >= 4,
        "{ours:?}\n{perfs}"
    );

    let id = perfuse_stacks::running_kernel_build_id().expect("the kernel has a build id");
    let mut bytes = fs::read("perf.data").unwrap();
    let places: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(&id)).collect();
    places.iter().for_each(|&at| bytes[at] ^= 1);
    fs::write("perf.data", bytes).unwrap();
    assert_eq!(named(), [""; 0]);
    assert!(notes("").contains("another kernel"), "{}", notes(""));
}

#[testkit::test(Root, Tool("perf"))]
fn the_copy_of_the_kernels_symbols_is_private_and_replaced_if_damaged_or_anothers() {
    use std::os::unix::fs::{MetadataExt, chown};
    sh("perf record -o perf.data -N --no-bpf-event -e cpu-clock:k -- dd if=/dev/zero of=/dev/null bs=1k count=50k");
    let table = || testkit::run(perfuse("report").env("XDG_CACHE_HOME", std::env::current_dir().unwrap())).stdout;
    let (first, copy) = (table(), "perfuse/kallsyms/current");
    let modes = [copy, "perfuse/kallsyms"].map(|path| fs::metadata(path).unwrap().mode() & 0o777);
    assert_eq!(modes, [0o600, 0o700]);

    let good = fs::read(copy).unwrap();
    let mut damaged = good.clone();
    damaged[..good.len() - 100].iter_mut().filter(|byte| **byte == b'r').for_each(|byte| *byte = b'x');
    fs::write(copy, damaged).unwrap();
    assert_eq!(table(), first);
    assert!(fs::read(copy).unwrap() == good);

    chown(copy, Some(1), None).unwrap();
    assert_eq!((table(), fs::metadata(copy).unwrap().uid()), (first, 0));
}

#[testkit::test(Tool("cc"), Tool("prlimit"), Native, Arch(UNWOUND))]
fn large_debug_info_is_read_also_where_no_copy_of_it_can_be_written() {
    let types: String = (0..60_000).map(|n| format!("struct unused{n} {{ int a, b; }};\n")).collect();
    cc("chain", &format!("{CHAIN}{types}"), &["-fno-eliminate-unused-debug-types"]);
    let ours = env!("CARGO_BIN_EXE_perfuse");
    for before in ["", "TMPDIR=/nonexistent", "prlimit --fsize=1000000"] {
        sh(&format!("{before} {ours} record -e cpu-clock:u ./chain; mv chain away"));
        Stacks::read("").assert_path(INLINED);
        sh("mv away chain");
    }
}
