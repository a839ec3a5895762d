//! Functions of one name are told apart, and one function with several names is not.

use crate::{BASE, PID, Process};
use perfuse_records::{Mmap, Record};
use perfuse_stacks::{Function, Search, Symbolizer, Tracker};
use perfuse_sys::Arch;
use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

/// Runs a compiler on a source, and gives all functions of the result, inlined or not.
fn functions(file: &str, source: &str, compiler: &str) -> Vec<Arc<Function>> {
    fs::write(file, source).unwrap();
    testkit::run(Command::new("sh").args(["-ec", &format!("{compiler} {file} -o built")]));
    let mut process = Process::new(Arch::X86_64, &env::current_dir().unwrap().join("built"));
    let mut all = BTreeMap::new();
    for address in BASE..BASE + process.len {
        let symbol = process.symbolizer.resolve(&process.tracker, process.tracker.space(PID).locate(address));
        let frames = symbol.iter().flat_map(|symbol| symbol.frames());
        all.extend(frames.map(|frame| (frame.function().id(), Arc::clone(frame.function()))));
    }
    all.into_values().collect()
}

/// The full names and lines of those with this name.
fn called(functions: &[Arc<Function>], name: &str) -> Vec<(String, u32)> {
    let found = functions.iter().filter(|function| &**function.name() == name);
    let mut found: Vec<_> = found.map(|it| (it.full_name().to_string(), it.line().unwrap_or(0))).collect();
    found.sort();
    found
}

#[testkit::test(Tool("g++"))]
fn overloads_and_lambdas_are_a_function_each() {
    let source = "volatile int sink;
        [[gnu::noipa]] void put(int number) { sink = number; }
        [[gnu::noipa]] void put(const char *text) { sink = *text; }
        [[gnu::always_inline, gnu::used]] inline void both(int number) { sink = number; sink = 2; }
        int main(int count, char **) {
            auto first = [](int number) { sink = number + 1; sink = 3; };
            auto second = [](int number) { sink = number * 5; sink = 4; };
            first(count); both(count); second(count); first(2); both(7); return 0;
        }";
    for flags in ["", "-flto", "-gdwarf-4"] {
        let all = functions("main.cc", source, &format!("g++ -O2 -g {flags}"));
        assert_eq!(called(&all, "put"), [("put(char const*)".into(), 3), ("put(int)".into(), 2)], "{flags}");
        assert_eq!(called(&all, "operator()"), [("operator()".into(), 6), ("operator()".into(), 7)], "{flags}");
        // Its two inlined copies are one function, which agrees with the copy that stands alone.
        assert_eq!(called(&all, "both"), [("both(int)".into(), 4), ("both(int)".into(), 4)], "{flags}");
    }
}

#[testkit::test(Tool("rustc"))]
fn instances_of_a_generic_have_their_arguments() {
    let source = "#![no_std]
        use core::hint::black_box;
        #[inline(never)] fn alone<T>(value: T) -> T { black_box(value) }
        #[inline(always)] fn within<T>(value: T) -> T { black_box(value) }
        #[no_mangle] extern \"C\" fn run() { alone(1_u8); alone(1_u64); within(1_u8); within(1_u64); }
        #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }";
    let rustc = "rustc --edition=2021 -O -g -Cpanic=abort -Cstrip=none --crate-type=cdylib";
    for flags in ["", "-Csymbol-mangling-version=v0"] {
        let all = functions("app.rs", source, &format!("{rustc} {flags}"));
        let names = all.iter().map(|function| function.full_name().replace("::<", "<"));
        let mut names: Vec<_> = names.filter(|name| name.starts_with("app::") && name.contains('<')).collect();
        names.sort();
        assert_eq!(names, ["app::alone<u64>", "app::alone<u8>", "app::within<u64>", "app::within<u8>"], "{flags}");
    }
}

#[testkit::test(Tool("g++"), Tool("ld.gold"))]
fn folded_code_lists_its_functions_and_an_alias_does_not() {
    let source = r#"volatile int sink;
        extern "C" {
        [[gnu::noipa]] void apples() { sink = 11; }
        [[gnu::noipa]] void oranges() { sink = 11; }
        [[gnu::noipa]] void allocate() { sink = 22; }
        [[gnu::alias("allocate")]] void __library_allocate();
        [[gnu::weak, gnu::alias("allocate")]] void old_allocate();
        [[gnu::alias("allocate")]] void allocate64();
        }
        [[gnu::noipa]] void put(int *) { sink = 33; }
        [[gnu::noipa]] void put(long *) { sink = 33; }
        struct Shape { Shape(); };
        [[gnu::noipa]] Shape::Shape() { sink = 44; }
        int main() { Shape shape; }"#;
    let all = functions("main.cc", source, "g++ -O2 -g -ffunction-sections -fuse-ld=gold -Wl,--icf=all");
    let folded = |name: &str| {
        let function = all.iter().find(|function| &**function.name() == name).expect(name);
        function.folded().iter().map(ToString::to_string).collect::<Vec<_>>()
    };
    assert_eq!(folded("oranges"), ["apples"]);
    assert_eq!(folded("put"), ["put(long*)"]);
    assert_eq!([folded("allocate64"), folded("Shape::Shape")], [[""; 0]; 2]);
}

#[testkit::test]
fn jit_code_is_the_same_function_in_two_runs() {
    fs::create_dir("tmp").unwrap();
    let run = |pid: u32, address: u64| {
        fs::write(format!("tmp/perf-{pid}.map"), format!("{address:x} 10 hot\n{:x} 10 cold\n", address + 16)).unwrap();
        let mut tracker = Tracker::new(Search::recorded().symfs("."));
        tracker.observe(&Record::Mmap(Mmap::new(pid, address, 4096, b"//anon")));
        let locations = [4, 20].map(|offset| tracker.space(pid).locate(address + offset));
        let ids = locations.map(|at| Symbolizer::new().resolve(&tracker, at).unwrap().function().id());
        (tracker.module(locations[0].module()).name().to_owned(), ids)
    };
    let first = run(70, 0x1000);
    assert_eq!(first, run(71, 0x9000));
    assert_ne!(first.1[0], first.1[1]);
}
