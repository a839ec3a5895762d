//! Lines and inlined calls at every address of a program, beside binutils' `addr2line`.

use crate::{BASE, PID, Process};
use perfuse_stacks::{Location, Symbolizer};
use perfuse_sys::Arch;
use std::fs::{self, File};
use std::process::Command;

const FIRST: &str = "#include <map>
    int sorted(int *, int);
    int main(int count, char **) { std::map<int, int> all; all[count] = sorted(&count, 1); return all.erase(2); }";
const SECOND: &str = "#include <algorithm>
    #include <functional>
    int sorted(int *first, int count) { std::stable_sort(first, first + count, std::greater<>()); return *first; }";

fn sh(line: &str) {
    testkit::run(Command::new("sh").args(["-ec", line]));
}

fn build(compiler: &str) {
    fs::write("first.cc", FIRST).unwrap();
    fs::write("second.cc", SECOND).unwrap();
    sh(&format!("{compiler} -O2 -pie -fPIE first.cc second.cc -o built"));
}

/// The line of each frame, innermost first, by address. It is the same whether the addresses come singly or all at once.
fn lines(file: &str) -> Vec<(u64, Vec<u32>)> {
    let mut process = Process::new(Arch::X86_64, &std::env::current_dir().unwrap().join(file));
    let Process { tracker, symbolizer: singly, len, .. } = &mut process;
    let locations: Vec<Location> = (BASE..BASE + *len).map(|address| tracker.space(PID).locate(address)).collect();
    let mut at_once = Symbolizer::new();
    at_once.prefetch(tracker, locations.iter().copied());
    let mut all = Vec::new();
    for location in locations {
        let symbol = singly.resolve(tracker, location);
        assert_eq!(symbol, at_once.resolve(tracker, location));
        if let Some(symbol) = symbol.filter(|symbol| symbol.frames()[0].line().is_some()) {
            let address = tracker.module(location.module()).file_address(location.offset()).unwrap();
            all.push((address, symbol.frames().iter().map(|frame| frame.line().unwrap_or(0)).collect::<Vec<_>>()));
        }
    }
    assert!(all.len() > 2000 && all.iter().any(|(_, lines)| lines.len() > 5), "{all:?}");
    all
}

#[track_caller]
fn assert_as_addr2line(ours: &[(u64, Vec<u32>)]) {
    fs::write("addresses", ours.iter().map(|(address, _)| format!("{address:x}\n")).collect::<String>()).unwrap();
    let text =
        testkit::run(Command::new("addr2line").args(["-aie", "built"]).stdin(File::open("addresses").unwrap())).stdout;
    let line = |place: &str| place.split(' ').next().unwrap().rsplit(':').next().unwrap().parse().unwrap_or(0);
    let theirs: Vec<Vec<u32>> = text.split("0x0000").skip(1).map(|it| it.lines().skip(1).map(line).collect()).collect();
    assert_eq!(ours.len(), theirs.len());
    for ((address, ours), theirs) in ours.iter().zip(&theirs) {
        assert_eq!(ours, theirs, "at {address:#x}");
    }
}

#[testkit::test(Tool("g++"), Tool("addr2line"), Tool("objcopy"), Tool("dwz"))]
fn however_the_sections_are_packed() {
    build("g++ -gdwarf-4");
    let plain = lines("built");
    assert_as_addr2line(&plain);
    for packing in ["zlib", "zlib-gnu", "zstd"] {
        sh(&format!("objcopy --compress-debug-sections={packing} built packed"));
        assert_eq!(lines("packed"), plain, "{packing}");
    }
    sh("cp built one; cp built other; dwz -m $PWD/shared one other");
    assert_eq!(lines("one"), plain);
}

#[testkit::test(Tool("g++"), Tool("addr2line"))]
fn where_units_refer_to_each_other() {
    build("g++ -g -flto");
    assert_as_addr2line(&lines("built"));
}

#[testkit::test(Tool("clang++-19"), Tool("addr2line"))]
fn where_units_are_not_listed_or_are_split_off() {
    build("clang++-19 -gdwarf-4");
    let plain = lines("built");
    assert_as_addr2line(&plain);
    build("clang++-19 -gdwarf-5 -gsplit-dwarf");
    assert_eq!(lines("built"), plain);
}
